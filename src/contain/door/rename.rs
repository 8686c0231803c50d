//! Renames: the one operation that can turn a harmless link into an escape, by lifting it.
//!
//! Two things are checked. A link that was served may be half walked by the kernel, so the tree's floors must allow the
//! move (promise 2). A link that was never served is still on the disk, so what moves is scanned for those (promise 3).

use rustix::fs::{FileType, OFlags, RenameFlags};
use rustix::io::Errno;

use super::remove::busy_if_mounted;
use super::{Access, Action, Approval, Authorized, Dir, Effect, Intent, Named, Removed, Visit, Writer, walk};
use crate::contain::link;
use crate::contain::tree::{Denied, Move, NodeId, Slot};
use crate::refusals::{Error, Reason, Result};
use crate::sys::backing::{Kind, Owner, Stat};
use crate::sys::path::{Name, RelPath};

/// Holds the new name.
pub struct Rename<'a>(pub Slot<'a>, pub RenameFlags);

pub struct Renaming<'a> {
    pub from: Named<'a>,
    pub to: Named<'a>,
    pub moved: Stat,
    /// What is under the new name.
    pub other: Option<Removed>,
    pub flags: RenameFlags,
    pub is_exchange: bool,
}

impl<'a> Renaming<'a> {
    /// What moves to the old name, if this is an exchange.
    fn exchanged(&self) -> Option<&Stat> {
        match &self.other {
            Some(other) if self.is_exchange => Some(&other.stat),
            _ => None,
        }
    }

    /// Each thing that moves, with its old and its new name. An exchange has two.
    pub fn legs(&self) -> impl Iterator<Item = (&Named<'a>, &Named<'a>, &Stat)> {
        let back = self.exchanged().map(|stat| (&self.to, &self.from, stat));
        std::iter::once((&self.from, &self.to, &self.moved)).chain(back)
    }
}

impl<'n> Intent for Rename<'n> {
    type Target = Slot<'n>;
    type Found = Renaming<'n>;

    fn effect(&self) -> Effect {
        Effect::Renames
    }

    fn find(&self, access: &Access, from: Slot<'n>) -> Result<Renaming<'n>> {
        let from = access.locate_name(from)?;
        let to = access.locate_name(self.0)?;
        let moved = from.parent.dir.stat(from.name).map_err(busy_if_mounted)?;
        let is_exchange = self.1.contains(RenameFlags::EXCHANGE);
        let other = match access.pin_for_removal(&to) {
            Err(Errno::NOENT) if !is_exchange => None,
            other => Some(other?),
        };
        Ok(Renaming {
            from,
            to,
            moved,
            other,
            flags: self.1,
            is_exchange,
        })
    }

    fn action<'a>(&self, renaming: &'a Renaming<'n>) -> Action<'a> {
        Action::Rename(renaming)
    }
}

impl Authorized<'_, Rename<'_>> {
    /// `keep` gets what was replaced. The result says whether [`Access::finish_rename`] must follow, and names the node
    /// that a copy has taken the place of, if there is one.
    pub fn rename(&self, keep: impl FnOnce(&Removed)) -> Result<(bool, Option<NodeId>)> {
        let Renaming { from, to, moved, .. } = &self.found;
        let access = self.access;
        let other = self.found.other.as_ref();
        let refuse = |reason: Reason| Error::from(reason.at(from.path()).to(to.path().bytes()));
        if self.intent.1.contains(RenameFlags::WHITEOUT) {
            return Err(refuse(Reason::Whiteout));
        }
        for (from, to, stat) in self.found.legs() {
            check_links(from, to, stat).map_err(|reason| reason.at(from.path()).to(to.path().bytes()))?;
        }

        // From here on no lookup runs, so no floor can rise between the check and the move.
        let _names = access.names.write();
        // The scan and the wait have taken time, in which the host may have moved either directory. Only the error
        // matters: success proves that the directories which `find` pinned are still in place.
        access.locate(from.parent.id).and(access.locate(to.parent.id))?;
        let step = Move {
            from: from.slot(),
            to: to.slot(),
            moved: moved.identity,
            exchanged: self.found.exchanged().map(|stat| stat.identity),
        };
        match access.change_tree(|tree| tree.check_move(step)) {
            Err(Denied::Floor) => return Err(refuse(Reason::Floor)),
            checked => checked?,
        }
        let _unlinking = access.before_unlinking(other.map(|other| &other.stat).into_iter().chain([moved]));
        let is_copy = match access.root.holder() {
            Some(holder) => holder.rename(self.caller, &self.found, &|| self.move_on_disk())?,
            None => self.move_on_disk()?,
        };
        self.report_done();
        let ticket = access.change_tree(|tree| tree.apply_move(step));
        if let Some(replaced) = other
            && !self.found.is_exchange
        {
            access.hand_over(replaced, keep);
        }
        // The kernel will hold the original under the copy's name. Its next use must find that out.
        let original = if is_copy {
            access.tree().current(to.slot()).map(|(id, _)| id)
        } else {
            None
        };
        match original {
            Some(dir) if moved.kind() == Kind::Dir => access.lose(dir, to.slot().to_place()),
            Some(file) => access.displace(file, to.slot()),
            None => {}
        }
        Ok((ticket.is_some(), original))
    }

