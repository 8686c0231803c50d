//! Starts a copy of this process, and hears from it. No other code forks.
//!
//! Each child has a [`Channel`] to its parent, and each side holds only its own end. So when either process dies, the
//! other's next `receive` fails, and does not wait for ever.

use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::panic::{AssertUnwindSafe, catch_unwind};

use nix::unistd::{ForkResult, Pid};
use rustix::stdio;

use super::failure::{Context, Outcome};
use super::{Channel, calls};

/// The usual words for a failed fork.
pub const CANNOT_START: &str = "cannot start a process";
/// The exit code of a Rust program that has panicked.
const PANICKED: u8 = 101;

/// Dropping it leaves the process running. To start one, this process must have one thread.
pub struct Child(Pid);

impl Child {
    /// Runs `work` in a new process, which exits with the code that `work` returns. What `work` owns is dropped in the
    /// parent. `what` begins the message if the fork fails.
    pub fn start(what: &str, work: impl FnOnce(Channel) -> u8) -> Outcome<(Self, Channel)> {
        let (child, channel, ()) = Self::start_sharing(what, (), |parent, ()| work(parent))?;
        Ok((child, channel))
    }

    /// Like [`Self::start`], but each process then owns a copy of `shared`, and can close that when it needs to.
    pub fn start_sharing<T>(what: &str, shared: T, work: impl FnOnce(Channel, T) -> u8) -> Outcome<(Self, Channel, T)> {
        let (ours, theirs) = Channel::pair()?;
        if let ForkResult::Parent { child } = calls::fork().or_failed(what)? {
            return Ok((Self(child), ours, shared));
        }
        drop(ours);
        // A panic must not unwind into the child's copy of the caller, whose destructors would clean up the parent's things.
        let code = catch_unwind(AssertUnwindSafe(|| work(theirs, shared)));
        std::process::exit(code.unwrap_or(PANICKED).into())
    }

    /// Like [`Self::start`], but the child first closes every descriptor except its channel, the standard streams and
    /// `kept`. So `work` must own and use no other.
    pub fn start_with_only(
        what: &str,
        kept: &[BorrowedFd<'_>],
        work: impl FnOnce(&Channel) -> io::Result<()>,
    ) -> Outcome<(Self, Channel)> {
        Self::start(what, |parent| {
            calls::finish_with_only(&[kept, &[parent.as_fd()]].concat(), || work(&parent))
        })
    }

    pub fn pid(&self) -> Pid {
        self.0
    }

    /// Waits for the process to end, and reaps it.
    pub fn wait(&self) {
        let _ = nix::sys::wait::waitpid(self.0, None);
    }
}

/// Runs `work` in a child to its end, and returns the descriptors that it gives. This is for work that enters a
/// namespace, which a process cannot leave again.
pub fn run(work: impl FnOnce() -> Outcome<Vec<OwnedFd>>) -> Outcome<Vec<OwnedFd>> {
    run_or_say(CANNOT_START, "a process ended unexpectedly", work)
}

/// Like [`run`], with the caller's own words for a failed fork and for a child that dies.
pub fn run_or_say(
    cannot_start: &str,
    no_answer: &str,
    work: impl FnOnce() -> Outcome<Vec<OwnedFd>>,
) -> Outcome<Vec<OwnedFd>> {
    let (child, channel) = Child::start(cannot_start, |parent| parent.send_descriptors(work()).is_err().into())?;
    let answer = channel.receive_descriptors();
    child.wait();
    answer.or_failed(no_answer)?
}

/// For a child that works in the background. Ctrl-C at the parent's terminal then does not reach it, it keeps no
/// directory busy, and a pipe that the parent was given closes without it.
pub fn leave_session() -> io::Result<()> {
    rustix::process::setsid()?;
    std::env::set_current_dir("/")?;
    silence_streams()
}

/// Puts `/dev/null` in the place of all three standard streams.
pub fn silence_streams() -> io::Result<()> {
    close_input_and_output()?;
    Ok(stdio::dup2_stderr(stdio::stdout())?)
}

/// Puts `/dev/null` in the place of standard input and output.
pub fn close_input_and_output() -> io::Result<()> {
    let null = File::options().read(true).write(true).open("/dev/null")?;
    stdio::dup2_stdin(&null)?;
    Ok(stdio::dup2_stdout(&null)?)
}
