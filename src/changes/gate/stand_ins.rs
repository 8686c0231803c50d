//! The files in memory that callers see and write in place of the host's.
//!
//! Each stands for one version of the host's file, and is forgotten once the host has another. A fetch may hold
//! thousands of locks at once, so only the latest stand-ins keep their descriptors.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use foldhash::HashMap;
use foldhash::quality::FixedState;
use lru::LruCache;
use parking_lot::Mutex;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::Result;

use crate::contain::door::{Object, Writer};
use crate::rules::{GitFile, GitRole};
use crate::sys::backing::{Filesystem, Identity, Stat};
use crate::sys::path::RelPath;

/// No checked file may be larger.
pub const MAX_SIZE: u64 = 1 << 30;
/// How many stand-ins keep their two descriptors, besides those that are open for writing.
const MAX_OPEN: usize = 32;

/// What a file holds, with the metadata that a copy of it gets.
pub struct Snapshot {
    pub content: Vec<u8>,
    pub stat: Stat,
}

impl Snapshot {
    pub fn of(file: &Object) -> Result<Self> {
        let stat = file.stat()?;
        let content = file.read_all(MAX_SIZE)?;
        Ok(Self { content, stat })
    }

    pub fn digest(&self) -> u64 {
        FixedState::default().hash_one(&self.content)
    }
}

/// A file in memory.
pub struct Memory {
    /// It is open for reading and writing.
    pub object: Object,
    pub identity: Identity,
    /// Callers find no file at all.
    pub is_missing: bool,
    pub is_being_written: AtomicBool,
    /// A caller has asked for `fsync`, so the copy must be on the disk before it lands.
    pub wants_sync: AtomicBool,
}

/// One version of the host's file at a path, and what callers see of it.
pub struct StandIn {
    pub file: GitFile,
    /// `None` if they see the host's file itself.
    pub memory: Option<Arc<Memory>>,
    /// The digest of the content of `memory` when it last landed.
    pub landed: u64,
    pub host: Stat,
    /// This keeps the host's next file from getting the same inode number.
    pub pinned: Arc<Object>,
}

impl StandIn {
    fn is_being_written(&self) -> bool {
        let memory = self.memory.as_ref();
        memory.is_some_and(|memory| memory.is_being_written.load(Ordering::Relaxed))
    }

    /// The same, for `file` and for a `host` whose attributes have changed.
    pub fn with(&self, file: GitFile, host: Stat) -> Self {
        Self {
            file,
            host,
            memory: self.memory.clone(),
            pinned: self.pinned.clone(),
            landed: self.landed,
        }
    }

    pub fn stands_for(&self, host: &Stat) -> bool {
        // A `touch` on the host must not take a file away from its writer.
        host.identity == self.host.identity && (host.stamp() == self.host.stamp() || self.is_being_written())
    }
}

#[derive(Default)]
pub struct StandIns {
    table: Mutex<Table>,
    /// The device of all files in memory.
    device: AtomicU32,
}

struct Table {
    open: LruCache<RelPath, Arc<StandIn>>,
    /// The drafts that have given up their descriptors, each with the host's empty file.
    parked: HashMap<RelPath, (Snapshot, Stat)>,
}

impl Default for Table {
    fn default() -> Self {
        Self {
            open: LruCache::unbounded(),
            parked: HashMap::default(),
        }
    }
}

impl StandIns {
    pub fn make_memory(&self, snapshot: &Snapshot, is_missing: bool) -> Result<Arc<Memory>> {
        let fd = memfd_create("git", MemfdFlags::CLOEXEC)?;
        let filesystem = Filesystem::of(&fd)?;
        let object = Object::new(fd, filesystem, true);
        object.write_all(&snapshot.content)?;
        Writer::on(&object).take_owner_and_mode(&snapshot.stat)?;
        Writer::on(&object).copy_times(&snapshot.stat)?;
        let identity = object.stat()?.identity;
        self.device.store(identity.dev, Ordering::Relaxed);
        Ok(Arc::new(Memory {
            object,
            identity,
            is_missing,
            is_being_written: AtomicBool::default(),
            wants_sync: AtomicBool::default(),
        }))
    }

    pub fn is_in_memory(&self, file: Identity) -> bool {
        file.dev == self.device.load(Ordering::Relaxed)
    }

