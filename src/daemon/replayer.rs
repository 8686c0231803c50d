//! The process that makes system calls in the mount, so that the kernel raises inotify events there and fills its
//! caches. See `fs::events` and `fs::warming`.
//!
//! It has no descriptor but its channel, the mount and what tells it to end. A daemon that has been taken over can make
//! it do nothing outside the mount.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::path::Path;

use nix::sched::{CloneFlags, unshare};
use rustix::event::{PollFd, PollFlags, poll};
use rustix::fs::{self, AtFlags, FileType, Mode, OFlags, RenameFlags, ResolveFlags, Timespec, Timestamps};
use rustix::io::Errno;
use rustix::thread::CapabilitySet;

use super::Frontend;
use super::mounting::pin;
use crate::daemon::control::registry::Record;
use crate::fs::hooks::{Replay, Replayer};
use crate::sys::backing::Kind;
use crate::sys::child::{self, CANNOT_START, Child};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Name, RelPath};
use crate::sys::privilege::{self, effective_capabilities, may_mount, restrictions};
use crate::sys::{Channel, mount_table};

/// No link is followed and no other mount entered, so that each call goes to the daemon.
const IN_MOUNT: ResolveFlags = ResolveFlags::BENEATH
    .union(ResolveFlags::NO_SYMLINKS)
    .union(ResolveFlags::NO_XDEV);

struct ReplayerProcess {
    process: Child,
    channel: Channel,
}

/// The process must have one thread. The mount need not be served yet, and is served without events if this fails.
pub fn start(record: &Record, frontend: Frontend) -> Option<Box<dyn Replayer>> {
    match ReplayerProcess::start(record, frontend) {
        Ok(process) => Some(Box::new(process)),
        Err(failure) => {
            tracing::warn!(
                "the host's edits raise no inotify events in the mount, and nothing is warmed: {}",
                failure.message
            );
            None
        }
    }
}

impl ReplayerProcess {
    fn start(record: &Record, frontend: Frontend) -> Outcome<Self> {
        // The daemon cannot end while the replayer holds the mount. `end` tells it when to let go.
        let (mount, end, device) = match frontend {
            // Nobody unmounts a sandbox's mount. It is detached from the start.
            Frontend::Sandbox { lifeline, .. } => {
                let mount = pin(&record.mountpoint).or_failed("cannot open the mount")?;
                (mount, lifeline, None)
            }
            _ => {
                let table = File::open(mount_table::FILE).or_failed("cannot follow the table of mounts")?;
                (private_copy(&record.mountpoint)?, table.into(), Some(&*record.device))
            }
        };
        let work = |daemon: &Channel| serve(daemon, &mount, &end, device);
        let (process, channel) = Child::start_with_only(CANNOT_START, &[mount.as_fd(), end.as_fd()], work)?;
        Ok(Self { process, channel })
    }
}

impl Replayer for ReplayerProcess {
    /// The process is never reaped, so no other can get this id while the daemon lives.
    fn pid(&self) -> u32 {
        self.process.pid().as_raw().unsigned_abs()
    }

    fn call(&self, replay: &Replay) -> Option<bool> {
        self.channel.send(replay).and_then(|()| self.channel.receive()).ok()
    }
}

/// A descriptor of the mount itself would make `umount` fail. So a child opens the mount's copy in a namespace of its
/// own, and ends. That copy then has no mount point, and lives as long as the descriptor.
fn private_copy(mountpoint: &Path) -> Outcome<OwnedFd> {
    let copied = child::run(|| {
        let mut namespaces = CloneFlags::CLONE_NEWNS;
        namespaces.set(CloneFlags::CLONE_NEWUSER, !may_mount());
        Ok(Vec::from_iter(
            unshare(namespaces).ok().and_then(|()| pin(mountpoint).ok()),
        ))
    });
    let copy = copied?.pop();
    copy.ok_or_else(|| Failure::failed("cannot make a namespace").remedy(restrictions::user_namespace_remedy()))
}

/// Ends when `end` reports something, unless the filesystem with the number `device` is still mounted then.
fn serve(daemon: &Channel, mount: &OwnedFd, end: &OwnedFd, device: Option<&str>) -> io::Result<()> {
    rustix::thread::set_name(c"rootbound-event")?;
    // The kernel checks this process's access like any caller's. Root keeps what it takes to pass that check.
    privilege::keep_only(effective_capabilities() & (CapabilitySet::DAC_OVERRIDE | CapabilitySet::FOWNER))?;
    rustix::thread::set_no_new_privs(true)?;

    let is_mounted = || mount_table::all().iter().any(|mount| Some(&*mount.device) == device);
    loop {
        // The table of mounts reports each change with `PRI`. A closed pipe is reported without being asked for.
        let mut sources = [PollFd::new(daemon, PollFlags::IN), PollFd::new(end, PollFlags::PRI)];
        rustix::io::retry_on_intr(|| poll(&mut sources, None))?;
        if !sources[1].revents().is_empty() && !is_mounted() {
            return Ok(());
        }
        if !sources[0].revents().is_empty() {
            daemon.send(&carry_out(mount, &daemon.receive()?).is_ok())?;
        }
    }
}

