//! Every way in which other code takes part in a request: the rules ([`Guard`]), the caches ([`Observer`]), hard links
//! ([`Separator`]), holding ([`Holder`]), an overlay ([`Layer`], [`LowerFile`]) and `--undo` ([`Keeper`]).
//!
//! Each hook may run under the request's locks. So none may call `authorize`, or wait for the kernel's side of the mount.

use std::os::fd::BorrowedFd;
use std::sync::Arc;

use rustix::fs::{FileType, RenameFlags};
use rustix::io::Result;

use super::{Access, Browse, Change, Dir, Effect, Found, Located, Named, New, Object, Renaming, Root};
use crate::contain::tree::{NodeId, Place};
use crate::sys::backing::{Caller, Identity, Kind, Stat};
use crate::sys::path::{Name, NameBuf, RelPath};

/// The path rules, with git's special cases. The guard only reads the directories that it is shown. Whatever it
/// approves still has to pass the checks of this folder, so containment does not rest on it.
///
/// A guard may add its own checks to those of an `inner` one, which answers whatever the outer one does not.
pub trait Guard: Send + Sync {
    fn check(&self, access: &Access, caller: Caller, action: &Action<'_>) -> crate::refusals::Result<Approval>;
    fn inner(&self) -> Option<&dyn Guard>;
    fn has_rules(&self) -> bool {
        self.inner().is_some_and(Guard::has_rules)
    }
    /// Waits until the rules can be asked about such a request. The answer holds for as long as the turn lives.
    fn take_turn(&self, effect: Effect) -> crate::refusals::Result<Option<Box<dyn Turn + '_>>> {
        self.inner().map_or(Ok(None), |inner| inner.take_turn(effect))
    }
    /// A name has been added, removed or renamed.
    fn done(&self, action: &Action<'_>) {
        if let Some(inner) = self.inner() {
            inner.done(action);
        }
    }
    /// The directory `at` could not be removed. If only hidden names are left in it, this says so.
    fn why_not_empty(&self, at: &Named<'_>) -> Option<crate::refusals::Refusal> {
        self.inner()?.why_not_empty(at)
    }
    fn hides_link(&self, path: &RelPath) -> bool {
        self.inner().is_some_and(|inner| inner.hides_link(path))
    }
}

pub trait Turn {}

