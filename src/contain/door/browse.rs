//! Looking at names, and serving them. Promise 2 begins here: a link is judged, and its floor is raised, before the
//! kernel first hears of it. Its text is then only ever read from its node.

use std::os::fd::{AsFd, BorrowedFd};

use rustix::io::Errno;

use super::{Access, Action, Approval, Authorized, Dir, Effect, Intent, ListEntry, Listing, Located, Pinned};
use crate::contain::link::Verdict;
use crate::contain::tree::{NodeId, Sighting, Slot};
use crate::refusals::{Reason, Result};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::{Name, NameBuf, RelPath};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Browse {
    Search,
    List,
}

pub struct ReadLink;

/// Reads the names in a directory and their metadata. None of that reaches a caller without [`Authorized::see`].
pub struct OpenDir(Dir);

/// Something that may be shown, judged if it is a link, and not yet served.
pub struct Seen {
    pub(super) stat: Stat,
    pub(super) link: Option<Verdict>,
    pub(super) hidden: bool,
    pub(super) fleeting: bool,
}

/// One counted lookup of a node, which the kernel must get.
pub struct Served {
    pub id: NodeId,
    pub stat: Stat,
    /// If this is false, the kernel must be told to look the name up again for every walk.
    pub cacheable: bool,
}

impl Intent for Browse {
    type Target = NodeId;
    type Found = Located;

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn find(&self, access: &Access, dir: NodeId) -> Result<Located> {
        access.locate(dir)
    }

    fn action<'a>(&'a self, dir: &'a Located) -> Action<'a> {
        if *self == Self::List {
            Action::Read(dir.id)
        } else {
            Action::Inspect
        }
    }
}

impl Authorized<'_, Browse> {
    pub fn path(&self) -> &RelPath {
        &self.found.path
    }

    pub fn open(&self) -> OpenDir {
        OpenDir(self.found.dir.clone())
    }

    pub fn stat(&self, name: Name<'_>) -> rustix::io::Result<Stat> {
        self.found.dir.stat(name)
    }

    pub fn pin(&self, name: Name<'_>) -> rustix::io::Result<(Pinned, Stat)> {
        let (object, stat) = self.found.dir.inspect(&name.into())?;
        Ok((Pinned::new(object, false), stat))
    }

    /// Asks the rules whether the caller may learn of a `kind` of thing under `name`.
    pub fn may_show(&self, name: Name<'_>, kind: Kind) -> Result<Approval> {
        let action = Action::Show(&self.found, name, kind, self.intent);
        self.access.guard.check(self.access, self.caller, &action)
    }

    /// `stat` is what this directory has just given for `name`.
    pub fn see(&self, name: Name<'_>, stat: Stat) -> Result<Seen> {
        let (stat, link) = self.access.judge(&self.found, name, stat)?;
        let approval = self.may_show(name, stat.kind())?;
        Ok(Seen {
            stat,
            link,
            hidden: matches!(approval, Approval::NameOnly),
            fleeting: matches!(approval, Approval::Fleeting),
        })
    }

    pub fn serve(&self, name: Name<'_>, seen: Seen) -> Result<Served> {
        self.access.serve(Slot::new(self.found.id, name), seen, false)
    }
}

impl<I: Intent> Authorized<'_, I> {
    /// Lends the descriptor of the directory `id` to `watch`. Returns the directory's metadata as of after that.
    pub fn lend_dir(&self, id: NodeId, watch: impl FnOnce(BorrowedFd<'_>)) -> Result<Stat> {
        let object = self.access.locate(id)?.dir.object;
        watch(object.as_fd());
        Ok(object.stat()?)
    }
}

impl Access {
    pub(super) fn judge(&self, parent: &Located, name: Name<'_>, stat: Stat) -> Result<(Stat, Option<Verdict>)> {
        if stat.kind() != Kind::Link {
            return Ok((stat, None));
        }
        // The text and the metadata must be of the same link, whatever the host does to the name.
        let (object, stat) = parent.dir.inspect(&name.into())?;
        if stat.kind() != Kind::Link {
            return Ok((stat, None));
        }
        let text = self.link_texts.read(object, &stat, self.root.stat())?;
        let world = self.surroundings();
        Ok((stat, Some(self.limits.scope.judge(&parent.path, &text, &world))))
    }

    pub(super) fn serve(&self, slot: Slot<'_>, seen: Seen, created: bool) -> Result<Served> {
        let Seen { stat, link, hidden, .. } = seen;
        let is_volatile = link.as_ref().is_some_and(Verdict::is_volatile);
        let sighting = Sighting {
            identity: stat.identity,
            link,
            created,
        };
        self.change_tree(|tree| {
            let id = tree.serve(slot, sighting)?;
            if hidden {
                tree.mark_hidden(id);
            }
            // The kernel does not retry every walk that meets a retired directory, so it must not cache one that may be.
            let is_contested = stat.kind() == Kind::Dir && tree.is_contested(slot);
            let cacheable = !(hidden || seen.fleeting || is_volatile || is_contested);
            Ok(Served { id, stat, cacheable })
        })
    }
}

impl Seen {
    pub fn stat(&self) -> &Stat {
        &self.stat
    }

    pub fn escapes(&self) -> bool {
        matches!(self.link, Some(Verdict::Escapes(_)))
    }
}

impl OpenDir {
    pub fn list(&self) -> rustix::io::Result<Listing> {
        self.0.list()
    }

    pub fn names(&self) -> rustix::io::Result<Vec<NameBuf>> {
        Ok(self.0.names()?.into_iter().map(|(name, _)| name).collect())
    }

    pub fn stat(&self, entry: &ListEntry<'_>) -> rustix::io::Result<Stat> {
        self.0.stat_listed(Name::new(entry.name)?, Some(entry.ino))
    }
}

impl Intent for ReadLink {
    type Target = NodeId;
    type Found = NodeId;

    fn effect(&self) -> Effect {
        Effect::Reads
    }

    fn find(&self, _: &Access, link: NodeId) -> Result<NodeId> {
        Ok(link)
    }

    fn action<'a>(&'a self, link: &'a NodeId) -> Action<'a> {
        Action::Read(*link)
    }
}

impl Authorized<'_, ReadLink> {
    /// The node's floor is in force for the text that it was born with, and for no other.
    pub fn text(&self) -> Result<Vec<u8>> {
        let tree = self.access.tree();
        let path = || tree.shown_path(self.found);
        match tree.node(self.found)?.link().ok_or(Errno::INVAL)? {
            Verdict::Escapes(text) => Err(Reason::ExistingEscapingLink.at(path()).to(text).into()),
            _ if self.access.limits.refuse_readlink => Err(Reason::NoFollow.at(path()).into()),
            Verdict::Verbatim(text) | Verdict::Rewritten(text) | Verdict::Allowed(text) => Ok(text.to_vec()),
        }
    }
}
