//! What every request has in common: the gate, the journal, and the forms of reply.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use fuser::{Errno, FileHandle, ReplyAttr, ReplyCreate, ReplyEmpty, ReplyEntry, ReplyWrite, Request};

use super::convert::{self, GENERATION};
use super::gate::{Chore, Gate};
use super::init::Wishes;
use crate::error::{Error, Result};
use crate::mirror::{Attrs, Caller, Entry, Features, Mirror, Opened};

pub(super) struct Adapter {
    pub mirror: Arc<Mirror>,
    pub gate: Arc<Gate>,
    pub wishes: Wishes,
    pub features: Arc<OnceLock<Features>>,
}

/// One request that is being served.
#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub mirror: &'a Mirror,
    pub caller: Caller,
    pub operation: &'static str,
}

impl Adapter {
    pub fn serve(&self, operation: &'static str, request: &Request, serve: impl FnOnce(Call<'_>)) {
        self.run(operation, request, serve);
        // The thread still counts as busy, so another takes over if this has to wait for the disk.
        guarded("preview", || self.mirror.preview_until(|| self.gate.has_request()));
        self.gate.leave();
    }

    /// The same for a request that may be answered later. fuser delivers an early interrupt of it only once this
    /// returns, so the thread must not park.
    pub fn serve_interruptibly(&self, operation: &'static str, request: &Request, serve: impl FnOnce(Call<'_>)) {
        self.run(operation, request, serve);
        self.gate.leave_awake();
    }

    /// Serves a request that no caller waits for, and whose end can come after the next one.
    pub fn serve_lazily(&self, operation: &'static str, request: &Request, serve: impl FnOnce(Call<'_>) -> Chore) {
        match self.run(operation, request, serve) {
            Some(chore) => self.gate.leave_with(chore),
            None => self.gate.leave(),
        }
    }

    /// If `serve` panics, its reply is dropped, which answers `EIO`.
    fn run<T>(&self, operation: &'static str, request: &Request, serve: impl FnOnce(Call<'_>) -> T) -> Option<T> {
        self.gate.enter(operation);
        let call = Call {
            mirror: &self.mirror,
            caller: convert::caller(request),
            operation,
        };
        let served = guarded(operation, || serve(call));
        self.gate.do_chore();
        served
    }

    /// Serves a request that usually waits for the disk.
    pub fn serve_slowly(&self, operation: &'static str, request: &Request, serve: impl FnOnce(Call<'_>)) {
        self.serve(operation, request, |call| {
            self.gate.hand_over();
            self.gate.do_chore();
            serve(call);
        });
    }
}

fn guarded<T>(operation: &str, work: impl FnOnce() -> T) -> Option<T> {
    let done = catch_unwind(AssertUnwindSafe(work));
    done.inspect_err(|_| tracing::error!("a {operation} request failed on an internal error; please report this"))
        .ok()
}

impl Call<'_> {
    /// Records a refusal, and gives the errno for any error.
    pub fn errno(self, error: Error) -> Errno {
        if let Error::Refused(refusal) = &error {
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