    /// The stand-in for `file`, whose present version on the host has `host`. `pin` pins that.
    pub fn get(
        &self,
        file: &GitFile,
        host: &Stat,
        pin: impl FnOnce() -> Result<Object>,
    ) -> Result<Option<Arc<StandIn>>> {
        let mut table = self.table.lock();
        if let Some(stand_in) = table.open.get(&file.path) {
            return Ok(stand_in.stands_for(host).then(|| stand_in.clone()));
        }
        let is_same = |lock: &Stat| lock.identity == host.identity && lock.stamp() == host.stamp();
        let Some((snapshot, _)) = table.parked.get(&file.path).filter(|(_, lock)| is_same(lock)) else {
            return Ok(None);
        };
        let stand_in = StandIn {
            file: file.clone(),
            memory: Some(self.make_memory(snapshot, false)?),
            landed: 0,
            host: *host,
            pinned: Arc::new(pin()?),
        };
        Ok(Some(table.put(stand_in)))
    }

    /// Whether there is a file in memory for `path`, for whichever version of the host's.
    pub fn has(&self, path: &RelPath) -> bool {
        let table = self.table.lock();
        table.open.peek(path).is_some_and(|it| it.memory.is_some()) || table.parked.contains_key(path)
    }

    pub fn with_identity(&self, file: Identity) -> Option<Arc<StandIn>> {
        if !self.is_in_memory(file) {
            return None;
        }
        let is_it = |stand_in: &&Arc<StandIn>| stand_in.memory.as_ref().is_some_and(|it| it.identity == file);
        self.table.lock().open.iter().map(|(_, it)| it).find(is_it).cloned()
    }

    pub fn all(&self) -> Vec<Arc<StandIn>> {
        self.table.lock().open.iter().map(|(_, it)| it.clone()).collect()
    }

    pub fn put(&self, stand_in: StandIn) -> Arc<StandIn> {
        self.table.lock().put(stand_in)
    }

    /// The same, unless another request has been faster with one that is as good.
    pub fn offer(&self, new: StandIn) -> Arc<StandIn> {
        let mut table = self.table.lock();
        match table.open.get(&new.file.path) {
            Some(old) if old.stands_for(&new.host) && (old.memory.is_some() || new.memory.is_none()) => old.clone(),
            _ => table.put(new),
        }
    }

    pub fn remove(&self, path: &RelPath) {
        let mut table = self.table.lock();
        table.open.pop(path);
        table.parked.remove(path);
    }

    /// The directory `from` has become `to`. `file_at` says what a path is for git.
    pub fn follow(&self, from: &RelPath, to: &RelPath, file_at: impl Fn(&RelPath) -> Option<GitFile>) {
        let mut table = self.table.lock();
        let is_moved = |path: &&RelPath| path.starts_with(from);
        let open = table.open.iter().map(|(path, _)| path);
        for old in Vec::from_iter(open.chain(table.parked.keys()).filter(is_moved).cloned()) {
            let new = to.concat(&old.below(from));
            if let Some(parked) = table.parked.remove(&old) {
                table.parked.insert(new, parked);
            } else if let (Some(stand_in), Some(file)) = (table.open.pop(&old), file_at(&new)) {
                table.open.put(new, Arc::new(stand_in.with(file, stand_in.host)));
            }
        }
    }
}

impl Table {
    fn put(&mut self, stand_in: StandIn) -> Arc<StandIn> {
        self.make_room();
        let stand_in = Arc::new(stand_in);
        self.parked.remove(&stand_in.file.path);
        self.open.put(stand_in.file.path.clone(), stand_in.clone());
        stand_in
    }

    /// Closes the oldest stand-ins that nobody is writing. Only a draft holds anything that the host has not got.
    fn make_room(&mut self) {
        let idle = self.open.iter().filter(|(_, it)| !it.is_being_written());
        for old in Vec::from_iter(idle.skip(MAX_OPEN).map(|(_, it)| it.clone())) {
            if let (GitRole::Draft, Some(memory)) = (old.file.role, &old.memory) {
                let Ok(snapshot) = Snapshot::of(&memory.object) else {
                    continue;
                };
                self.parked.insert(old.file.path.clone(), (snapshot, old.host));
            }
            self.open.pop(&old.file.path);
        }
    }
}
