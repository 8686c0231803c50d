//! A [`Mirror`] on a real directory, with a kernel and a replayer that only keep records. It needs no mount.

use std::ops::{Deref, Range};
use std::sync::{Arc, OnceLock, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::fs::{FileType, OFlags, RenameFlags};
use rustix::io::Errno;

use super::cache::{Entry, Lookup};
use super::hooks::{Habits, Hooks, PathRules, Replay, Replayer, StandIns};
use super::kernel::Kernel;
use super::ops::{Changes, DirSink, FileRef, Opened, WriteMode};
use super::{Cache, EscapingLinks, Features, Mirror, NodeTables, Settings};
use crate::contain::door::{Access, ListEntry, Remove};
use crate::contain::tree::{NodeId, Place, Slot};
use crate::refusals::Result;
use crate::refusals::log::{Origin, RefusalLog};
use crate::sys::backing::{Caller, Creator, Kind, NewMode};
use crate::sys::path::{Name, NameBuf, RelPath};
use crate::testing::{Bystander, TempRoot, TestDoor, rel};

pub const CALLER: Caller = Caller {
    pid: 100,
    ..Caller::DAEMON
};
pub const REPLAYER: Caller = Caller {
    pid: 200,
    is_replayer: true,
    ..Caller::DAEMON
};
pub const MODE: NewMode = NewMode {
    bits: 0o755,
    umask: 0o022,
};
pub const PLAIN_WRITE: WriteMode = WriteMode {
    append: false,
    clear_setid: false,
    is_write_back: false,
};

pub fn errno<T>(result: Result<T>) -> Option<Errno> {
    result.err().map(|error| error.errno())
}

/// A name at the top of the root.
pub fn top(name: &str) -> Slot<'_> {
    Slot::new(NodeId::ROOT, Name::new(name.as_bytes()).unwrap())
}

