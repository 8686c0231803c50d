//! One change of a plan, with who wrote it.

use std::borrow::Borrow;
use std::path::PathBuf;
use std::rc::Rc;

use rustix::io::{Errno, Result};

use super::{Patch, Source};
use crate::changes::{Change, Item};
use crate::rules::RuleSet;
use crate::sys::path::RelPath;

pub struct Step {
    pub change: Change,
    pub author: Author,
    /// Where the new side lies. `None` if its item says all that there is to say.
    pub source: Option<Source>,
}

/// Who wrote the new side of a change, which decides how far it is trusted.
pub enum Author {
    /// A caller of a mount, and nobody has reviewed it.
    Caller {
        /// Whether the root had a symlink at this path when the caller began.
        began_with_link: bool,
    },
    /// A caller, and the user accepts it.
    Reviewed(Box<Review>),
    /// Whoever could write to the path that it had in the root: the host, and any caller unless a rule guarded that path.
    Restored(Box<Origin>),
}

/// What is known of a change that the user accepts.
#[derive(Default)]
pub struct Review {
    /// Why the user's word does not cover it, as when it has changed since it was shown.
    pub objection: Option<String>,
    /// Why the user may not mean it.
    pub doubt: Option<String>,
    /// Why no diff can show it.
    pub unshowable: Option<String>,
    pub replaces_secret: bool,
    /// As for [`Author::Caller`].
    pub began_with_link: bool,
}

/// What has become of something that the root once had at the path of its change.
#[derive(Clone, Default)]
pub struct Origin {
    /// The path to which renames have taken this name, if it still exists.
    pub now_at: Option<RelPath>,
    /// A name under which the root still has the very object, with the same content.
    pub survivor: Option<Box<Item>>,
    /// The path that it had when a run was about to destroy it, and kept a copy.
    pub kept_from: Option<RelPath>,
    pub kept_by: Option<Rc<KeptBy>>,
    /// If its text is merged: where each of the further versions was that have gone into it.
    pub merged: Box<[Origin]>,
    /// What must be written over the survivor, or else over the step's source. Each stretch that it takes back is in `merged`.
    pub patch: Option<Rc<Patch>>,
    /// It is in place, and only gets its old time.
    pub is_only_time: bool,
    /// It is a directory whose content was not recorded, and is moved back in one piece.
    pub is_moved_whole: bool,
    /// What is at its path now is such a directory, and is removed in one piece.
    pub replaces_whole: bool,
}

/// The run that kept a copy.
pub struct KeptBy {
    /// The directory from which the [`Source`] of such a copy starts.
    pub store: PathBuf,
    pub rules: Vec<RuleSet>,
    /// Sorted. The paths at which it replaced something that was guarded because a config or a link pointed there.
    pub guarded: Vec<RelPath>,
}

impl Borrow<Change> for Step {
    fn borrow(&self) -> &Change {
        &self.change
    }
}

impl Step {
    pub fn origin(&self) -> Option<&Origin> {
        match &self.author {
            Author::Restored(origin) => Some(origin),
            _ => None,
        }
    }

    /// The new side with its origin, if it is one that comes back.
    pub fn restored(&self) -> Option<(&Item, &Origin)> {
        self.change.new.as_ref().zip(self.origin())
    }

    pub(super) fn is_reviewed(&self) -> bool {
        matches!(self.author, Author::Reviewed(_))
    }

    pub(super) fn is_callers(&self) -> bool {
        matches!(self.author, Author::Caller { .. })
    }

    pub(super) fn source(&self) -> Result<&Source> {
        self.source.as_ref().ok_or(Errno::NOENT)
    }
}

impl Origin {
    /// Where the root still has the very object under this name, so that moving it back is enough.
    pub fn survives_at(&self) -> Option<&RelPath> {
        self.survivor.as_ref().and(self.now_at.as_ref())
    }
}
