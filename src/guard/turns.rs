//! Makes renames take turns with the making of names, across every daemon on the same root or on nested ones.
//!
//! A rename asks the rules about everything beneath a directory, and then moves it. A file made there in between
//! would reach a guarded path unasked. Any number of requests may make names at once, but none during a rename.
//!
//! Each side raises a flag, and only then looks for the other's. So at least one of them sees the other. A flag is a
//! read lock on one byte of a directory. It is not a `flock`, which programs on the host do take on directories, and
//! which would then hold up every new file.

use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use rustix::io::{Errno, Result};

use crate::access::{Root, Turn};
use crate::backing::{Lock, LockMode};

/// How long a daemon that is stopped or stuck may hold up the others.
const PATIENCE: Duration = Duration::from_secs(20);
const FIRST_PAUSE: Duration = Duration::from_micros(50);

/// The byte that stands for a daemon's work on its root. The next stands for such work on a root further down.
#[derive(Clone, Copy)]
enum Flag {
    Adding = 0,
    Renaming = 2,
}

pub struct Turns {
    /// The directories above the root, and last the root.
    dirs: Vec<OwnedFd>,
    /// A daemon does not see its own flags, so its threads take turns here.
    threads: RwLock<()>,
    /// How many threads share the flag for adding.
    adders: Mutex<usize>,
}

/// No rename runs while this lives.
pub struct AddingTurn<'a> {
    turns: &'a Turns,
    _threads: RwLockReadGuard<'a, ()>,
}

/// No name is made while this lives.
pub struct RenamingTurn<'a> {
    turns: &'a Turns,
    _threads: RwLockWriteGuard<'a, ()>,
}

impl Turns {
    pub fn new(root: &Root) -> Result<Self> {
        Ok(Self {
            dirs: root.dir().open_with_ancestors()?,
            threads: RwLock::new(()),
            adders: Mutex::new(0),
        })
    }

    /// `EBUSY` if another daemon's rename takes too long.
    pub fn to_add(&self) -> Result<AddingTurn<'_>> {
        let deadline = Instant::now() + PATIENCE;
        loop {
            let turn = self.join_adders();
            if !self.is_raised(Flag::Renaming) {
                return Ok(turn);
            }
            // The rename is waiting for this flag to go, so step back.
            drop(turn);
            self.wait_until_lowered(Flag::Renaming, deadline)?;
        }
    }

    /// The caller holds the serial lock, so no other daemon is renaming. `EBUSY` if one is stuck while adding.
    pub fn to_rename(&self) -> Result<RenamingTurn<'_>> {
        let turn = RenamingTurn {
            turns: self,
            _threads: self.threads.write(),
        };
        self.set(Flag::Renaming, LockMode::Read);
        self.wait_until_lowered(Flag::Adding, Instant::now() + PATIENCE)?;
        Ok(turn)
    }

    fn join_adders(&self) -> AddingTurn<'_> {
        let threads = self.threads.read();
        let mut adders = self.adders.lock();
        if *adders == 0 {
            self.set(Flag::Adding, LockMode::Read);
        }
        *adders += 1;
        AddingTurn {
            turns: self,
            _threads: threads,
        }
    }

    fn wait_until_lowered(&self, flag: Flag, deadline: Instant) -> Result<()> {
        let mut pause = FIRST_PAUSE;
        while self.is_raised(flag) {
            if Instant::now() > deadline {
                return Err(Errno::BUSY);
            }
            std::thread::sleep(pause);
            pause = (pause * 2).min(Duration::from_millis(1));
        }
        Ok(())
    }

    /// Where directories cannot be locked, as on NFS, only this daemon's own requests take turns.
    fn set(&self, flag: Flag, mode: LockMode) {
        for (dir, is_above) in self.each_dir() {
            let byte = flag as u64 + u64::from(is_above);
            let _ = Lock {
                mode,
                range: byte..byte + 1,
                pid: 0,
            }
            .set_on(dir);
        }
    }

    /// Whether a daemon on this root, above it or below it has raised `flag`. One on a root beside it does not count.
    fn is_raised(&self, flag: Flag) -> bool {
        self.each_dir().any(|(dir, is_above)| {
            let range = flag as u64..flag as u64 + if is_above { 1 } else { 2 };
            let probe = Lock {
                mode: LockMode::Write,
                range,
                pid: 0,
            };
            // A lock on the whole directory is some other program's.
            matches!(probe.test_on(dir), Ok(Some(lock)) if lock.range.end <= 4)
        })
    }

    /// Each directory, and whether it is above the root.
    fn each_dir(&self) -> impl Iterator<Item = (&OwnedFd, bool)> {
        self.dirs
            .iter()
            .enumerate()
            .map(|(index, dir)| (dir, index + 1 < self.dirs.len()))
    }
}

impl Turn for AddingTurn<'_> {}
impl Turn for RenamingTurn<'_> {}

impl Drop for AddingTurn<'_> {
    fn drop(&mut self) {
        let mut adders = self.turns.adders.lock();
        *adders -= 1;
        if *adders == 0 {
            self.turns.set(Flag::Adding, LockMode::Unlock);
        }
    }
}

impl Drop for RenamingTurn<'_> {
    fn drop(&mut self) {
        self.turns.set(Flag::Renaming, LockMode::Unlock);
    }
}
