//! What every request has in common: the pool of workers, its caller, and the record of refusals.

use std::sync::{Arc, OnceLock};

use fuser::{Errno, ReplyEmpty, Request};

use super::init::Offer;
use super::replies::{self, Reply};
use super::workers::WorkerPool;
use crate::fs::locks::{Answer, LockRequest};
use crate::fs::{Features, Mirror};
use crate::refusals::{Error, Result};
use crate::sys::backing::{Caller, Owner};

/// The filesystem as fuser sees it. Its methods for the requests are in `requests.rs`.
pub(super) struct Adapter {
    pub mirror: Arc<Mirror>,
    pub workers: Arc<WorkerPool>,
    pub offer: Offer,
    pub agreed: Arc<OnceLock<Features>>,
}

/// One request that is being served.
#[derive(Clone, Copy)]
pub(super) struct Call {
    pub caller: Caller,
    operation: &'static str,
}

impl Adapter {
    /// Serves the usual request: does its `work`, and has `send` put the result into `reply`.
    pub fn answer<R: Reply, T>(
        &self,
        operation: &'static str,
        request: &Request,
        reply: R,
        send: impl FnOnce(R, T),
        work: impl FnOnce(&Mirror, Caller) -> Result<T>,
    ) {
        self.serve(operation, request, |mirror, call| {
            call.reply(mirror, reply, send, work(mirror, call.caller));
        });
    }

    /// Serves a request, and then uses the time until the next one to read directories ahead. It may park the thread.
    pub fn serve(&self, operation: &'static str, request: &Request, serve: impl FnOnce(&Mirror, Call)) {
        self.run(operation, request, |call| serve(&self.mirror, call));
        // The thread still counts as busy, so another takes over if this has to wait for the disk.
        self.mirror.readahead.work_until(|| self.workers.has_request());
        self.workers.leave();
    }

    /// Serves a request for a lock, which may be answered later. fuser delivers an early interrupt of it only once this
    /// returns, so the thread must not park.
    pub fn serve_lock(
        &self,
        operation: &'static str,
        request: &Request,
        reply: ReplyEmpty,
        lock: impl FnOnce(Caller) -> Result<LockRequest>,
    ) {
        self.run(operation, request, |call| {
            let answer = self.answer_later(call, reply);
            match lock(call.caller) {
                Ok(lock) => self.mirror.locks.set(lock, answer),
                Err(error) => answer(Err(error)),
            }
        });
        self.workers.leave_awake();
    }

    /// Call this before work that usually waits for the disk. It wakes another thread to take the requests meanwhile.
    pub fn expect_to_wait(&self) {
        self.workers.hand_over();
        self.workers.run_deferred();
    }

    /// Makes of `reply` something that another thread can call, once the request itself has returned.
    pub fn answer_later(&self, call: Call, reply: ReplyEmpty) -> impl Answer + use<> {
        let mirror = Arc::clone(&self.mirror);
        move |outcome| call.reply(&mirror, reply, replies::ok, outcome)
    }

    /// Takes a request up. The thread must then leave the pool, in one of its ways.
    pub fn run<T>(&self, operation: &'static str, request: &Request, serve: impl FnOnce(Call) -> T) -> T {
        self.workers.enter(operation);
        let caller = Caller {
            pid: request.pid(),
            owner: Owner {
                uid: request.uid().unwrap_or(u32::MAX),
                gid: request.gid().unwrap_or(u32::MAX),
            },
            is_replayer: self.mirror.events.is_replayer(request.pid()),
        };
        self.mirror.warmer.note_request(caller);
        let served = serve(Call { caller, operation });
        self.workers.run_deferred();
        served
    }
}

impl Call {
    /// Has `send` put `result` into `reply`, or else sends the error. A refusal is recorded first.
    pub fn reply<R: Reply, T>(self, mirror: &Mirror, reply: R, send: impl FnOnce(R, T), result: Result<T>) {
        let error = match result {
            Ok(value) => return send(reply, value),
            Err(error) => error,
        };
        // The replayer only looks at what no caller has asked for yet, so its refusals would be false alarms.
        if let Error::Refused(refusal) = &error
            && !self.caller.is_replayer
        {
            mirror
                .mount
                .refusal_log
                .refused(self.operation, self.caller.pid, refusal);
        }
        reply.fail(Errno::from_i32(error.errno().raw_os_error()));
    }
}
