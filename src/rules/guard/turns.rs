//! Makes renames take turns with the making of names, across every daemon on the same root or on nested ones.
//!
//! A rename asks the rules about everything beneath a directory, and then moves it. A file made there in between
//! would reach a guarded path unasked. Any number of requests may make names at once, but none during a rename.
//!
//! Each side raises a flag, and only then looks for the other's. So at least one of them sees the other.
//!
//! That takes three system calls for each directory above the root, and names are made in bursts. So the flag for adding
//! lingers for a moment. No rename can have begun while it stays up, and the next names need not look again.

use std::sync::{Arc, OnceLock, mpsc};
use std::time::Duration;

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use rustix::io::Result;

use crate::contain::door::{Root, Turn};
use crate::sys::backing::{Flag, SharedFlags};

/// How long a rename that waits for another daemon keeps new names waiting too, and how long it then lets them pass.
const INSIST: Duration = Duration::from_millis(20);
const STAND_ASIDE: Duration = Duration::from_millis(200);
/// Well below `INSIST`, so that a rename outlasts it.
const LINGER: Duration = Duration::from_millis(4);

pub struct Turns {
    shared: Arc<TurnFlags>,
    /// A daemon does not see its own flags, so its threads take turns here.
    threads: RwLock<()>,
    /// Wakes the thread that ends the lingering. `None` if it could not be started, and then nothing lingers.
    timer: OnceLock<Option<mpsc::Sender<()>>>,
}

struct TurnFlags {
    flags: SharedFlags,
    adders: Mutex<Adders>,
}

/// What keeps the flag for adding up.
#[derive(Default)]
struct Adders {
    threads: usize,
    /// The flag has stayed up since a thread found that no other daemon was renaming.
    lingers: bool,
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
        let shared = TurnFlags {
            flags: SharedFlags::new(root.dir().open_with_ancestors()?),
            adders: Mutex::default(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            threads: RwLock::new(()),
            timer: OnceLock::new(),
        })
    }

    /// `EBUSY` if another daemon's rename takes too long.
    pub fn to_add(&self) -> Result<AddingTurn<'_>> {
        let flags = &self.shared.flags;
        let is_clear = || !flags.is_raised_by_other(Flag::Renaming);
        let mut is_first_try = true;
        flags.wait_for(Flag::Renaming, || {
            // A rename waits for this daemon's flag to go. So after stepping back, raise it only once the way is clear.
            let may_try = std::mem::take(&mut is_first_try) || is_clear();
            let (turn, was_lingering) = may_try.then(|| self.join_adders())?;
            if was_lingering {
                return Some(turn);
            }
            is_clear().then(|| self.linger(turn))
        })
    }

    /// The caller holds the serial lock, so no other daemon is renaming. `EBUSY` if one is stuck while adding.
    pub fn to_rename(&self) -> Result<RenamingTurn<'_>> {
        let flags = &self.shared.flags;
        flags.wait_for(Flag::Adding, || {
            let turn = RenamingTurn {
                turns: self,
                _threads: self.threads.write(),
            };
            flags.raise(Flag::Renaming);
            if flags.goes_down(Flag::Adding, INSIST) {
                return Some(turn);
            }
            // That daemon may be stopped. New names have no need to wait for it, so this rename must not make them.
            drop(turn);
            flags.goes_down(Flag::Adding, STAND_ASIDE);
            None
        })
    }

    /// Also says whether the flag was lingering.
    fn join_adders(&self) -> (AddingTurn<'_>, bool) {
        let turn = AddingTurn {
            turns: self,
            _threads: self.threads.read(),
        };
        let mut adders = self.shared.adders.lock();
        if adders.are_none() {
            self.shared.flags.raise(Flag::Adding);
        }
        adders.threads += 1;
        (turn, adders.lingers)
    }

    /// Keeps the flag up beyond `turn`, which has found the way clear.
    fn linger<'a>(&self, turn: AddingTurn<'a>) -> AddingTurn<'a> {
        let timer = self.timer.get_or_init(|| self.start_timer());
        let mut adders = self.shared.adders.lock();
        if !adders.lingers {
            adders.lingers = timer.as_ref().is_some_and(|timer| timer.send(()).is_ok());
        }
        turn
    }

    fn start_timer(&self) -> Option<mpsc::Sender<()>> {
        let shared = Arc::clone(&self.shared);
        let (timer, wakeups) = mpsc::channel();
        let thread = std::thread::Builder::new().name("turns".into()).spawn(move || {
            for () in wakeups {
                std::thread::sleep(LINGER);
                shared.let_go(|adders| adders.lingers = false);
            }
        });
        thread.is_ok().then_some(timer)
    }
}

impl TurnFlags {
    /// Lowers the flag for adding if nothing keeps it up after `change`.
    fn let_go(&self, change: impl FnOnce(&mut Adders)) {
        let mut adders = self.adders.lock();
        change(&mut adders);
        if adders.are_none() {
            self.flags.lower(Flag::Adding);
        }
    }
}

impl Adders {
    fn are_none(&self) -> bool {
        self.threads == 0 && !self.lingers
    }
}

impl Turn for AddingTurn<'_> {}
impl Turn for RenamingTurn<'_> {}

impl Drop for AddingTurn<'_> {
    fn drop(&mut self) {
        self.turns.shared.let_go(|adders| adders.threads -= 1);
    }
}

impl Drop for RenamingTurn<'_> {
    fn drop(&mut self) {
        self.turns.shared.flags.lower(Flag::Renaming);
    }
}
