//! Makes new objects with the caller's owner and umask, so that none is ever created and then corrected.

use nix::unistd::{Gid, Uid, setfsgid, setfsuid};
use parking_lot::RwLock;
use rustix::fs::Mode;

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Owner {
    pub uid: u32,
    pub gid: u32,
}

#[derive(Clone, Copy, Debug)]
pub struct Caller {
    /// The id of the calling thread, or 0 if the daemon cannot see it.
    pub pid: u32,
    pub owner: Owner,
    /// It only acts out the host's edits, so that they raise events, and must change nothing.
    pub is_replayer: bool,
}

impl Caller {
    /// For the daemon's own work, which makes nothing.
    pub const DAEMON: Self = Self {
        pid: 0,
        owner: Owner {
            uid: u32::MAX,
            gid: u32::MAX,
        },
        is_replayer: false,
    };
}

/// The permission bits that a caller asks for, and its umask.
#[derive(Clone, Copy)]
pub struct NewMode {
    pub bits: u32,
    pub umask: u32,
}

impl NewMode {
    /// For a link, which has no mode of its own. This is the commonest umask, so it seldom needs setting.
    pub const NONE: Self = Self { bits: 0, umask: 0o022 };

    pub fn new(mode: u32, umask: u32) -> Self {
        Self {
            bits: mode & 0o7777,
            umask,
        }
    }
}

/// Sets the umask and the filesystem ids under which an object is made.
pub struct Creator {
    /// The daemon's own ids, if it may take on others.
    own: Option<Owner>,
    /// The process's umask. The kernel applies it, or ignores it under a default ACL, as on a local disk.
    umask: RwLock<u32>,
}

impl Creator {
    pub fn new(as_caller: bool) -> Self {
        let own = as_caller.then(|| Owner {
            uid: Uid::effective().as_raw(),
            gid: Gid::effective().as_raw(),
        });
        Self {
            own,
            umask: RwLock::new(u32::MAX),
        }
    }

    /// Runs `make` with `umask` in force and, if this daemon creates as its callers, as `owner`.
    pub fn run<T>(&self, owner: Owner, umask: u32, make: impl FnOnce() -> T) -> T {
        // All threads share one umask. The lock is held until `make` is done, so only callers with the same umask run
        // together.
        let mut current = self.umask.read();
        if *current != umask {
            drop(current);
            let mut changed = self.umask.write();
            rustix::process::umask(Mode::from_raw_mode(umask));
            *changed = umask;
            current = parking_lot::RwLockWriteGuard::downgrade(changed);
        }
        let _restore = self.own.filter(|own| *own != owner).map(|own| {
            assume(owner);
            Restore(own)
        });
        let made = make();
        drop(current);
        made
    }
}

/// Gives the thread the daemon's own ids back when it is dropped.
struct Restore(Owner);

impl Drop for Restore {
    fn drop(&mut self) {
        assume(self.0);
    }
}

/// Takes on the filesystem ids of `owner`, in the calling thread only.
fn assume(owner: Owner) {
    setfsgid(Gid::from_raw(owner.gid));
    setfsuid(Uid::from_raw(owner.uid));
}

/// The process that thread `pid` belongs to, and the name it gives itself. Anyone can choose any name.
pub fn command_of(pid: u32) -> Option<(u32, Vec<u8>)> {
    let status = std::fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let process = status.lines().find_map(|line| line.strip_prefix("Tgid:"))?;
    let process = process.trim().parse().ok()?;
    let mut command = std::fs::read(format!("/proc/{process}/comm")).ok()?;
    command.pop();
    Some((process, command))
}