pub enum Action<'a> {
    /// Search a directory, or read the attributes of what has been shown.
    Inspect,
    /// Show a name, in a lookup or in a listing.
    Show(&'a Located, Name<'a>, Kind, Browse),
    Read(NodeId),
    /// Change the given attributes of an object, or else its content.
    Change(&'a Found, Option<&'a Change<'a>>),
    /// The last is the source of a hard link.
    Add(&'a Named<'a>, &'a New<'a>, Kind, Option<&'a Found>),
    Remove(&'a Named<'a>, &'a Stat),
    Rename(&'a Renaming<'a>),
}

pub enum Approval {
    Full,
    /// Only for `Show` and `Add`: like `Full`, but the name may lead to another object at any time, without an event.
    Fleeting,
    /// For `Show` and `Add`: the name is served, but the caller gets nothing with which to read or write the file. For
    /// attributes and removals: the request succeeds, and changes nothing.
    NameOnly,
    /// Only for a new directory: other users may not write to it, whatever mode was asked for.
    ClosedToOthers,
    /// Only for the plain rename of a regular file: what lands is this content, put together under this name.
    Copy(Vec<u8>, NameBuf),
    /// Only for a change to an object: it must go to this one instead, which has the object's name from now on.
    StandIn(Object),
}

/// Whoever keeps something for a node.
pub trait Observer: Send + Sync {
    /// The node has left the tree. The tree is locked, so its id is not in use again yet.
    fn dropped(&self, id: NodeId);
    /// The host has taken a node away from this name.
    fn lost(&self, place: Place);
}

/// The place of a [`Dir`] in an overlayfs mount. Staying beneath that mount is not enough there, because overlayfs
/// goes on serving a file wherever the host moves it. So the layer confirms what is found, or gives `ENOENT`.
pub trait Layer: Send + Sync {
    fn below(&self, path: &RelPath) -> Arc<dyn Layer>;
    fn real_root(&self) -> &Root;
    /// Fails once the overlay's directory has been deleted.
    fn check(&self) -> Result<()>;
    fn confirm(&self, path: &RelPath, object: Object, stat: Stat) -> Result<(Object, Stat)>;
    fn confirm_stat(&self, name: Name<'_>, stat: Stat, listed_ino: Option<u64>) -> Result<Stat>;
    /// Whether this directory, which was pinned earlier, is still part of the root.
    fn confirm_dir(&self, object: &Object) -> bool;
    /// The directory at this place in the upper layer. It is only ever listed.
    fn upper_half(&self) -> Option<Arc<Object>>;
    /// Adds to a listing what the host has made since overlayfs cached it.
    fn complete(&self, dir: &Dir, names: &mut Vec<(NameBuf, FileType)>) -> Result<()>;
    fn before_adding(&self, name: Name<'_>) -> Result<()>;
    /// Runs `link`, which gives `object` the further name `name`.
    fn linking(&self, name: Name<'_>, object: &Object, link: &dyn Fn() -> Result<()>) -> Result<()>;
    /// Removes what overlayfs still holds under `name` although the host has taken it away. False if there is no such.
    fn clear_stale(&self, dir: &Dir, name: Name<'_>) -> bool;
    /// Makes a directory of the overlay's own from one that the host has deleted. False if `name` is no such.
    fn revive_dir(&self, dir: &Dir, name: Name<'_>, mode: u32) -> bool;
    fn before_removing(&self, dir: &Dir, name: Name<'_>) -> Result<()>;
    /// Moves a directory that overlayfs cannot rename. `top` is the top of the overlay.
    fn move_dir(&self, top: &Dir, from: (&Dir, Name<'_>), to: (&Dir, Name<'_>), flags: RenameFlags) -> Result<()>;
    /// The path in the real root of what is at `path`, if the overlay has renamed a directory above it.
    fn source_of(&self, path: &RelPath) -> Option<RelPath>;
    /// Whether it confirms through a second mount of the real root, which is faster.
    fn has_second_mount(&self) -> bool;
}

/// Makes something under a name in a directory.
pub type Make<'a> = &'a mut dyn FnMut(&Dir, Name<'_>) -> Result<()>;

/// Keeps some changes away from the root, and shows them all the same. It gives only files and links of its own,
/// never a directory, so every walk stays in the root. It is asked to change a name only after all checks of this
/// folder, and moves a link only to a path for which that link has been checked.
pub trait Holder: Send + Sync {
    /// What to show at `path` instead of the root's `found`. `None` if that stands, and `ENOENT` for nothing.
    fn stand_in(&self, path: &RelPath, found: Option<&Stat>) -> Result<Option<(Object, Stat)>>;
    /// False only if the root's own file is shown at `path`, whenever it has one.
    fn may_replace(&self, path: &RelPath) -> bool;
    /// Turns the root's `names` in the directory at `path` into those that are shown.
    fn correct(&self, path: &RelPath, names: &mut Vec<(NameBuf, FileType)>) -> Result<()>;
    fn add(&self, caller: Caller, at: &Named<'_>, kind: Kind, make: Make<'_>) -> crate::refusals::Result<()>;
    /// Adds a regular file that the caller opens. If it is to get a stand-in instead, this returns that, opened.
    fn create(&self, caller: Caller, at: &Named<'_>, make: Make<'_>) -> crate::refusals::Result<Option<Object>> {
        self.add(caller, at, Kind::File, make).map(|()| None)
    }
    fn link(&self, caller: Caller, at: &Named<'_>, source: &Object) -> crate::refusals::Result<()>;
    fn remove(&self, caller: Caller, at: &Named<'_>, is_dir: bool) -> crate::refusals::Result<()>;
    /// `plain` renames in the root. Like that, this returns whether the new name holds a copy.
    fn rename(
        &self,
        caller: Caller,
        renaming: &Renaming<'_>,
        plain: &dyn Fn() -> Result<bool>,
    ) -> crate::refusals::Result<bool>;
    /// The last caller who could write to `file`, which is at `path`, has closed it. That may let it land in the root.
    fn closed(self: Arc<Self>, path: RelPath, file: Identity) -> Box<dyn AfterClose>;
}

/// Finishes a close when it is dropped, which must be after the daemon has closed its own descriptor.
pub trait AfterClose: Send {}

/// Gives a file that has a name outside the root a copy of its own, before it is changed.
pub trait Separator: Send + Sync {
    /// False only if `change`, or else a change to the content, can show under no other name than the file's own one.
    fn is_in_doubt(&self, access: &Access, file: &Found, change: Option<Change<'_>>) -> crate::refusals::Result<bool>;
    /// Returns true if all names of `file`, which it may have replaced by a copy, are in the root and unguarded. No caller
    /// can make that untrue again. It runs without the request's locks.
    fn make_own(&self, access: &Access, file: &mut Found, change: Option<Change<'_>>) -> crate::refusals::Result<bool>;
    /// The result is held while a file loses one of several names.
    fn before_unlinking(&self) -> Box<dyn Turn + '_>;
}

/// Goes with an object of an overlay that may still be the real root's.
pub trait LowerFile: Send + Sync {
    /// The identity to serve, where overlayfs shows `shown`. It tells files apart wrongly if they are hard-linked.
    fn identity(&self, shown: Identity) -> Identity;
    /// Records the real root's version of `object`, before overlayfs copies it up.
    fn before_copy_up(&self, object: &Object) -> Result<()>;
    /// Whether the real root still has it where it was found.
    fn is_in_place(&self, stat: &Stat) -> bool;
}

/// The system call that makes a change.
pub type Act<'a> = &'a mut dyn FnMut() -> Result<()>;

#[derive(Clone, Copy)]
pub enum Alteration<'a> {
    Attributes,
    /// The others are about a name in the directory.
    Add(Name<'a>),
    /// rootbound makes a file for its own purposes, and need not report its writes until it has closed it.
    AddAndFill(Name<'a>),
    /// A copy takes the place of the file.
    Replace(Name<'a>),
    Remove(Name<'a>),
    Rename(Name<'a>, &'a Object, Name<'a>, RenameFlags),
}

/// A change to a file's content.
#[derive(Clone, Copy)]
pub enum Edit<'a> {
    /// At an offset.
    Write(u64, &'a [u8]),
    /// The same, for what a caller has stored through a mapping. It would not learn of a refusal.
    WriteBack(u64, &'a [u8]),
    Append(&'a [u8]),
    Resize(u64),
    /// To at least this size.
    Grow(u64),
    /// From an offset on, at most this many bytes get a content that the daemon does not have at hand.
    Range(u64, u64),
}

/// The system call that makes an [`Edit`]. It returns how many bytes it has written, if it was given any.
pub type EditAct<'a> = &'a mut dyn FnMut() -> Result<usize>;

/// `--undo`: sees each change to a root before it happens. Every [`Object`] that is found beneath a root has the root's
/// keeper, and every system call that changes something is made on an `Object`. So no code can forget to tell it.
/// Only `undo` goes past it, for batches of small files, whose steps it logs itself.
pub trait Keeper: Sync {
    /// Keeps what is about to be lost, and then calls `act`. If it cannot be kept, `act` is not called.
    fn alter(&self, object: &Object, alteration: Alteration<'_>, act: Act<'_>) -> Result<()>;
    /// The same for the content of `object`, which is open for writing.
    fn edit(&self, object: &Object, file: Identity, edit: Edit<'_>, act: EditAct<'_>) -> Result<usize>;
    /// A descriptor that can write to this file is about to be closed.
    fn closing(&self, file: Identity, fd: BorrowedFd<'_>);
}
