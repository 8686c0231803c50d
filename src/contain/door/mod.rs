//! The one door to the backing store. A request names a target and an *intent*, such as [`Open`] or [`Rename`].
//! [`Access::authorize`] finds the target beneath the root, asks the rules, and gives an [`Authorized`] value or an error.
//! Only that value can carry the intent out. What it hands back may outlive the request, as a descriptor does: an
//! [`OpenFile`], an [`OpenDir`], a [`Pinned`].
//!
//! - The intents are in `browse`, `open`, `close`, `change`, `add`, `remove` and `rename`.
//! - `locate` and `root` prove that a target is beneath the root, and `serial` orders renames across daemons.
//! - [`Dir`] and [`Object`] read through a pinned descriptor, and [`Writer`] writes through one.
//! - `hooks` declares every trait by which other code takes part in a request.

mod add;
mod allowed;
mod browse;
mod change;
mod close;
mod descriptor;
mod dir;
mod hooks;
mod link_texts;
mod listing;
mod locate;
mod object;
mod open;
mod remove;
mod rename;
mod root;
mod separate;
mod serial;
#[cfg(test)]
mod tests;
mod walk;
mod writer;

use std::num::NonZeroUsize;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};
use rustix::io::Errno;

pub use add::{Add, AddUnnamed, New};
pub use allowed::{AllowedTargets, Surroundings};
pub use browse::{Browse, OpenDir, ReadLink, Seen, Served};
pub use change::{Change, Inspect, is_acl, is_settable_xattr};
pub use close::Close;
pub use dir::Dir;
pub use hooks::{
    Act, Action, AfterClose, Alteration, Approval, Edit, EditAct, Guard, Holder, Keeper, Layer, LowerFile, Make,
    Observer, Separator, Turn,
};
pub use listing::{ListEntry, Listing};
pub use locate::{Found, Located, Named, Pinned, Target};
pub use object::{Object, Xattrs};
pub use open::{Open, OpenFile, writes};
pub use remove::{Remove, Removed};
pub use rename::{Rename, Renaming};
pub use root::Root;
pub use serial::{Serial, SerialGuard};
pub use walk::{Descent, Visit, Visited, walk, walk_steered};
pub use writer::Writer;

use crate::contain::link::Scope;
use crate::contain::tree::Tree;
use crate::refusals::{Error, Reason, Result};
use crate::sys::backing::{Caller, Creator};
use crate::sys::path::RelPath;
use intent::Intent;
use link_texts::LinkTexts;

pub struct Limits {
    pub read_only: bool,
    pub scope: Scope,
    pub allowed: AllowedTargets,
    /// Stands in for `nosymfollow` where that flag cannot be set.
    pub refuse_readlink: bool,
    /// The kernel may open files without asking, so a read or a write may be the first sign of an open.
    pub kernel_opens_files: bool,
    /// How many directories stay pinned between requests.
    pub pinned_dirs: NonZeroUsize,
}

/// Locks are taken in the order of these fields. The guard's turn comes after the first.
pub struct Access {
    serial: Serial,
    /// Held by a request that takes a name away, from its first look to its end.
    removing: Mutex<()>,
    /// Every other request shares this, so that no name moves under it. A removal takes it exclusively. So does a
    /// rename, but only after its scan, which may be long.
    names: RwLock<()>,
    tree: Mutex<Tree>,
    pins: locate::Pins,
    link_texts: LinkTexts,
    root: Arc<Root>,
    limits: Limits,
    creator: Creator,
    guard: Arc<dyn Guard>,
    observer: Box<dyn Observer>,
    /// `None` under an overlay, which never changes a file of the real root, and with `--hard-links share`.
    separator: Option<Box<dyn Separator>>,
}

/// What a request does to the backing store, which decides the locks that it needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Reads,
    Changes,
    Adds,
    AddsLink,
    /// Removes a name, or needs to be alone for another reason.
    Exclusive,
    Renames,
    /// Most closes have nothing to land, so the holder takes the locks of a rename itself, and only when it needs them.
    Closes,
}

/// Private, so that no other module can add an intent or run one of its steps alone.
mod intent {
    pub trait Intent {
        type Target;
        type Found;
        fn effect(&self) -> super::Effect;
        /// Pins the target, and proves that it is beneath the root.
        fn find(&self, access: &super::Access, target: Self::Target) -> super::Result<Self::Found>;
        /// What to ask the guard.
        fn action<'a>(&'a self, found: &'a Self::Found) -> super::Action<'a>;
        /// The file that it changes, and the change, unless that is one to the content.
        fn changes<'a>(&'a self, _: &'a mut Self::Found) -> Option<(&'a mut super::Found, Option<super::Change<'a>>)> {
            None
        }
    }
}

