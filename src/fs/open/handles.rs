//! The files that are open through the mount.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use rustix::fs::OFlags;
use smallvec::SmallVec;

use super::Permit;
use crate::contain::door::OpenFile;
use crate::contain::tree::NodeId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HandleId(pub u64);

impl HandleId {
    /// Stands for a file that the kernel opened without asking.
    pub const NONE: Self = Self(0);
}

/// Keeps a file registered with the kernel for passthrough.
pub type BackingTicket = Arc<dyn Any + Send + Sync>;

/// How the opens of one file are served. Its first open decides, for as long as any stays open.
///
/// The kernel demands that all of them use the same backing file, or that none does. Nor should a reader use the page
/// cache while a writer bypasses it: the reader takes the last page and then looks at the size, so a write that comes
/// between the two makes it read zeros.
#[derive(Clone)]
pub enum Serving {
    Cached,
    Direct,
    Passthrough(BackingTicket),
}

/// One open of a file through the mount, from `OPEN` or `CREATE` until `RELEASE`.
pub struct Handle {
    pub node: NodeId,
    pub file: OpenFile,
    /// What it was opened with.
    pub flags: OFlags,
    /// Whether a `flock` was ever taken through it.
    pub flocked: AtomicBool,
    permit: Arc<Permit>,
}

impl Handle {
    pub fn new(node: NodeId, file: OpenFile, flags: OFlags, permit: impl Into<Arc<Permit>>) -> Self {
        Self {
            node,
            file,
            flags,
            flocked: AtomicBool::new(false),
            permit: permit.into(),
        }
    }

    pub fn is_writable(&self) -> bool {
        self.flags.intersects(OFlags::RWMODE)
    }

    /// Whether a process runs the file, or did until a moment ago.
    pub fn is_executed(&self) -> bool {
        // The kernel's `__FMODE_EXEC`, which it sets on the open that `execve` makes.
        self.flags.contains(OFlags::from_bits_retain(0x20))
    }

    pub fn is_readable(&self) -> bool {
        !self.flags.contains(OFlags::WRONLY)
    }

    /// Whether it can be mapped for writing.
    pub fn is_mappable(&self) -> bool {
        self.flags.contains(OFlags::RDWR)
    }
}

#[derive(Default)]
pub struct Handles {
    table: Mutex<HandleTable>,
    /// The locks of [`Self::opening`]. Nodes share them, by id.
    openings: [Mutex<()>; 32],
}

#[derive(Default)]
struct HandleTable {
    last_id: u64,
    by_id: HashMap<HandleId, Arc<Handle>>,
    by_node: HashMap<NodeId, OpenNode>,
}

struct OpenNode {
    handles: SmallVec<[Arc<Handle>; 1]>,
    serving: Serving,
    /// The file's size when it was last locked.
    size: Option<u64>,
}

impl OpenNode {
    fn has(&self, is_such: fn(&Handle) -> bool) -> bool {
        self.handles.iter().any(|handle| is_such(handle))
    }

    fn has_own_pages(&self) -> bool {
        !matches!(self.serving, Serving::Passthrough(_))
    }

    fn best_handle(&self) -> Option<Arc<Handle>> {
        let writer = self.handles.iter().find(|handle| handle.is_writable());
        writer.or(self.handles.first()).cloned()
    }
}

