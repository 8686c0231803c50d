//! What every request has in common: the worker pool, the journal, and the forms of reply.

use std::sync::{Arc, OnceLock};

use fuser::{Errno, FileHandle, ReplyAttr, ReplyCreate, ReplyEmpty, ReplyEntry, ReplyWrite, Request};

use super::convert::{self, GENERATION};
use super::init::{Agreed, Offer};
use super::workers::{DeferredWork, WorkerPool};
use crate::fs::{Attrs, Entry, Mirror, Opened};
use crate::refusals::{Error, Result};
use crate::sys::backing::Caller;

/// The filesystem as fuser sees it. Its methods for the requests are in `requests.rs`.
pub(super) struct Adapter {
    pub mirror: Arc<Mirror>,
    pub workers: Arc<WorkerPool>,
    pub offer: Offer,
    pub agreed: Arc<OnceLock<Agreed>>,
}

/// One request that is being served.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub mirror: &'a Mirror,
    pub caller: Caller,
    pub operation: &'static str,
}

impl Adapter {
    /// Serves a request, and then uses the time until the next one to read directories ahead. It may park the thread.
    pub fn serve(&self, operation: &'static str, request: &Request, serve: impl FnOnce(Call<'_>)) {
        self.run(operation, request, serve);
        // The thread still counts as busy, so another takes over if this has to wait for the disk.
        self.mirror.read_ahead_until(|| self.workers.has_request());
        self.workers.leave();
    }

    /// The same for a request that may be answered later. fuser delivers an early interrupt of it only once this
    /// returns, so the thread must not park.
    pub fn serve_interruptibly(&self, operation: &'static str, request: &Request, serve: impl FnOnce(Call<'_>)) {
        self.run(operation, request, serve);
        self.workers.leave_awake();
    }

    /// Serves a request that no caller waits for. `serve` returns the rest of the work, which may be put off until the
    /// next request has been answered.
    pub fn serve_lazily(
        &self,
        operation: &'static str,
        request: &Request,
        serve: impl FnOnce(Call<'_>) -> DeferredWork,
    ) {
        self.workers.leave_with(self.run(operation, request, serve));
    }

    fn run<T>(&self, operation: &'static str, request: &Request, serve: impl FnOnce(Call<'_>) -> T) -> T {
        self.workers.enter(operation);
        let call = Call {
            mirror: &self.mirror,
            caller: convert::caller(request, &self.mirror),
            operation,
        };
        self.mirror.note_request(call.caller);
        let served = serve(call);
        self.workers.run_deferred();
        served
    }

    /// Serves a request that usually waits for the disk, after waking another thread to take the requests meanwhile.
    pub fn serve_slowly(&self, operation: &'static str, request: &Request, serve: impl FnOnce(Call<'_>)) {
        self.serve(operation, request, |call| {
            self.workers.hand_over();
            self.workers.run_deferred();
            serve(call);
        });
    }
}

impl Call<'_> {
    /// Records a refusal, and gives the errno for any error.
    pub fn errno(self, error: Error) -> Errno {
        // The replayer only looks at what no caller has asked for yet.
        if let Error::Refused(refusal) = &error
            && !self.caller.is_replayer
        {
            self.mirror.journal().refused(self.operation, self.caller.pid, refusal);
        }
        Errno::from_i32(error.errno().raw_os_error())
    }

    pub fn empty(self, reply: ReplyEmpty, result: Result<()>) {
        match result {
            Ok(()) => reply.ok(),
            Err(error) => reply.error(self.errno(error)),
        }
    }

    pub fn entry(self, reply: ReplyEntry, result: Result<Entry>) {
        match result {
            Ok(Entry { attrs, ttl }) => reply.entry_with_ttls(&attrs.ttl, &ttl, &convert::attr(&attrs), GENERATION),
            Err(error) => reply.error(self.errno(error)),
        }
    }

    pub fn attrs(self, reply: ReplyAttr, result: Result<Attrs>) {
        match result {
            Ok(attrs) => reply.attr(&attrs.ttl, &convert::attr(&attrs)),
            Err(error) => reply.error(self.errno(error)),
        }
    }

    pub fn written(self, reply: ReplyWrite, result: Result<usize>) {
        match result {
            Ok(count) => reply.written(count as u32),
            Err(error) => reply.error(self.errno(error)),
        }
    }

    pub fn created(self, reply: ReplyCreate, result: Result<(Entry, Opened)>) {
        let (entry, opened) = match result {
            Ok(created) => created,
            Err(error) => return reply.error(self.errno(error)),
        };
        let (attr, handle, flags) = (
            convert::attr(&entry.attrs),
            FileHandle(opened.handle.0),
            convert::open_flags(&opened),
        );
        match convert::backing_id(&opened) {
            Some(id) => reply.created_passthrough(&entry.ttl, &attr, GENERATION, handle, flags, id),
            None => reply.created(&entry.ttl, &attr, GENERATION, handle, flags),
        }
    }
}
