//! The format of a run's log: a [`RunHeader`], and then a time and an [`UndoStep`] on each line, as JSON.
//!
//! A step is written before its change. So the last ones may tell of a change that never happened, and a reader has to
//! look. A last line without its newline counts for nothing.
//!
//! Version 2 has added `Write`, and the `note` of `Left`. A log of version 1 is also one of version 2.

use serde::{Deserialize, Serialize};

use super::git::GitEvent;
use super::kept::Written;
use crate::contain::door::Xattrs;
use crate::rules::RuleSet;
use crate::sys::backing::{Stat, Version};
use crate::sys::path::RelPath;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RunHeader {
    /// Nanoseconds since 1970, like every time here.
    pub time: i64,
    /// The name that the user gave the run.
    pub name: Option<String>,
    /// What was started, for people.
    pub command: String,
    pub skip: Vec<String>,
    pub rules: Vec<RuleSet>,
    /// Whether it had `--hold`. An older log does not say.
    pub holds: Option<bool>,
    pub cross_mounts: bool,
    /// Whether it has `Git` steps. A log of version 1 has none.
    #[serde(default)]
    pub notes_git: bool,
    /// The same in the run of a linked worktree and in that of its repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pair: Option<String>,
    /// In the worktree's: the absolute path of that repository.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub repository: Option<RelPath>,
    /// Set if the run is an `undo`.
    pub undoes: Option<UndoRequest>,
    /// Whether it is an `undo` that has overridden a conflict.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_forced: bool,
    /// The paths, in order, at which an `undo` replaces what is guarded by its place. An older log does not say.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub guarded: Vec<RelPath>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct UndoRequest {
    /// The id of a run or a checkpoint.
    pub since: String,
    /// Whether it is about that run alone, as with `--run`.
    #[serde(default)]
    pub is_alone: bool,
    pub paths: Vec<RelPath>,
    /// The first of the interrupted runs that this one finishes.
    pub continues: Option<u64>,
    /// Whether it has kept no content, and so cannot be taken back.
    pub is_final: bool,
}

/// An inode number, and a digest of its birth time. The device is left out, as it may have another number after a restart.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ObjectKey(pub u64, pub u32);

/// An object as it was seen at one moment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SeenObject {
    pub birth: u32,
    pub version: Version,
}

/// What a [`SeenObject`] lacks to make the object again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct KeptState {
    pub uid: u32,
    pub gid: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub link: Option<Vec<u8>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub xattrs: Xattrs,
    /// The name of the file in the run's directory that has the content, unless only attributes were kept.
    pub content: Option<u64>,
}

/// A `state` is missing if an earlier step since the checkpoint has kept the object, or has made it.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum UndoStep {
    Checkpoint {
        name: Option<String>,
    },
    /// The object gets other attributes, or a stretch of writes begins for which its whole content is kept. The name that
    /// was used may be gone, or be skipped.
    Change {
        path: Option<RelPath>,
        before: SeenObject,
        state: Option<KeptState>,
    },
    /// A stretch of writes begins, of which only the overwritten ranges are kept. They are filed under the number of the
    /// `note` that has their digest.
    Write {
        path: Option<RelPath>,
        before: SeenObject,
        note: u64,
    },
    /// The run has left the object like this. Any later difference is the host's edit. For git's index, version 1 has
    /// a digest of its entries in `staged`.
    Left {
        after: SeenObject,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        staged: Option<String>,
        /// The number of the note that further writes keep up to date. Reading takes `after` and `written` from there.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        note: Option<u64>,
        #[serde(skip)]
        written: Option<Written>,
    },
    /// Nothing is at the path, and something is about to be.
    Add {
        path: RelPath,
    },
    /// Confirms the `Add` before it, and says what has been made there. A file with several names is not new.
    Added {
        path: RelPath,
        after: SeenObject,
        /// The text of a symlink. Version 1 does not say.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        link: Option<Vec<u8>>,
    },
    Remove {
        path: RelPath,
        before: SeenObject,
        state: Option<KeptState>,
    },
    /// With `other`, the two are exchanged. What a rename replaces has a `Remove` before it.
    Rename {
        from: RelPath,
        to: RelPath,
        moved: SeenObject,
        other: Option<SeenObject>,
    },
    /// An `undo` has done all that it was asked.
    Finished,
    /// What the next change means to the git repository at this path.
    Git {
        repository: RelPath,
        event: GitEvent,
    },
}

pub type TimedStep = (i64, UndoStep);

impl ObjectKey {
    pub fn of(stat: &Stat) -> Self {
        Self(stat.identity.ino, stat.identity.birth)
    }
}

impl SeenObject {
    pub fn of(stat: &Stat) -> Self {
        Self {
            birth: stat.identity.birth,
            version: Version::of(stat),
        }
    }

    pub fn key(&self) -> ObjectKey {
        ObjectKey(self.version.ino, self.birth)
    }

    pub fn is_dir(&self) -> bool {
        self.version.file_type().is_dir()
    }

    pub fn has_other_names(&self) -> bool {
        !self.is_dir() && self.version.nlink > 1
    }
}

impl UndoStep {
    pub(super) fn left(after: SeenObject, note: Option<u64>) -> Self {
        Self::Left {
            after,
            staged: None,
            note,
            written: None,
        }
    }

    /// The paths that it changes. `Added` and `Left` change none: they only say what is there.
    pub fn paths(&self) -> impl Iterator<Item = &RelPath> {
        let paths = match self {
            Self::Change { path, .. } | Self::Write { path, .. } => [path.as_ref(), None],
            Self::Add { path } | Self::Remove { path, .. } => [Some(path), None],
            Self::Rename { from, to, .. } => [Some(from), Some(to)],
            Self::Checkpoint { .. } | Self::Left { .. } | Self::Added { .. } | Self::Finished | Self::Git { .. } => {
                [None, None]
            }
        };
        paths.into_iter().flatten()
    }
}
