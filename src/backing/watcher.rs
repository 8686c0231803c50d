//! Reports changes in backing directories, through inotify.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::Errno;

use super::{Dir, Result};
use crate::path::Name;

/// The same directory always gets the same id, however often it is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(i32);

pub enum Change<'a> {
    /// Something may now be under this name.
    Added(WatchId, Name<'a>),
    Removed(WatchId, Name<'a>),
    /// The content or attributes of what is under this name changed.
    Modified(WatchId, Name<'a>),
    /// The directory itself changed or moved.
    Itself(WatchId),
    /// The watch is gone.
    Ended(WatchId),
    /// Changes were lost.
    Overflow,
}

/// A moment at which no change was waiting to be reported.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Calm(u64);

pub struct Watcher {
    fd: OwnedFd,
    /// Goes up before and after each drain, so it is odd during one.
    turns: AtomicU64,
}

impl Watcher {
    pub fn new() -> Result<Self> {
        inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK).map(|fd| Self {
            fd,
            turns: AtomicU64::new(0),
        })
    }

    /// How many watches the kernel allows each user.
    pub fn user_limit() -> Option<usize> {
        std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches")
            .ok()?
            .trim()
            .parse()
            .ok()
    }

    pub fn add(&self, dir: &Dir) -> Result<WatchId> {
        let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        // Stores through a mapping raise no event of their own, only the close that follows them.
        let content = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE;
        let flags = entries | content | WatchFlags::MOVE_SELF | WatchFlags::EXCL_UNLINK | WatchFlags::ONLYDIR;
        inotify::add_watch(&self.fd, dir.0.path(), flags).map(WatchId)
    }

    pub fn remove(&self, watch: WatchId) {
        // The kernel has removed it already if the directory is gone.
        let _ = inotify::remove_watch(&self.fd, watch.0);
    }

    /// Sleeps until there are changes.
    pub fn wait(&self) -> Result<()> {
        rustix::io::retry_on_intr(|| poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], None)).map(drop)
    }

    /// Two calls give the same calm only if no watched directory reported a change between them.
    pub fn calm(&self) -> Option<Calm> {
        let before = self.turns.load(Ordering::SeqCst);
        let queued = poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], Some(&Timespec::default()));
        let is_calm = before.is_multiple_of(2) && queued == Ok(0) && self.turns.load(Ordering::SeqCst) == before;
        is_calm.then_some(Calm(before))
    }

    /// Passes on up to `limit` of the changes that are queued. Only one thread may call this.
    pub fn drain(&self, limit: usize, report: impl FnMut(Change<'_>)) -> Result<()> {
        self.turns.fetch_add(1, Ordering::SeqCst);
        let drained = self.read(limit, report);
        self.turns.fetch_add(1, Ordering::SeqCst);
        drained
    }

    fn read(&self, limit: usize, mut report: impl FnMut(Change<'_>)) -> Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 64 * 1024];
        let mut events = inotify::Reader::new(&self.fd, &mut buffer);
        let mut count = 0;
        while count < limit || !events.is_buffer_empty() {
            let event = match events.next() {
                Err(Errno::AGAIN) => break,
                event => event?,
            };
            count += 1;
            let (watch, flags) = (WatchId(event.wd()), event.events());
            report(
                match event.file_name().and_then(|name| Name::new(name.to_bytes()).ok()) {
                    _ if flags.contains(ReadFlags::QUEUE_OVERFLOW) => Change::Overflow,
                    _ if flags.contains(ReadFlags::IGNORED) => Change::Ended(watch),
                    None => Change::Itself(watch),
                    Some(name) if flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) => {
                        Change::Added(watch, name)
                    }
                    Some(name) if flags.intersects(ReadFlags::DELETE | ReadFlags::MOVED_FROM) => {
                        Change::Removed(watch, name)
                    }
                    Some(name) => Change::Modified(watch, name),
                },
            );
        }
        Ok(())
    }
}
