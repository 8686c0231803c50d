//! Work that needs other namespaces than this process may enter.

use std::os::fd::{AsFd, OwnedFd};

use nix::unistd::ForkResult;

use crate::sys::failure::{Context, Outcome};
use crate::sys::{self, Channel};

/// Runs `work` in a child, and returns the descriptor that it gives. The process must have one thread.
pub fn in_a_child(work: impl FnOnce() -> Outcome<Option<OwnedFd>>) -> Outcome<Option<OwnedFd>> {
    let (ours, theirs) = Channel::pair()?;
    let ForkResult::Parent { child } = sys::fork().or_failed("cannot start a process")? else {
        let outcome = work();
        let fd = outcome.iter().flatten().map(AsFd::as_fd);
        let _ = theirs.send_with(&outcome.as_ref().map(drop), &Vec::from_iter(fd));
        std::process::exit(0);
    };
    drop(theirs);
    let answer = ours.receive_with::<Outcome>();
    let _ = nix::sys::wait::waitpid(child, None);
    let (outcome, mut fds) = answer.or_failed("a process ended unexpectedly")?;
    outcome.map(|()| fds.pop())
}
