//! Decides which threads wait on the FUSE device.
//!
//! A round trip is cheapest when one thread answers, polls briefly and takes the next request without ever
//! sleeping. So the other threads stay parked here, and a dispatcher wakes them only when requests queue up.
//! What no caller waits for is put off until that thread would otherwise poll.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::os::fd::OwnedFd;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::{Condvar, Mutex};
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};

/// How long a thread polls for the next request before it sleeps.
const SPIN: Duration = Duration::from_micros(100);
/// How long deferred work waits for the request that may go before it.
const PATIENCE: Duration = Duration::from_micros(8);
/// How often the dispatcher looks at a mount that is in use.
const TICK: Duration = Duration::from_millis(2);

/// The most requests after which a thread does not poll, once polling has kept failing.
const MAX_PAUSE: u32 = 256;

thread_local! {
    static SPINNER: Cell<Spinner> = const { Cell::new(Spinner { pause: 0, skips: 0 }) };
}

/// Has a thread poll for the next request only while that pays, and back off when it does not: when callers are slow,
/// or are waiting for this very processor.
#[derive(Clone, Copy)]
struct Spinner {
    /// Four times the number of polls that the next failure skips. It doubles on a failure, and shrinks on a success.
    pause: u32,
    /// How many polls are still to be skipped.
    skips: u32,
}

impl Spinner {
    fn spin(mut self, arrived: impl Fn() -> bool) -> Self {
        if self.skips > 0 {
            self.skips -= 1;
            return self;
        }
        let start = Instant::now();
        while !arrived() {
            if start.elapsed() > SPIN {
                self.skips = self.pause / 4;
                self.pause = (2 * self.pause + 1).min(4 * MAX_PAUSE);
                return self;
            }
        }
        self.pause -= self.pause.div_ceil(4);
        self
    }
}

/// The rest of a request that no caller waits for.
type DeferredWork = Box<dyn FnOnce() + Send>;

pub struct WorkerPool {
    device: OwnedFd,
    /// Wakes the dispatcher.
    eventfd: OwnedFd,
    state: Mutex<PoolState>,
    unparked: Condvar,
}

#[derive(Default)]
struct PoolState {
    /// The threads that poll or read the device.
    readers: usize,
    parked: usize,
    /// How many parked threads have been told to go on.
    wakeups: usize,
    /// Whether a request has arrived since the dispatcher last looked.
    used: bool,
    /// Whether the mount is idle, so that the dispatcher sleeps until `eventfd` is written to.
    is_idle: bool,
    deferred: Option<DeferredWork>,
    requests: HashMap<&'static str, u64>,
}

impl WorkerPool {
    pub fn new(device: OwnedFd, threads: usize) -> std::io::Result<Self> {
        let state = Mutex::new(PoolState {
            readers: threads,
            ..PoolState::default()
        });
        Ok(Self {
            device,
            eventfd: eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK)?,
            state,
            unparked: Condvar::new(),
        })
    }

    /// The calling thread has taken a request.
    pub fn enter(&self, operation: &'static str) {
        let mut state = self.state.lock();
        state.readers -= 1;
        *state.requests.entry(operation).or_default() += 1;
        self.wake_dispatcher(&mut state);
    }

    fn wake_dispatcher(&self, state: &mut PoolState) {
        state.used = true;
        if std::mem::take(&mut state.is_idle) {
            let _ = rustix::io::write(&self.eventfd, &1u64.to_ne_bytes());
        }
    }

    /// The calling thread has answered. Returns when it should read the device again.
    pub fn leave(&self) {
        let mut state = self.state.lock();
        // Another thread already waits for the next request, so this one parks. `hand_over` counts it as a reader
        // again.
        if state.readers > 0 {
            state.parked += 1;
            self.unparked.wait_while(&mut state, |state| state.wakeups == 0);
            state.wakeups -= 1;
            return;
        }
        state.readers += 1;
        drop(state);
        SPINNER.set(SPINNER.get().spin(|| self.has_request()));
    }

    /// Like [`Self::leave`], and does `deferred`: after the next request if that comes at once, and otherwise now.
    pub fn leave_with(&self, deferred: DeferredWork) {
        let start = Instant::now();
        while SPINNER.get().skips == 0 && start.elapsed() < PATIENCE {
            if self.has_request() {
                let mut state = self.state.lock();
                if state.readers > 0 || state.deferred.is_some() {
                    break;
                }
                state.readers = 1;
                state.deferred = Some(deferred);
                // The dispatcher does the deferred work if the request never reaches the filesystem.
                return self.wake_dispatcher(&mut state);
            }
        }
        deferred();
        self.leave();
    }

    /// Does the work that was put off, if there is any.
    pub fn run_deferred(&self) {
        let deferred = self.state.lock().deferred.take();
        if let Some(deferred) = deferred {
            deferred();
        }
    }

    /// The calling thread goes straight back to the device.
    pub fn leave_awake(&self) {
        self.state.lock().readers += 1;
    }

    /// The calling thread is about to be slow, so another one should take over the device.
    pub fn hand_over(&self) {
        let mut state = self.state.lock();
        if state.readers == 0 && state.parked > 0 {
            state.parked -= 1;
            state.wakeups += 1;
            state.readers += 1;
            self.unparked.notify_one();
        }
    }

    /// Adds a thread whenever requests wait while all that are awake are busy, until the mount is gone.
    pub fn dispatch(&self) {
        loop {
            let mut state = self.state.lock();
            state.is_idle = !std::mem::take(&mut state.used) && state.readers > 0;
            let is_idle = state.is_idle;
            drop(state);
            if is_idle {
                self.run_deferred();
                // An idle mount costs no timer. The device reports its end whatever is asked of it.
                let woken = PollFd::new(&self.eventfd, PollFlags::IN);
                let _ = poll(&mut [woken, PollFd::new(&self.device, PollFlags::empty())], None);
                let _ = rustix::io::read(&self.eventfd, &mut [0; 8]);
            }
            let events = self.pending();
            if events.contains(PollFlags::ERR) {
                return;
            }
            if !events.is_empty() {
                self.hand_over();
            }
            std::thread::sleep(TICK);
        }
    }

    /// How many requests of each kind have arrived.
    pub fn requests(&self) -> BTreeMap<String, u64> {
        let requests = &self.state.lock().requests;
        BTreeMap::from_iter(requests.iter().map(|(&operation, &count)| (operation.into(), count)))
    }

    /// Whether a request waits to be read, or the mount is gone.
    pub fn has_request(&self) -> bool {
        !self.pending().is_empty()
    }

    fn pending(&self) -> PollFlags {
        let mut device = [PollFd::new(&self.device, PollFlags::IN)];
        poll(&mut device, Some(&Timespec::default())).map_or(PollFlags::empty(), |_| device[0].revents())
    }
}