impl Handles {
    /// Makes opens of `node` take turns.
    pub fn opening(&self, node: NodeId) -> MutexGuard<'_, ()> {
        self.openings[node.0 as usize % self.openings.len()].lock()
    }

    /// Adds a handle. If it is its node's first, `choose` decides how the node is served. Returns its id, how the node
    /// is served, and whether it is the node's only handle.
    pub fn insert(&self, handle: Handle, choose: impl FnOnce() -> Serving) -> (HandleId, Serving, bool) {
        let handle = Arc::new(handle);
        let mut table = self.table.lock();
        table.last_id += 1;
        let id = HandleId(table.last_id);
        table.by_id.insert(id, Arc::clone(&handle));
        let node = table.by_node.entry(handle.node).or_insert_with(|| OpenNode {
            handles: SmallVec::new(),
            serving: choose(),
            size: None,
        });
        node.handles.push(handle);
        (id, node.serving.clone(), node.handles.len() == 1)
    }

    /// Returns the handle, and how its node was served.
    pub fn remove(&self, id: HandleId) -> Option<(Arc<Handle>, Serving)> {
        let mut table = self.table.lock();
        let handle = table.by_id.remove(&id)?;
        let node = table.by_node.get_mut(&handle.node)?;
        node.handles.retain(|other| !Arc::ptr_eq(other, &handle));
        let serving = node.serving.clone();
        if node.handles.is_empty() {
            table.by_node.remove(&handle.node);
        }
        Some((handle, serving))
    }

    /// Has the handles of `node`, which only read and hold no lock, read `copy` from now on. They share the node's page
    /// cache, so one that went on reading the original would put old content there. With passthrough the kernel keeps
    /// the original itself, also for a writer, and the answer is false.
    pub fn move_to(&self, node: NodeId, copy: &OpenFile) -> bool {
        let table = &mut *self.table.lock();
        let Some(open) = table.by_node.get_mut(&node) else {
            return true;
        };
        if !open.has_own_pages() {
            return false;
        }
        // Each needs a descriptor of its own, for the sake of `flock`.
        let Ok(files) = Result::<Vec<_>, _>::from_iter(open.handles.iter().map(|_| copy.duplicate())) else {
            return false;
        };
        open.handles.clear();
        for (handle, file) in table.by_id.values_mut().filter(|it| it.node == node).zip(files) {
            *handle = Arc::new(Handle::new(node, file, handle.flags, Arc::clone(&handle.permit)));
            open.handles.push(Arc::clone(handle));
        }
        true
    }

    pub fn get(&self, id: HandleId) -> Option<Arc<Handle>> {
        self.table.lock().by_id.get(&id).cloned()
    }

    /// A handle of `node`, by preference one that is open for writing.
    pub fn any(&self, node: NodeId) -> Option<Arc<Handle>> {
        self.table.lock().by_node.get(&node)?.best_handle()
    }

    /// [`Self::any`] for every node that is open.
    pub fn one_of_each(&self) -> Vec<Arc<Handle>> {
        Vec::from_iter(self.table.lock().by_node.values().filter_map(OpenNode::best_handle))
    }

    /// Whether `node` has a handle that `is_such`.
    pub fn has(&self, node: NodeId, is_such: fn(&Handle) -> bool) -> bool {
        self.is_open_and(node, |open| open.has(is_such))
    }

    /// Whether `node` is open, and served through the page cache.
    pub fn is_cached(&self, node: NodeId) -> bool {
        self.is_open_and(node, |open| matches!(open.serving, Serving::Cached))
    }

    /// Whether `node` is open without passthrough, so that a mapping of it is not one of the backing file.
    pub fn has_own_pages(&self, node: NodeId) -> bool {
        self.is_open_and(node, |open| open.has_own_pages())
    }

    /// Returns whether `size` is another than was last noted for `node`.
    pub fn note_size(&self, node: NodeId, size: u64) -> bool {
        self.is_open_and(node, |open| open.size.replace(size) != Some(size))
    }

    /// The nodes that can be mapped for writing, and for which [`Self::has_own_pages`] holds.
    pub fn with_own_mappable_pages(&self) -> Vec<NodeId> {
        let is_such = |open: &OpenNode| open.has_own_pages() && open.has(Handle::is_mappable);
        let nodes = &self.table.lock().by_node;
        Vec::from_iter(nodes.iter().filter_map(|(&id, open)| is_such(open).then_some(id)))
    }

    pub fn count(&self) -> usize {
        self.table.lock().by_id.len()
    }

    fn is_open_and(&self, node: NodeId, test: impl FnOnce(&mut OpenNode) -> bool) -> bool {
        self.table.lock().by_node.get_mut(&node).is_some_and(test)
    }
}