type NameLocks<'a> = (Option<RwLockReadGuard<'a, ()>>, Option<RwLockWriteGuard<'a, ()>>);
type LocksAcrossDaemons<'a> = (Option<Box<dyn Turn + 'a>>, Option<SerialGuard<'a>>);
type RequestLocks<'a> = (NameLocks<'a>, Option<MutexGuard<'a, ()>>, LocksAcrossDaemons<'a>);

/// The right to carry out one intent. It holds the request's locks, so a thread must drop it before it asks again.
pub struct Authorized<'a, I: Intent> {
    access: &'a Access,
    caller: Caller,
    intent: I,
    found: I::Found,
    approval: Approval,
    _locks: RequestLocks<'a>,
}

impl Access {
    pub fn new(
        root: Arc<Root>,
        limits: Limits,
        creator: Creator,
        guard: Arc<dyn Guard>,
        observer: Box<dyn Observer>,
        separator: Option<Box<dyn Separator>>,
    ) -> rustix::io::Result<Self> {
        Ok(Self {
            serial: Serial::new(root.dir())?,
            removing: Mutex::new(()),
            names: RwLock::new(()),
            tree: Mutex::new(Tree::new(root.stat().identity)),
            pins: Mutex::new(lru::LruCache::new(limits.pinned_dirs)),
            link_texts: LinkTexts::default(),
            root,
            limits,
            creator,
            guard,
            observer,
            separator,
        })
    }

    pub fn authorize<I: Intent>(&self, caller: Caller, target: I::Target, intent: I) -> Result<Authorized<'_, I>> {
        let effect = intent.effect();
        // The kernel checks read-only too, but whoever can remount could lift that. The replayer's calls are for show.
        if (self.limits.read_only || caller.is_replayer) && effect != Effect::Reads {
            return Err(Errno::ROFS.into());
        }
        let locks = self.lock(effect)?;
        let mut found = intent.find(self, target)?;
        let (locks, foreign) = self.make_own(intent.changes(&mut found), locks, effect)?;
        let approval = self.guard.check(self, caller, &intent.action(&found))?;
        self.spare_foreign(foreign, &approval)?;
        Ok(Authorized {
            access: self,
            caller,
            intent,
            found,
            approval,
            _locks: locks,
        })
    }

    fn lock(&self, effect: Effect) -> Result<RequestLocks<'_>> {
        // Promise 3: a rename looks at the links that it moves, so none may be made or moved meanwhile. Nor may a hard
        // link, while a file's names are counted.
        let serial = match effect {
            Effect::AddsLink | Effect::Renames => Some(self.serial.lock().map_err(lock_error)?),
            _ => None,
        };
        let had_rules = self.guard.has_rules();
        let turn = self.guard.take_turn(effect)?;
        let removing = matches!(effect, Effect::Exclusive | Effect::Renames).then(|| self.removing.lock());
        let names = match effect {
            Effect::Renames | Effect::Closes => (None, None),
            Effect::Exclusive => (None, Some(self.names.write())),
            _ => (Some(self.names.read()), None),
        };
        // A reload has brought the first rules meanwhile, so this request has no turn. The kernel will ask again.
        if matches!(effect, Effect::Adds | Effect::Renames) && !had_rules && self.guard.has_rules() {
            return Err(Error::STALE);
        }
        Ok((names, removing, (turn, serial)))
    }

    /// Runs `work` once every request under way has ended, and before another begins.
    pub fn between_requests<T>(&self, work: impl FnOnce() -> T) -> T {
        let _locks = (self.removing.lock(), self.names.write());
        work()
    }

    /// Runs `work` once every request that has looked at the backing store has recorded in the tree what it served.
    pub fn between_lookups<T>(&self, work: impl FnOnce() -> T) -> T {
        let _names = self.names.write();
        work()
    }

    /// The tree, to read. Only this module serves or moves a node.
    pub fn tree(&self) -> impl Deref<Target = Tree> {
        self.tree.lock()
    }

    pub fn limits(&self) -> &Limits {
        &self.limits
    }

    fn surroundings(&self) -> Surroundings<'_> {
        Surroundings {
            root: &self.root,
            allowed: &self.limits.allowed,
            guard: Some(&*self.guard),
        }
    }
}

impl<I: Intent> Authorized<'_, I> {
    /// Runs `make` as the caller, if this daemon creates as its callers.
    fn as_creator<T>(&self, umask: u32, make: impl FnOnce() -> T) -> T {
        self.access.creator.run(self.caller.owner, umask, make)
    }

    fn report_done(&self) {
        self.access.guard.done(&self.intent.action(&self.found));
    }
}

fn lock_error(errno: Errno) -> Error {
    match errno {
        Errno::BUSY => Reason::LockTimeout.at(RelPath::default()).into(),
        errno => errno.into(),
    }
}
