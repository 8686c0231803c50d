//! From a node to its object on the backing store. Promise 1 is kept here: each request either walks down from the
//! pinned root, or asks the kernel where a directory that was pinned earlier is now.

use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use rustix::io::Errno;

use super::{Access, Dir, Object};
use crate::contain::tree::{NodeId, Place, Slot, Tree};
use crate::refusals::{Error, Result};
use crate::sys::backing::{Identity, Kind, Stat};
use crate::sys::path::{Name, RelPath};

/// The directories that were used last. Nothing here is trusted without [`super::Root::confirm`].
pub(super) type Pins = Mutex<LruCache<NodeId, Arc<Object>>>;

type OpenPath = fn(&Dir, &RelPath) -> rustix::io::Result<(Object, Stat)>;

/// A directory that was at `path` beneath the root during this request.
pub struct Located {
    pub id: NodeId,
    pub dir: Dir,
    pub path: RelPath,
}

/// A name in such a directory.
pub struct Named<'a> {
    pub parent: Located,
    pub name: Name<'a>,
}

/// The object of a node.
pub struct Found {
    pub id: NodeId,
    pub stat: Stat,
    pub pinned: Pinned,
}

/// An object that an earlier request found. Outside this module it can only be kept, and handed back in a [`Target`].
#[derive(Clone)]
pub struct Pinned {
    pub(super) object: Arc<Object>,
    is_writable: bool,
}

#[derive(Clone)]
pub enum Target {
    /// By a name under which it was served.
    Node(NodeId),
    /// By a descriptor. The file must still have a name beneath the root, or have no name anywhere.
    Pinned(NodeId, Pinned),
    /// By a descriptor of what the kernel has in use: an open file, or one that was removed through the mount. Its
    /// attributes can be read and changed wherever it is now, as on any filesystem. For new access it counts as `Pinned`.
    InUse(NodeId, Pinned),
}

impl Pinned {
    pub(super) fn new(object: impl Into<Arc<Object>>, is_writable: bool) -> Self {
        let object = object.into();
        Self { object, is_writable }
    }

    /// Whether the descriptor is open for writing.
    pub fn is_writable(&self) -> bool {
        self.is_writable
    }
}

impl Named<'_> {
    pub fn path(&self) -> RelPath {
        self.parent.path.join(self.name)
    }

    pub(super) fn slot(&self) -> Slot<'_> {
        Slot::new(self.parent.id, self.name)
    }
}