    /// Returns whether the new name now holds a copy, and not the object itself.
    fn move_on_disk(&self) -> rustix::io::Result<bool> {
        let Renaming { from, to, moved, .. } = &self.found;
        let flags = self.intent.1;
        let root = &self.access.root;
        if let Approval::Copy(content, staged) = &self.approval {
            return self.land_copy(content, staged.as_name()).map(|()| true);
        }
        let old = &from.parent.dir.bare();
        let new = &to.parent.dir.bare();
        let renamed = Writer::in_dir(old).rename(from.name, new, to.name, flags);
        match root.layer() {
            // Without privilege, overlayfs renames no directory that has a part in the lower layer.
            Some(layer) if renamed == Err(Errno::XDEV) && moved.kind() == Kind::Dir && !self.found.is_exchange => {
                layer.move_dir(&root.dir().bare(), (old, from.name), (new, to.name), flags)?;
                Ok(true)
            }
            _ => renamed.map(|()| false),
        }
    }

    /// Lands `content` in a new file, which no descriptor, mapping or hard link of the original can change.
    fn land_copy(&self, content: &[u8], staged: Name<'_>) -> rustix::io::Result<()> {
        let Renaming { from, to, moved, .. } = &self.found;
        let dir = &to.parent.dir;
        let owner = Owner {
            uid: moved.uid,
            gid: moved.gid,
        };
        let create = || Writer::in_dir(dir).create(staged, OFlags::WRONLY, moved.mode & 0o777);
        let written = self.access.creator.run(owner, 0, create)?.write_all(content);
        let landed = match written {
            Ok(()) => Writer::in_dir(dir).rename(staged, dir, to.name, self.intent.1),
            failed => failed,
        };
        // Once the copy has landed, the rename has happened whatever becomes of the original.
        let _ = match landed {
            Ok(()) => Writer::in_dir(&from.parent.dir).unlink(from.name),
            Err(_) => Writer::in_dir(dir).unlink(staged),
        };
        landed
    }
}

impl Access {
    /// Until this returns true, the directory that was last moved counts as being in both its places. `await_kernel` may
    /// return true only if it has had the kernel's lock on the slot's parent, which is held until the dentry has moved.
    pub fn finish_rename(&self, await_kernel: impl FnOnce(Slot<'_>) -> bool) -> bool {
        let (window, place) = self.change_tree(|tree| (tree.open_window(), tree.moved_to().cloned()));
        let finished = place.is_none_or(|place| await_kernel(place.slot()));
        if finished && let Some(ticket) = window {
            self.change_tree(|tree| tree.settle(ticket));
        }
        finished
    }
}

/// Refuses a move after which the stored text of a link would lead to a new place outside the root.
fn check_links(from: &Named<'_>, to: &Named<'_>, stat: &Stat) -> std::result::Result<(), Reason> {
    let old = from.parent.path.depth();
    let new = to.parent.path.depth();
    // `below` leads from the old parent to the directory `dir`.
    let check = |dir: &Dir, below: &RelPath, name: Name<'_>| match dir.read_link(name) {
        Ok(text) if link::move_escapes(&text, old + below.depth(), new + below.depth()) => {
            let link = from.parent.path.concat(below).join(name);
            Err(Reason::LinkWouldEscape { link, text })
        }
        // It is harmless, or gone, or no link any more.
        Ok(_) | Err(Errno::NOENT) => Ok(()),
        Err(errno) => Err(Reason::Unscannable(errno)),
    };
    // A link that keeps its depth climbs as far as before.
    if old == new || stat.kind() == Kind::File {
        return Ok(());
    }
    if stat.kind() == Kind::Link {
        return check(&from.parent.dir, &RelPath::default(), from.name);
    }
    let top = from.parent.dir.pin_dir(from.name).map_err(Reason::Unscannable)?;
    walk(&top, |visit| match visit {
        // What cannot be read may hold any link.
        Visit::Failed { errno, .. } => Err(Reason::Unscannable(errno)),
        Visit::Entry { file_type, .. } if file_type != FileType::Symlink => Ok(()),
        Visit::Entry { dir, path, name, .. } => check(dir, &RelPath::from(from.name).concat(path), name),
    })
}