fn carry_out(mount: &OwnedFd, replay: &Replay) -> rustix::io::Result<()> {
    match replay {
        Replay::Find(path) => open_dir(mount, path).map(drop),
        Replay::List { paths, entries, dirs } => {
            let mut entries = *entries;
            let mut dirs = *dirs;
            // A listing that is cut short fills no cache. So none is begun once half of the budget is spent.
            let half = entries / 2;
            for path in paths {
                if entries < half {
                    break;
                }
                let _ = open_dir(mount, path).and_then(|dir| list(&dir, &mut entries, &mut dirs));
            }
            Ok(())
        }
        Replay::Touch(path) if path.is_root() => touch(mount, "."),
        Replay::Touch(path) => in_parent(mount, path, |dir, name| touch(dir, name.bytes())),
        Replay::Allocate(path) => in_parent(mount, path, |dir, name| {
            let flags = OFlags::WRONLY | OFlags::NONBLOCK | OFlags::CLOEXEC;
            let file = fs::openat2(dir, name.bytes(), flags, Mode::empty(), IN_MOUNT)?;
            fs::fallocate(file, fs::FallocateFlags::KEEP_SIZE, 0, 1)
        }),
        Replay::Make(path, kind) => in_parent(mount, path, |dir, name| match kind {
            Kind::Dir => fs::mkdirat(dir, name.bytes(), Mode::empty()),
            Kind::File | Kind::Link => fs::mknodat(dir, name.bytes(), FileType::RegularFile, Mode::empty(), 0),
        }),
        Replay::Remove(path, kind) => in_parent(mount, path, |dir, name| match kind {
            Kind::Dir => fs::unlinkat(dir, name.bytes(), AtFlags::REMOVEDIR),
            Kind::File | Kind::Link => fs::unlinkat(dir, name.bytes(), AtFlags::empty()),
        }),
        Replay::Rename(from, to) => in_parent(mount, to, |new_dir, new| {
            in_parent(mount, from, |dir, old| {
                fs::renameat_with(dir, old.bytes(), new_dir, new.bytes(), RenameFlags::NOREPLACE)
            })
        }),
    }
}

/// Asks for what a walk or `git status` will ask of `dir`. It counts `entries` and `dirs` down, and stops at 0.
fn list(dir: &OwnedFd, entries: &mut usize, dirs: &mut usize) -> rustix::io::Result<()> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let listing = fs::openat(dir, c".", flags, Mode::empty())?;
    // From Linux 6.16 on, one request fills a buffer of this size. An entry takes about 160 bytes there.
    let mut buffer = Vec::with_capacity(160 * (*entries).min(*dirs).clamp(25, 1600));
    let mut listing = fs::RawDir::new(listing, buffer.spare_capacity_mut());
    while *entries > 0
        && *dirs > 0
        && let Some(entry) = listing.next()
    {
        *entries -= 1;
        *dirs -= usize::from(entry?.file_type().is_dir());
    }
    // A listing makes the kernel doubt the directory's attributes, and does not tell it which names are missing.
    fs::statx(
        dir,
        c"",
        AtFlags::EMPTY_PATH | AtFlags::STATX_FORCE_SYNC,
        fs::StatxFlags::BASIC_STATS,
    )?;
    fs::statat(dir, c".gitignore", AtFlags::SYMLINK_NOFOLLOW).map(drop)
}

/// Setting both times would raise `IN_ATTRIB`, which fewer watchers take for an edit.
fn touch(dir: &OwnedFd, name: impl rustix::path::Arg) -> rustix::io::Result<()> {
    let time = |tv_nsec| Timespec { tv_sec: 0, tv_nsec };
    let times = Timestamps {
        last_access: time(fs::UTIME_OMIT),
        last_modification: time(fs::UTIME_NOW),
    };
    fs::utimensat(dir, name, &times, AtFlags::SYMLINK_NOFOLLOW)
}

fn in_parent(
    mount: &OwnedFd,
    path: &RelPath,
    call: impl FnOnce(&OwnedFd, Name<'_>) -> rustix::io::Result<()>,
) -> rustix::io::Result<()> {
    let (parent, name) = path.split_last().ok_or(Errno::INVAL)?;
    call(&open_dir(mount, &parent)?, name)
}

fn open_dir(mount: &OwnedFd, path: &RelPath) -> rustix::io::Result<OwnedFd> {
    let flags = OFlags::PATH | OFlags::DIRECTORY | OFlags::CLOEXEC;
    let step = |dir, part: RelPath| fs::openat2(dir, part.bytes(), flags, Mode::empty(), IN_MOUNT);
    path.chunks(2048).try_fold(rustix::io::dup(mount)?, step)
}
