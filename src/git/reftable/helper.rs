//! The process that starts git for a daemon, which may start no program once it is confined.
//!
//! It is forked before that, and keeps none of the daemon's descriptors: holding a file would pass for using it. It
//! takes tables and gives refs, so a daemon that has been taken over cannot choose what git is to do, or where.

use std::io;
use std::os::fd::AsFd;
use std::sync::OnceLock;

use parking_lot::Mutex;

use super::shadow::{Answer, Question};
use crate::git::refs::RefError;
use crate::sys::Channel;
use crate::sys::child::{self, CANNOT_START, Child};
use crate::sys::failure::Outcome;

static HELPER: OnceLock<Mutex<Channel>> = OnceLock::new();

/// From now on the helper answers this process's questions, until this process ends. It must have one thread.
pub fn start_helper() -> Outcome {
    let (_, channel) = Child::start_with_only(CANNOT_START, &[], serve)?;
    HELPER.get_or_init(|| Mutex::new(channel));
    Ok(())
}

pub fn ask(question: &Question) -> Result<Answer, RefError> {
    let Some(helper) = HELPER.get() else {
        return question.answer();
    };
    // Each question has a channel of its own, so that a slow one holds up no other.
    let (ours, theirs) = Channel::pair().map_err(|_| RefError::CannotRun)?;
    helper.lock().send_with(&(), &[theirs.as_fd()])?;
    drop(theirs);
    ours.send(question)?;
    ours.receive()?
}

fn serve(daemon: &Channel) -> io::Result<()> {
    let _ = rustix::thread::set_name(c"rootbound-git");
    child::leave_session()?;
    // The scope waits for the answers that are under way, so that their directories are removed.
    std::thread::scope(|scope| {
        loop {
            let ((), mut attached) = daemon.receive_with()?;
            let asker = Channel::from(attached.pop().ok_or(io::ErrorKind::InvalidData)?);
            let answer = move || asker.send(&asker.receive::<Question>()?.answer());
            // Without a thread the channel closes, and the asker gets an error.
            let _ = std::thread::Builder::new().spawn_scoped(scope, answer);
        }
    })
}