impl Access {
    pub(super) fn locate(&self, id: NodeId) -> Result<Located> {
        let (path, identity) = self.path_and_identity(id)?;
        if identity.kind != Kind::Dir {
            return Err(Errno::NOTDIR.into());
        }
        // A path proves nothing once another directory has taken the root's place.
        self.root.check()?;
        let pinned = self.pins.lock().get(&id).cloned();
        if let Some(dir) = pinned.and_then(|object| self.root.confirm(object, &path)) {
            return Ok(Located { id, dir, path });
        }
        let found = self.root.dir().descend(&path);
        match found.and_then(|dir| Ok((dir.object.stat()?, dir))) {
            Ok((stat, dir)) if stat.identity == identity => {
                self.keep_pinned(id, &dir, &stat);
                Ok(Located { id, dir, path })
            }
            Ok(_) | Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP | Errno::XDEV) => {
                let place = self.tree().node(id)?.places().first().cloned();
                place.into_iter().for_each(|place| self.lose(id, place));
                Err(Error::STALE)
            }
            Err(errno) => Err(errno.into()),
        }
    }

    fn path_and_identity(&self, id: NodeId) -> Result<(RelPath, Identity)> {
        let tree = self.tree();
        Ok((tree.path(id)?, tree.identity(id)?))
    }

    fn keep_pinned(&self, id: NodeId, dir: &Dir, stat: &Stat) {
        let tree = self.tree();
        // A descriptor on a nested mount would keep the host from unmounting it.
        if stat.mount_id == self.root.stat().mount_id && tree.identity(id) == Ok(stat.identity) {
            self.pins.lock().push(id, Arc::clone(&dir.object));
        }
    }

    pub(super) fn locate_name<'a>(&self, slot: Slot<'a>) -> Result<Named<'a>> {
        let parent = self.locate(slot.parent)?;
        Ok(Named {
            parent,
            name: slot.name,
        })
    }

    /// `new_access` is true if the request gives a new way to the object, such as an open or a hard link.
    pub(super) fn find(&self, target: Target, new_access: bool) -> Result<Found> {
        let (id, pinned, is_in_use) = match target {
            Target::Node(id) => return self.find_by_name(id),
            Target::Pinned(id, pinned) => (id, pinned, false),
            Target::InUse(id, pinned) => (id, pinned, true),
        };
        let object = &pinned.object;
        let stat = pinned.object.stat()?;
        // A file without any name is nobody's on the host. An overlay deletes a file of the real root by covering it, so
        // there the file must still be in its place.
        let has_no_name = stat.nlink == 0 || (is_in_use && object.is_only_covered(&stat));
        // A file that the host has moved may be under any rule by now, so with rules no other place will do.
        let is_beneath_root = || !self.guard.has_rules() && self.root.contains(object, &stat);
        if (is_in_use && !new_access) || has_no_name || is_beneath_root() {
            return Ok(Found { id, stat, pinned });
        }
        Err(Error::STALE)
    }

    /// Tries each name under which the node was served, until one still leads to its object.
    fn find_by_name(&self, id: NodeId) -> Result<Found> {
        let identity = self.tree().identity(id)?;
        if identity.kind == Kind::Dir {
            let object = self.locate(id)?.dir.object;
            return Ok(Found::new(id, object.stat()?, object));
        }
        if let Some(found) = self.find_at_once(id, Dir::inspect) {
            return Ok(found);
        }
        let first_place = || self.tree().node(id).ok()?.places().first().cloned();
        while let Some(place) = first_place() {
            let parent = self.locate(place.parent);
            match parent.and_then(|parent| Ok(parent.dir.inspect(&place.name.as_name().into())?)) {
                Ok((object, stat)) if stat.identity == identity => return Ok(Found::new(id, stat, object)),
                // The host has replaced or removed it there, or mounted something on it. Losing the name ends the loop in time.
                Ok(_) | Err(Error::Os(Errno::NOENT | Errno::STALE | Errno::XDEV)) => self.lose(id, place),
                Err(error) => return Err(error),
            }
        }
        Err(Error::STALE)
    }

    /// The fast way to a file: its whole path from the root, in one system call. It must still be the same file.
    pub(super) fn find_at_once(&self, id: NodeId, open: OpenPath) -> Option<Found> {
        let (path, identity) = self.path_and_identity(id).ok()?;
        self.root.check().ok()?;
        let (object, stat) = open(self.root.dir(), &path).ok()?;
        (stat.identity == identity).then(|| Found::new(id, stat, object))
    }

    /// Records that the host has taken `id` away from `place`. That only ever makes the tree refuse more.
    pub fn lose(&self, id: NodeId, place: Place) {
        self.displace(id, place.slot());
        self.observer.lost(place);
    }

    /// The same, for a caller that tells the kernel itself.
    pub fn displace(&self, id: NodeId, slot: Slot<'_>) {
        self.change_tree(|tree| tree.displace(id, slot));
    }

    /// See [`Tree::serve_again`].
    pub fn serve_again(&self, id: NodeId, slot: Slot<'_>) -> bool {
        self.change_tree(|tree| tree.serve_again(id, slot))
    }

    /// Only for the kernel's FORGET: a floor lasts until then.
    pub fn forget(&self, forgotten: impl Iterator<Item = (NodeId, u64)>) {
        self.change_tree(|tree| forgotten.for_each(|(id, lookups)| tree.forget(id, lookups)));
    }

    pub fn pinned_dirs(&self) -> usize {
        self.pins.lock().len()
    }

    pub fn pin_of(&self, dir: NodeId) -> Option<Pinned> {
        Some(Pinned::new(Arc::clone(self.pins.lock().peek(&dir)?), false))
    }

    /// Runs `change`, and then lets go of what belonged to the nodes that it dropped.
    pub(super) fn change_tree<T>(&self, change: impl FnOnce(&mut Tree) -> T) -> T {
        // Declared first, so that the descriptors are closed after the tree is unlocked.
        let mut unpinned = Vec::new();
        let mut tree = self.tree.lock();
        let result = change(&mut tree);
        for id in tree.take_dropped() {
            unpinned.extend(self.pins.lock().pop(&id));
            self.observer.dropped(id);
        }
        result
    }
}

impl Found {
    pub(in crate::contain) fn new(id: NodeId, stat: Stat, object: impl Into<Arc<Object>>) -> Self {
        let pinned = Pinned::new(object, false);
        Self { id, stat, pinned }
    }

    pub fn read_link(&self) -> rustix::io::Result<Vec<u8>> {
        self.pinned.object.read_link()
    }
}
