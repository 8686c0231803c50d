//! The files that are open through the mount, and the budget of descriptors that callers can make it hold.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};
use rustix::fs::OFlags;
use smallvec::SmallVec;

use crate::contain::door::OpenFile;
use crate::contain::tree::NodeId;

/// Once three quarters of the budget are used, a thread that holds this many descriptors gets no more.
const FAIR_SHARE: usize = 16;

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
    pub fn new(node: NodeId, file: OpenFile, flags: OFlags, permit: Permit) -> Self {
        Self {
            node,
            file,
            flags,
            flocked: AtomicBool::new(false),
            permit: Arc::new(permit),
        }
    }

    pub fn is_writable(&self) -> bool {
        self.flags.intersects(OFlags::RWMODE)
    }

    fn is_executed(&self) -> bool {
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

pub struct Handles {
    table: Mutex<HandleTable>,
    /// The locks of [`Self::opening`]. Nodes share them, by id.
    openings: [Mutex<()>; 32],
    budget: Arc<Mutex<Budget>>,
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

struct Budget {
    limit: usize,
    used: usize,
    by_pid: HashMap<u32, usize>,
}

/// The right to hold one descriptor.
pub struct Permit {
    budget: Arc<Mutex<Budget>>,
    pid: u32,
}

impl Handles {
    pub fn new(limit: usize) -> Self {
        Self {
            table: Mutex::default(),
            openings: Default::default(),
            budget: Arc::new(Mutex::new(Budget {
                limit,
                used: 0,
                by_pid: HashMap::default(),
            })),
        }
    }

    /// Takes one descriptor from the budget for the thread `pid`. The last quarter is kept for threads that hold few,
    /// so that one greedy caller cannot starve the others.
    pub fn permit(&self, pid: u32) -> Option<Permit> {
        let mut budget = self.budget.lock();
        let hoards = budget.by_pid.get(&pid).is_some_and(|&held| held >= FAIR_SHARE);
        if budget.used
            >= if hoards {
                budget.limit - budget.limit / 4
            } else {
                budget.limit
            }
        {
            return None;
        }
        budget.used += 1;
        *budget.by_pid.entry(pid).or_default() += 1;
        Some(Permit {
            budget: Arc::clone(&self.budget),
            pid,
        })
    }

    /// A permit for a descriptor that belongs to no caller.
    pub fn spare_permit(&self) -> Option<Permit> {
        self.permit(u32::MAX)
    }

    /// Makes opens of `node` take turns.
    pub fn opening(&self, node: NodeId) -> MutexGuard<'_, ()> {
        self.openings[node.0 as usize % self.openings.len()].lock()
    }

    /// Adds `handle`. If it is its node's first, `choose` decides how the node is served. Returns its id, how the node
    /// is served, and whether it is the node's only handle.
    pub fn insert(&self, handle: Handle, choose: impl FnOnce() -> Serving) -> (HandleId, Serving, bool) {
        let (handle, mut table) = (Arc::new(handle), self.table.lock());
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
        if matches!(open.serving, Serving::Passthrough(_)) {
            return false;
        }
        // Each needs a descriptor of its own, for the sake of `flock`.
        let Ok(files) = Result::<Vec<_>, _>::from_iter(open.handles.iter().map(|_| copy.duplicate())) else {
            return false;
        };
        open.handles.clear();
        for (handle, file) in table.by_id.values_mut().filter(|it| it.node == node).zip(files) {
            *handle = Arc::new(Handle {
                node,
                file,
                flags: handle.flags,
                flocked: AtomicBool::new(false),
                permit: Arc::clone(&handle.permit),
            });
            open.handles.push(Arc::clone(handle));
        }
        true
    }

    pub fn get(&self, id: HandleId) -> Option<Arc<Handle>> {
        self.table.lock().by_id.get(&id).cloned()
    }

    /// Whether `node` is open, and served through the page cache.
    pub fn is_cached(&self, node: NodeId) -> bool {
        let table = self.table.lock();
        matches!(
            table.by_node.get(&node),
            Some(OpenNode {
                serving: Serving::Cached,
                ..
            })
        )
    }

    /// Whether `node` is open without passthrough, so that a mapping of it is not one of the backing file.
    pub fn has_own_pages(&self, node: NodeId) -> bool {
        let table = self.table.lock();
        (table.by_node.get(&node)).is_some_and(|open| !matches!(open.serving, Serving::Passthrough(_)))
    }

    /// The nodes for which both [`Self::has_own_pages`] and [`Self::is_mappable`] hold.
    pub fn with_own_mappable_pages(&self) -> Vec<NodeId> {
        let is_such = |open: &OpenNode| {
            !matches!(open.serving, Serving::Passthrough(_)) && open.handles.iter().any(|handle| handle.is_mappable())
        };
        let table = self.table.lock();
        Vec::from_iter(
            table
                .by_node
                .iter()
                .filter(|(_, open)| is_such(open))
                .map(|(&node, _)| node),
        )
    }

    /// Returns whether `size` is another than was last noted for `node`.
    pub fn note_size(&self, node: NodeId, size: u64) -> bool {
        let mut table = self.table.lock();
        (table.by_node.get_mut(&node)).is_some_and(|open| open.size.replace(size) != Some(size))
    }

    /// Whether `node` can be mapped for writing.
    pub fn is_mappable(&self, node: NodeId) -> bool {
        let table = self.table.lock();
        (table.by_node.get(&node)).is_some_and(|open| open.handles.iter().any(|handle| handle.is_mappable()))
    }

    /// A handle of `node`, by preference one that is open for writing.
    pub fn any(&self, node: NodeId) -> Option<Arc<Handle>> {
        let table = self.table.lock();
        let handles = &table.by_node.get(&node)?.handles;
        handles
            .iter()
            .find(|handle| handle.is_writable())
            .or(handles.first())
            .cloned()
    }

    /// Every node that is open.
    pub fn nodes(&self) -> Vec<NodeId> {
        self.table.lock().by_node.keys().copied().collect()
    }

    /// Whether `node` is open for writing.
    pub fn is_written(&self, node: NodeId) -> bool {
        self.table
            .lock()
            .by_node
            .get(&node)
            .is_some_and(|node| node.handles.iter().any(|handle| handle.is_writable()))
    }

    /// Whether a process runs the file, or did until a moment ago.
    pub fn is_executed(&self, node: NodeId) -> bool {
        self.table
            .lock()
            .by_node
            .get(&node)
            .is_some_and(|node| node.handles.iter().any(|handle| handle.is_executed()))
    }

    pub fn count(&self) -> usize {
        self.table.lock().by_id.len()
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        let mut budget = self.budget.lock();
        budget.used -= 1;
        if *budget.by_pid.entry(self.pid).and_modify(|held| *held -= 1).or_default() == 0 {
            budget.by_pid.remove(&self.pid);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hoarder_leaves_a_quarter_of_the_budget_to_the_others() {
        let handles = Handles::new(100);
        let hoard: Vec<_> = std::iter::from_fn(|| handles.permit(1)).collect();
        let rest: Vec<_> = (2..).map_while(|pid| handles.permit(pid)).collect();
        assert_eq!((hoard.len(), rest.len()), (75, 25));
        drop(hoard);
        assert!(handles.permit(1).is_some());
    }
}
