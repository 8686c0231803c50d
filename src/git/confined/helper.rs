//! The process that starts git for a daemon, which may start no program once it is confined.
//!
//! It is forked before that, and keeps none of the daemon's descriptors: holding a file would pass for using it. It knows
//! two kinds of [`Job`], so a daemon that has been taken over cannot choose what git is to do, or where.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::OnceLock;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::GitFault;
use crate::git::objects::files::IndexPack;
use crate::git::reftable::Question;
use crate::sys::Channel;
use crate::sys::child::{self, CANNOT_START, Child};
use crate::sys::failure::Outcome;

static HELPER: OnceLock<Mutex<Channel>> = OnceLock::new();

/// Something for which git must be started.
pub trait Job: Serialize + DeserializeOwned {
    const KIND: JobKind;
    type Answer: Serialize + DeserializeOwned;
    type Error: Serialize + DeserializeOwned + From<GitFault>;
    /// Does it in this process. It may be about an open `file`.
    fn run(&self, file: Option<BorrowedFd<'_>>) -> Result<Self::Answer, Self::Error>;
}

#[derive(Serialize, Deserialize)]
pub enum JobKind {
    Reftable,
    Pack,
}

/// From now on the helper does this process's jobs, until this process ends. It must have one thread.
pub fn start_helper() -> Outcome {
    let (_, channel) = Child::start_with_only(CANNOT_START, &[], serve)?;
    HELPER.get_or_init(|| Mutex::new(channel));
    Ok(())
}

pub fn have_done<J: Job>(job: &J, file: Option<BorrowedFd<'_>>) -> Result<J::Answer, J::Error> {
    let Some(helper) = HELPER.get() else {
        return job.run(file);
    };
    let ask = || {
        // Each job has a channel of its own, so that a slow one holds up no other.
        let (ours, theirs) = Channel::pair().map_err(|_| io::ErrorKind::Other)?;
        helper.lock().send_with(&J::KIND, &[theirs.as_fd()])?;
        drop(theirs);
        ours.send_with(job, file.as_slice())?;
        ours.receive()
    };
    ask().map_err(GitFault::from)?
}

fn serve(daemon: &Channel) -> io::Result<()> {
    let _ = rustix::thread::set_name(c"rootbound-git");
    child::leave_session()?;
    // The scope waits for the jobs that are under way, so that their directories are removed.
    std::thread::scope(|scope| {
        loop {
            let (kind, mut attached) = daemon.receive_with()?;
            let asker = Channel::from(attached.pop().ok_or(io::ErrorKind::InvalidData)?);
            let work = move || match kind {
                JobKind::Reftable => answer::<Question>(&asker),
                JobKind::Pack => answer::<IndexPack>(&asker),
            };
            // Without a thread the channel closes, and the asker gets an error.
            let _ = std::thread::Builder::new().spawn_scoped(scope, work);
        }
    })
}

fn answer<J: Job>(asker: &Channel) -> io::Result<()> {
    let (job, files) = asker.receive_with::<J>()?;
    let answer = job.run(files.first().map(AsFd::as_fd));
    // The file is closed first, so that nobody has it open any more when the daemon goes on.
    drop(files);
    asker.send(&answer)
}
