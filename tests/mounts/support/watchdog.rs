//! Turns a hang into a failure.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};
use rustix::process::{Pid, Signal, kill_process_group};

use super::{namespace, slowdown};

/// It only has to end a hang, so it leaves room for a machine that is several times slower than usual.
const DEFAULT_LIMIT: Duration = Duration::from_secs(300);
/// How long a test may take to unwind once its processes and mounts are gone.
const GRACE: Duration = Duration::from_secs(60);

struct State {
    deadline: Instant,
    /// Leaders of the process groups that the test started. None is reaped yet, so no id can have been reused.
    leaders: Vec<Pid>,
    fired: bool,
    stopped: bool,
}

/// At its deadline, kills the processes that a test started and detaches its mounts.
pub struct Watchdog {
    shared: Arc<(Mutex<State>, Condvar)>,
    thread: Option<JoinHandle<()>>,
}

impl Watchdog {
    pub fn start(scratch: PathBuf) -> Self {
        let deadline = Instant::now() + DEFAULT_LIMIT * slowdown();
        let state = State {
            deadline,
            leaders: Vec::new(),
            fired: false,
            stopped: false,
        };
        let shared = Arc::new((Mutex::new(state), Condvar::new()));
        let test = thread::current().name().unwrap_or("a test").to_owned();
        let thread = thread::spawn({
            let shared = Arc::clone(&shared);
            move || guard(shared.0.lock(), &shared.1, &scratch, &test)
        });
        Self {
            shared,
            thread: Some(thread),
        }
    }

    pub fn allow(&self, time: Duration) {
        self.shared.0.lock().deadline = Instant::now() + time * slowdown();
        self.shared.1.notify_one();
    }

    pub fn watch(&self, leader: Pid) {
        self.shared.0.lock().leaders.push(leader);
    }

    pub fn forget(&self, leader: Pid) {
        self.shared.0.lock().leaders.retain(|&watched| watched != leader);
    }

    pub fn fired(&self) -> bool {
        self.shared.0.lock().fired
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.shared.0.lock().stopped = true;
        self.shared.1.notify_one();
        if let Some(thread) = self.thread.take() {
            let _ = thread.join();
        }
    }
}

fn guard(mut state: MutexGuard<State>, changed: &Condvar, scratch: &Path, test: &str) {
    while !state.stopped {
        let deadline = state.deadline;
        if Instant::now() < deadline {
            changed.wait_until(&mut state, deadline);
            continue;
        }
        if state.fired {
            let _ = writeln!(std::io::stderr(), "\n{test} still hangs without its mounts; giving up");
            std::process::exit(101);
        }
        eprintln!("the watchdog is ending {test}");
        state.fired = true;
        state.deadline = Instant::now() + GRACE;
        for &leader in &state.leaders {
            let _ = kill_process_group(leader, Signal::KILL);
        }
        namespace::detach_beneath(scratch);
    }
}
