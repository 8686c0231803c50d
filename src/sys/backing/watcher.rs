//! Reports changes in backing directories, through inotify.

use std::mem::MaybeUninit;
use std::num::NonZeroU32;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::atomic::{AtomicU64, Ordering};

use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};
use rustix::io::{Errno, Result};

use super::proc;
use crate::sys::backing::Kind;
use crate::sys::path::Name;

/// The same directory always gets the same id, however often it is added.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct WatchId(i32);

/// The same number for both halves of a rename, and otherwise `None`.
pub type Cookie = Option<NonZeroU32>;

pub enum WatchEvent<'a> {
    /// Something may now be under this name.
    Added(WatchId, Name<'a>, Cookie),
    /// A symlink counts as a file here.
    Removed(WatchId, Name<'a>, Kind, Cookie),
    /// The content or attributes of what is under this name changed.
    Modified(WatchId, Name<'a>),
    /// A descriptor that could write to it was closed.
    Closed(WatchId, Name<'a>),
    /// The directory itself changed or moved.
    Itself(WatchId),
    /// The watch is gone.
    Ended(WatchId),
    /// Changes were lost.
    Overflow,
}

/// A moment at which no change was waiting to be reported. It holds the count of the drains so far, doubled.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct QuietMoment(u64);

pub struct Watcher {
    fd: OwnedFd,
    /// Becomes readable when the watcher is to stop.
    stop: OwnedFd,
    /// Goes up before and after each drain, so it is odd during one.
    turns: AtomicU64,
}

impl Watcher {
    pub fn new() -> Result<Self> {
        Ok(Self {
            fd: inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK)?,
            stop: eventfd(0, EventfdFlags::CLOEXEC)?,
            turns: AtomicU64::new(0),
        })
    }

    /// How many watches the kernel allows each user.
    pub fn user_limit() -> Option<usize> {
        let text = std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?;
        text.trim().parse().ok()
    }

    pub fn add(&self, dir: BorrowedFd<'_>) -> Result<WatchId> {
        let entries = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        // Stores through a mapping raise no event of their own, only the close that follows them.
        let content = WatchFlags::MODIFY | WatchFlags::ATTRIB | WatchFlags::CLOSE_WRITE;
        let flags = entries | content | WatchFlags::MOVE_SELF | WatchFlags::EXCL_UNLINK | WatchFlags::ONLYDIR;
        inotify::add_watch(&self.fd, proc::path(dir), flags).map(WatchId)
    }

    pub fn remove(&self, watch: WatchId) {
        // The kernel has removed it already if the directory is gone.
        let _ = inotify::remove_watch(&self.fd, watch.0);
    }

    /// Sleeps until there are changes. Returns false once the watcher has been stopped.
    pub fn wait(&self) -> Result<bool> {
        let mut sources = [&self.fd, &self.stop].map(|fd| PollFd::new(fd, PollFlags::IN));
        rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
        Ok(sources[1].revents().is_empty())
    }

    pub fn stop(&self) {
        let _ = rustix::io::write(&self.stop, &1u64.to_ne_bytes());
    }

    /// Two calls give the same moment only if no watched directory reported a change between them.
    pub fn quiet_moment(&self) -> Option<QuietMoment> {
        let before = self.turns.load(Ordering::SeqCst);
        let queued = poll(&mut [PollFd::new(&self.fd, PollFlags::IN)], Some(&Timespec::default()));
        let is_quiet = before.is_multiple_of(2) && queued == Ok(0) && self.turns.load(Ordering::SeqCst) == before;
        is_quiet.then_some(QuietMoment(before))
    }

    /// Passes on up to `limit` of the changes that are queued. Only one thread may call this.
    pub fn drain(&self, limit: usize, report: impl FnMut(WatchEvent<'_>)) -> Result<()> {
        self.turns.fetch_add(1, Ordering::SeqCst);
        let drained = self.read(limit, report);
        self.turns.fetch_add(1, Ordering::SeqCst);
        drained
    }

    fn read(&self, limit: usize, mut report: impl FnMut(WatchEvent<'_>)) -> Result<()> {
        let mut buffer = [MaybeUninit::uninit(); 64 * 1024];
        let mut events = inotify::Reader::new(&self.fd, &mut buffer);
        let mut count = 0;
        // Events that are in the buffer have left the kernel's queue, so they are passed on even beyond the limit.
        while count < limit || !events.is_buffer_empty() {
            let event = match events.next() {
                Err(Errno::AGAIN) => break,
                event => event?,
            };
            count += 1;
            let watch = WatchId(event.wd());
            let flags = event.events();
            let cookie = NonZeroU32::new(event.cookie());
            let is_dir = flags.contains(ReadFlags::ISDIR);
            let name = event.file_name().and_then(|name| Name::new(name.to_bytes()).ok());
            report(match name {
                _ if flags.contains(ReadFlags::QUEUE_OVERFLOW) => WatchEvent::Overflow,
                _ if flags.contains(ReadFlags::IGNORED) => WatchEvent::Ended(watch),
                None => WatchEvent::Itself(watch),
                Some(name) if flags.intersects(ReadFlags::CREATE | ReadFlags::MOVED_TO) => {
                    WatchEvent::Added(watch, name, cookie)
                }
                Some(name) if flags.intersects(ReadFlags::DELETE | ReadFlags::MOVED_FROM) => {
                    WatchEvent::Removed(watch, name, if is_dir { Kind::Dir } else { Kind::File }, cookie)
                }
                Some(name) if flags.contains(ReadFlags::CLOSE_WRITE) => WatchEvent::Closed(watch, name),
                Some(name) => WatchEvent::Modified(watch, name),
            });
        }
        Ok(())
    }
}