/// Waits for another thread to make `is_true` so.
pub fn eventually(what: &str, is_true: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(20);
    while !is_true() {
        assert!(Instant::now() < deadline, "waited in vain for this: {what}");
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// What the kernel has been told.
#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    Expire(Place),
    DropName(Place),
    DropAttrs(NodeId),
    DropContent(NodeId),
    DropPages(NodeId, Range<u64>),
    Store(NodeId, u64, Vec<u8>),
}

#[derive(Clone, Default)]
pub struct FakeKernel(Arc<Mutex<Vec<Notice>>>);

impl FakeKernel {
    /// The notices since the last call.
    pub fn take(&self) -> Vec<Notice> {
        std::mem::take(&mut self.0.lock())
    }

    pub fn wait_for(&self, notice: &Notice) {
        eventually(&format!("{notice:?}"), || self.0.lock().contains(notice));
    }
}

impl Kernel for FakeKernel {
    fn expire_entry(&self, slot: Slot<'_>) {
        self.0.lock().push(Notice::Expire(slot.to_place()));
    }

    fn drop_entry(&self, slot: Slot<'_>) {
        self.0.lock().push(Notice::DropName(slot.to_place()));
    }

    fn await_rename(&self, _: Slot<'_>) -> bool {
        true
    }

    fn drop_attrs(&self, id: NodeId) {
        self.0.lock().push(Notice::DropAttrs(id));
    }

    fn drop_content(&self, id: NodeId) {
        self.0.lock().push(Notice::DropContent(id));
    }

    fn drop_pages(&self, id: NodeId, bytes: Range<u64>) {
        self.0.lock().push(Notice::DropPages(id, bytes));
    }

    fn store(&self, id: NodeId, offset: u64, content: &[u8]) -> bool {
        self.0.lock().push(Notice::Store(id, offset, content.into()));
        true
    }
}

/// Sends the mirror the requests that the kernel would send for each system call, and records the calls that succeed.
#[derive(Clone, Default)]
pub struct FakeReplayer {
    mirror: Arc<OnceLock<Weak<Mirror>>>,
    calls: Arc<Mutex<Vec<String>>>,
}

impl FakeReplayer {
    /// Such as `unlink a`. The private directory is shown as `private`.
    pub fn calls(&self) -> Vec<String> {
        self.calls.lock().clone()
    }

    pub fn wait_for(&self, call: &str) {
        eventually(call, || self.calls().iter().any(|made| made == call));
    }

    fn carry_out(mirror: &Mirror, replay: &Replay) -> Result<Option<String>> {
        let find = |path: &RelPath| look_up(mirror, REPLAYER, path);
        let parent = |path: &RelPath| find(&path.split_last().unwrap().0);
        let last = |path: &RelPath| path.names().next_back().unwrap().to_buf();
        let place = |path: &RelPath| {
            parent(path).map(|parent| Place {
                parent,
                name: last(path),
            })
        };
        let must_be_missing = |path: &RelPath| match find(path) {
            Ok(_) => Err(Errno::EXIST),
            Err(_) => Ok(()),
        };
        let shown = |path: &RelPath| match String::from_utf8_lossy(path.bytes()).into_owned() {
            text if text.starts_with(".rootbound-") => format!("private/{}", text.rsplit('/').next().unwrap()),
            text => text,
        };
        Ok(Some(match replay {
            Replay::Find(path) => return find(path).map(|_| None),
            Replay::List { paths, .. } => {
                for path in paths {
                    mirror.read_dir(REPLAYER, find(path)?, 0, &mut Names::with_room(usize::MAX))?;
                }
                format!("list {}", Vec::from_iter(paths.iter().map(shown)).join(" "))
            }
            Replay::Touch(path) => {
                mirror.set_attrs(REPLAYER, find(path)?, Changes::default())?;
                format!("touch {}", shown(path))
            }
            Replay::Allocate(path) => {
                mirror.open(REPLAYER, find(path)?, OFlags::WRONLY, &|_| None)?;
                format!("allocate {}", shown(path))
            }
            Replay::Make(path, Kind::Dir) => {
                must_be_missing(path)?;
                mirror.make(REPLAYER, place(path)?.slot(), FileType::Directory, MODE)?;
                format!("mkdir {}", shown(path))
            }
            Replay::Make(path, _) => {
                must_be_missing(path)?;
                mirror.make(REPLAYER, place(path)?.slot(), FileType::RegularFile, MODE)?;
                format!("mknod {}", shown(path))
            }
            Replay::Remove(path, _) => {
                find(path)?;
                mirror.remove(REPLAYER, Remove::File(place(path)?.slot()))?;
                format!("remove {}", shown(path))
            }
            Replay::Rename(from, to) => {
                find(from)?;
                must_be_missing(to)?;
                mirror.rename(REPLAYER, place(from)?.slot(), place(to)?.slot(), RenameFlags::NOREPLACE)?;
                format!("rename {} {}", shown(from), shown(to))
            }
        }))
    }
}

impl Replayer for FakeReplayer {
    fn pid(&self) -> u32 {
        REPLAYER.pid
    }

    fn call(&self, replay: &Replay) -> Option<bool> {
        let Ok(call) = Self::carry_out(&*self.mirror.get()?.upgrade()?, replay) else {
            return Some(false);
        };
        self.calls.lock().extend(call);
        Some(true)
    }
}

/// Hooks that go by a name: `frozen` cannot be written, `secret` raises no events, `last` is seldom walked, the listing of
/// `fresh` is not cached, and a stand-in may appear at `held`.
struct ByName;

impl PathRules for ByName {
    fn allow_write(&self, access: &Access, id: NodeId) -> Result<()> {
        match access.tree().shown_path(id).bytes() {
            b"frozen" => Err(Errno::PERM.into()),
            _ => Ok(()),
        }
    }

    fn closing_unchecked(&self, _: &Access, _: NodeId) {}

    fn hides_from_events(&self, path: &RelPath, _: Kind) -> bool {
        path.bytes() == b"secret"
    }
}

impl Habits for ByName {
    fn needs_fresh_listing(&self, access: &Access, dir: NodeId) -> bool {
        access.tree().shown_path(dir).bytes() == b"fresh"
    }

    fn is_seldom_walked(&self, path: &RelPath) -> bool {
        path.bytes() == b"last"
    }

    fn walk_after_open(&self, _: &Access, _: NodeId, _: u64) -> Option<(NodeId, Duration)> {
        None
    }
}

impl StandIns for ByName {
    fn may_appear_at(&self, path: &RelPath) -> bool {
        path.bytes() == b"held"
    }

    fn added_to(&self, _: &RelPath) -> Result<Vec<NameBuf>> {
        Ok(Vec::new())
    }
}

/// The reply to a listing, with room for a number of names.
pub struct Names {
    pub names: Vec<String>,
    pub next: u64,
    room: usize,
}

impl Names {
    pub fn with_room(room: usize) -> Self {
        Self {
            names: Vec::new(),
            next: 0,
            room,
        }
    }
}

impl DirSink for Names {
    const WITH_ENTRIES: bool = true;

    fn raw_bytes_wanted(&self) -> usize {
        4096
    }

    fn fits(&self, _: &[u8]) -> bool {
        self.names.len() < self.room
    }

    fn add(&mut self, listed: ListEntry<'_>, _: Option<Entry>) {
        self.names.push(String::from_utf8_lossy(listed.name).into());
        self.next = listed.next;
    }
}

pub struct TestMirror {
    mirror: Arc<Mirror>,
    pub tables: NodeTables,
    pub kernel: FakeKernel,
    pub replayer: FakeReplayer,
    pub host: TempRoot,
}

impl Deref for TestMirror {
    type Target = Mirror;

    fn deref(&self) -> &Mirror {
        &self.mirror
    }
}

impl Drop for TestMirror {
    fn drop(&mut self) {
        self.mirror.stop();
    }
}

impl TestMirror {
    /// A mirror of a root that holds `files`, each with its path as its content. Its threads do not run.
    pub fn of(files: &[&str]) -> Self {
        Self::with(files, |_| ())
    }

    pub fn with(files: &[&str], change: impl FnOnce(&mut Settings)) -> Self {
        let this = Self::build(files, change);
        this.mount.connect(Box::new(this.kernel.clone()), Self::features());
        this.cache.watch_root();
        this
    }

    /// The same, with its threads.
    pub fn running(files: &[&str], change: impl FnOnce(&mut Settings)) -> Self {
        let this = Self::build(files, change);
        this.mirror
            .start(Box::new(this.kernel.clone()), Self::features())
            .unwrap();
        this
    }

    fn features() -> Features {
        Features {
            expire_only: true,
            expire_missing: true,
            direct_mmap: true,
            readdirplus: true,
            ..Features::default()
        }
    }

    fn build(files: &[&str], change: impl FnOnce(&mut Settings)) -> Self {
        let host = TempRoot::new();
        for path in files {
            host.write(path, path);
        }
        let root = host.open();
        let mut settings = Settings {
            cache: Cache::Auto,
            escaping_links: EscapingLinks::Deny,
            root_stat: *root.stat(),
            is_root_local: true,
            is_overlay: false,
            shown_owner: None,
            ignore_chown: false,
            max_watches: 1000,
            max_open_files: 100,
            mount_points: Vec::new(),
            raises_events: false,
            warms: false,
        };
        change(&mut settings);
        let tables = NodeTables::new(&settings);
        let limits = TestDoor::limits(&root);
        let observer = Box::new(tables.clone());
        let access = Access::new(
            Arc::new(root),
            limits,
            Creator::new(false),
            Arc::new(Bystander),
            observer,
            None,
        );
        let hooks = Hooks {
            rules: Arc::new(ByName),
            habits: Box::new(ByName),
            stand_ins: Some(Arc::new(ByName)),
            copies: None,
        };
        let refusal_log = Arc::new(RefusalLog::new(None, Origin::default()));
        let replayer = FakeReplayer::default();
        let given = (settings.raises_events || settings.warms).then(|| Box::new(replayer.clone()) as _);
        let mirror = Mirror::new(
            Arc::new(access.unwrap()),
            tables.clone(),
            settings,
            hooks,
            refusal_log,
            given,
        );
        let mirror = Arc::new(mirror.unwrap());
        replayer.mirror.get_or_init(|| Arc::downgrade(&mirror));
        Self {
            mirror,
            tables,
            kernel: FakeKernel::default(),
            replayer,
            host,
        }
    }

    /// Looks `path` up, name by name.
    pub fn node(&self, path: &str) -> NodeId {
        look_up(self, CALLER, &rel(path)).unwrap()
    }

    pub fn entry_of(&self, name: &str) -> Entry {
        match self.lookup(CALLER, top(name)).unwrap() {
            Lookup::Found(entry) => entry,
            Lookup::Missing(_) => panic!("{name} is missing"),
        }
    }

    /// For how long the kernel may remember that `name` is missing.
    pub fn ttl_of_missing(&self, name: &str) -> Duration {
        match self.lookup(CALLER, top(name)).unwrap() {
            Lookup::Found(_) => panic!("{name} is there"),
            Lookup::Missing(ttl) => ttl,
        }
    }

    pub fn try_open(&self, path: &str, flags: OFlags) -> Result<Opened> {
        self.open(CALLER, self.node(path), flags, &|_| None)
    }

    pub fn file(&self, path: &str, flags: OFlags) -> FileRef {
        let handle = self.try_open(path, flags).unwrap().handle;
        let node = self.files.handles.get(handle).unwrap().node;
        FileRef { node, handle }
    }

    pub fn close(&self, file: FileRef) {
        assert!(self.release(CALLER, file.handle).is_some());
    }

    /// Reads as the kernel does when it fills its pages.
    pub fn content(&self, file: FileRef) -> Vec<u8> {
        let mut buffer = vec![0; 64 << 10];
        let count = self.read_pages(CALLER, file, 0, &mut buffer).unwrap();
        buffer[..count].into()
    }

    /// The sorted names in `path` but for `.` and `..`, in replies that hold `room` names each.
    pub fn list(&self, path: &str, room: usize) -> Vec<String> {
        let dir = self.node(path);
        let mut all = Vec::new();
        let mut offset = 0;
        loop {
            let mut reply = Names::with_room(room);
            self.read_dir(CALLER, dir, offset, &mut reply).unwrap();
            if reply.names.is_empty() {
                all.retain(|name| name != "." && name != "..");
                all.sort();
                return all;
            }
            offset = reply.next;
            all.extend(reply.names);
        }
    }

    pub fn host_renames(&self, from: &str, to: &str) {
        std::fs::rename(self.host.path().join(from), self.host.path().join(to)).unwrap();
    }

    pub fn host_removes(&self, path: &str) {
        let path = self.host.path().join(path);
        std::fs::remove_file(&path)
            .or_else(|_| std::fs::remove_dir_all(&path))
            .unwrap();
    }

    /// Opens a file as a program on the host would, for reading and writing.
    pub fn host_opens(&self, path: &str) -> std::fs::File {
        let path = self.host.path().join(path);
        std::fs::File::options().read(true).write(true).open(path).unwrap()
    }

    pub fn host_reads(&self, path: &str) -> Vec<u8> {
        std::fs::read(self.host.path().join(path)).unwrap()
    }
}

fn look_up(mirror: &Mirror, caller: Caller, path: &RelPath) -> Result<NodeId> {
    let step = |dir, name| match mirror.lookup(caller, Slot::new(dir, name))? {
        Lookup::Found(entry) => Ok(entry.attrs.id),
        Lookup::Missing(_) => Err(Errno::NOENT.into()),
    };
    path.names().try_fold(NodeId::ROOT, step)
}
