//! A command in the sandbox, as its parent sees it: how it is started, gets its signals and ends.

use std::fs::File;
use std::io::{self, ErrorKind, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::time::Duration;

use nix::sys::signal::{self, SigSet, Signal};
use nix::unistd::Pid;
use rustix::fs::{FileType, Mode, OFlags, Stat, fcntl_getfl, fstat, open, stat};
use rustix::io::Errno;
use rustix::process::WaitOptions;
use rustix::stdio;

use super::messages::{InitReport, Invocation, Job, Order};
use super::relay::Ending;
use super::remounts::PLAIN_DEVICES;
use crate::sys::child::Child;
use crate::sys::failure::{Context, Exit, Outcome};
use crate::sys::path::Escaped;
use crate::sys::{Channel, wait};

/// The exit codes that shells use for a command that cannot be run.
const NOT_EXECUTABLE: u8 = 126;
const NOT_FOUND: u8 = 127;

pub struct RunningCommand {
    pid: Pid,
    job: Job,
    is_stopped: bool,
    /// Has a message if the command could not be run, which its exit code alone does not prove.
    child: Channel,
}

impl RunningCommand {
    /// `confine` runs in the new process. SIGCHLD must be blocked.
    pub fn start(invocation: &Invocation, streams: [OwnedFd; 3], confine: fn() -> Outcome) -> Outcome<Self> {
        let streams = streams.map(with_own_device);
        let directory = &invocation.directory;
        std::env::set_current_dir(directory).or_bad_input(format_args!("cannot enter {}", Escaped::path(directory)))?;
        let (process, child) = Child::start("cannot start the command", |parent| {
            let _ = parent.receive::<()>();
            let (code, message) = match prepare(invocation.job, &streams, confine) {
                Ok(()) => execute(invocation),
                Err(failure) => (Exit::Failed as u8, failure.message),
            };
            let _ = parent.send(&());
            let _ = writeln!(io::stderr(), "rootbound: {message}");
            code
        })?;
        // `deliver` takes a signal that is pending here as one that the command has had too. That is not so for those
        // from before the fork, so they are discarded before the command may start.
        take_pending(SigSet::all());
        let _ = child.send(&());
        Ok(Self {
            pid: process.pid(),
            job: invocation.job,
            is_stopped: false,
            child,
        })
    }

    /// Reaps every child that has ended, and reports the command's stops. Returns its ending, once.
    pub fn reap(&mut self, channel: &Channel) -> io::Result<Option<Ending>> {
        let changes = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
        while let Some((pid, status)) = rustix::process::wait(changes)? {
            // Init also inherits the sandbox's orphans, which only need to be reaped.
            if pid.as_raw_pid() != self.pid.as_raw() {
                continue;
            }
            match (status.exit_status(), status.terminating_signal()) {
                (Some(code), _) if self.child.receive::<()>().is_ok() => return Ok(Some(Ending::NotRun(code as u8))),
                (Some(code), _) => return Ok(Some(Ending::Exited(code as u8))),
                (_, Some(signal)) => return Ok(Some(Ending::Killed(signal))),
                (None, None) => self.is_stopped = status.stopped(),
            }
            if let Some(signal) = status.stopping_signal() {
                channel.send(&InitReport::Stopped(signal))?;
            }
        }
        Ok(None)
    }

    /// Call this right after [`Self::reap`], so that it is known whether the command is stopped.
    pub fn obey(&self, order: &Order, channel: &Channel) -> io::Result<()> {
        match *order {
            Order::Deliver { signal, foreground } => deliver(signal.try_into()?, foreground, self.pid, self.job),
            Order::ConfirmStop => channel.send(&InitReport::StillStopped(self.is_stopped))?,
        }
        Ok(())
    }

    pub fn kill(&self) {
        deliver(Signal::SIGKILL, false, self.pid, self.job);
    }
}

/// Reaps the children that have ended, and says whether any is left.
pub fn has_children() -> bool {
    loop {
        match rustix::process::wait(WaitOptions::NOHANG) {
            Ok(Some(_)) => {}
            outcome => return outcome.err() != Some(Errno::CHILD),
        }
    }
}

/// Through a descriptor of the host's `/dev/null`, user 0 could change the mode of that node. The sandbox's is read-only.
fn with_own_device(stream: OwnedFd) -> OwnedFd {
    let device_number = |stat: Stat| {
        FileType::from_raw_mode(stat.st_mode)
            .is_char_device()
            .then_some(stat.st_rdev)
    };
    let Some(number) = fstat(&stream).ok().and_then(device_number) else {
        return stream;
    };
    let is_same = |path: &&str| stat(*path).ok().and_then(device_number) == Some(number);
    let own = PLAIN_DEVICES.into_iter().find(is_same).and_then(|path| {
        let flags = fcntl_getfl(&stream).ok()? | OFlags::CLOEXEC;
        open(path, flags, Mode::empty()).ok()
    });
    own.unwrap_or(stream)
}

/// Turns a child into what the command starts as.
fn prepare(job: Job, [input, output, errors]: &[OwnedFd; 3], confine: fn() -> Outcome) -> Outcome {
    let redirected = stdio::dup2_stdin(input).and(stdio::dup2_stdout(output));
    redirected
        .and(stdio::dup2_stderr(errors))
        .or_failed("cannot set up the standard streams")?;
    if job != Job::Shared {
        nix::unistd::setpgid(Pid::this(), Pid::this()).or_failed("cannot start a process group")?;
    }
    if job == Job::Own {
        give_terminal_to(Pid::this());
    }
    confine()?;
    SigSet::empty().thread_set_mask().or_failed("cannot unblock signals")
}

/// Returns only if the command cannot be run, with an exit code and a message.
fn execute(invocation: &Invocation) -> (u8, String) {
    let Some((program, arguments)) = invocation.command.split_first() else {
        return (NOT_FOUND, "no command".into());
    };
    let error = std::process::Command::new(program)
        .args(arguments)
        .env_clear()
        .envs(invocation.environment.iter().cloned())
        .env("PWD", &invocation.directory)
        .exec();
    let message = format!("cannot run {} in the sandbox: {error}", Escaped(program.as_bytes()));
    match error.kind() {
        ErrorKind::NotFound => (
            NOT_FOUND,
            message + "\n  install it, or if it is out of sight, give its directory with --add-ro",
        ),
        _ => (NOT_EXECUTABLE, message),
    }
}

/// This process is in `run`'s process group. So a signal that is pending here too was sent to that whole group, and
/// must not reach the command twice.
fn deliver(signal: Signal, foreground: bool, command: Pid, job: Job) {
    let to_group = take_pending(signal.into());
    let resumes = signal == Signal::SIGCONT;
    if job == Job::Own && resumes && foreground {
        give_terminal_to(command);
    }
    let signal_its_group = || signal::killpg(command, signal).or_else(|_| signal::kill(command, signal));
    let _ = match job {
        Job::Apart => signal_its_group(),
        Job::Own if to_group || resumes => signal_its_group(),
        Job::Shared if to_group || is_superseded(signal) => Ok(()),
        Job::Own | Job::Shared => signal::kill(command, signal),
    };
}

/// Whether the group has since had the opposite signal. Stopping and continuing each discard a pending other.
fn is_superseded(signal: Signal) -> bool {
    let stops = Signal::SIGTSTP | Signal::SIGTTIN | Signal::SIGTTOU;
    let opposite = match signal {
        Signal::SIGCONT => stops,
        _ if stops.contains(signal) => Signal::SIGCONT.into(),
        _ => return false,
    };
    wait::signals(opposite).is_ok_and(|pending| wait::for_input(pending, Duration::ZERO))
}

/// Discards the pending signals of `set`, and says whether there were any.
fn take_pending(set: SigSet) -> bool {
    wait::signals(set).is_ok_and(|pending| pending.count() > 0)
}

/// Makes `group` the foreground process group, if there is a terminal.
fn give_terminal_to(group: Pid) {
    if let (Ok(terminal), Some(group)) = (File::open("/dev/tty"), rustix::process::Pid::from_raw(group.as_raw())) {
        let _ = rustix::termios::tcsetpgrp(terminal, group);
    }
}
