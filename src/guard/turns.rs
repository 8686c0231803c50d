//! Makes renames take turns with the making of names, across every daemon on the same root or on nested ones.
//!
//! A rename asks the rules about everything beneath a directory, and then moves it. A file made there in between
//! would reach a guarded path unasked. Any number of requests may make names at once, but none during a rename.
//!
//! Each side raises a flag, and only then looks for the other's. So at least one of them sees the other.

use std::time::Duration;

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use rustix::io::Result;

use crate::access::{Root, Turn};
use crate::backing::{Flag, SharedFlags};

/// How long a rename that waits for another daemon keeps new names waiting too, and how long it then lets them pass.
const INSIST: Duration = Duration::from_millis(20);
const STAND_ASIDE: Duration = Duration::from_millis(200);

pub struct Turns {
    flags: SharedFlags,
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
            flags: SharedFlags::new(root.dir().open_with_ancestors()?),
            threads: RwLock::new(()),
            adders: Mutex::new(0),
        })
    }

    /// `EBUSY` if another daemon's rename takes too long.
    pub fn to_add(&self) -> Result<AddingTurn<'_>> {
        let is_clear = || !self.flags.is_raised_by_other(Flag::Renaming);
        let mut is_first_try = true;
        self.flags.wait_for(Flag::Renaming, || {
            // A rename waits for this daemon's flag to go. So after stepping back, raise it only once the way is clear.
            let may_try = std::mem::take(&mut is_first_try) || is_clear();
            may_try.then(|| self.join_adders()).filter(|_| is_clear())
        })
    }

    /// The caller holds the serial lock, so no other daemon is renaming. `EBUSY` if one is stuck while adding.
    pub fn to_rename(&self) -> Result<RenamingTurn<'_>> {
        self.flags.wait_for(Flag::Adding, || {
            let turn = RenamingTurn {
                turns: self,
                _threads: self.threads.write(),
            };
            self.flags.raise(Flag::Renaming);
            if self.flags.goes_down(Flag::Adding, INSIST) {
                return Some(turn);
            }
            // That daemon may be stopped. New names have no need to wait for it, so this rename must not make them.
            drop(turn);
            self.flags.goes_down(Flag::Adding, STAND_ASIDE);
            None
        })
    }

    fn join_adders(&self) -> AddingTurn<'_> {
        let threads = self.threads.read();
        let mut adders = self.adders.lock();
        if *adders == 0 {
            self.flags.raise(Flag::Adding);
        }
        *adders += 1;
        AddingTurn {
            turns: self,
            _threads: threads,
        }
    }
}

impl Turn for AddingTurn<'_> {}
impl Turn for RenamingTurn<'_> {}

impl Drop for AddingTurn<'_> {
    fn drop(&mut self) {
        let mut adders = self.turns.adders.lock();
        *adders -= 1;
        if *adders == 0 {
            self.turns.flags.lower(Flag::Adding);
        }
    }
}

impl Drop for RenamingTurn<'_> {
    fn drop(&mut self) {
        self.turns.flags.lower(Flag::Renaming);
    }
}
