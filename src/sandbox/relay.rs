//! Makes `run` stand for the command: it passes signals in, and stops and ends as the command does.

use std::fs::File;
use std::io::IsTerminal;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::process::ExitCode;

use nix::sys::signal::{self, SigSet, Signal};
use nix::sys::signalfd::{SfdFlags, SignalFd};
use nix::unistd::Pid;
use rustix::fs::FileType;
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, getpgrp, getpid, test_kill_process_group};
use rustix::stdio;
use rustix::termios::{tcgetpgrp, tcsetpgrp};
use serde::{Deserialize, Serialize};

use super::channel::{Channel, Job, Progress, Signalled};
use crate::failure::{Context, Failure, Outcome};
use crate::sys;

/// Bubblewrap and init inherit these blocked, so that one sent to the whole process group leaves them standing.
const RELAYED: [Signal; 12] = [
    Signal::SIGHUP,
    Signal::SIGINT,
    Signal::SIGQUIT,
    Signal::SIGTERM,
    Signal::SIGUSR1,
    Signal::SIGUSR2,
    Signal::SIGALRM,
    Signal::SIGWINCH,
    Signal::SIGTSTP,
    Signal::SIGTTIN,
    Signal::SIGTTOU,
    Signal::SIGCONT,
];

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Ending {
    Exited(u8),
    Killed(i32),
}

pub struct Relay {
    signals: SignalFd,
    terminal: Option<File>,
    job: Job,
}

/// Inheritable copies of the standard streams.
pub struct Streams([OwnedFd; 3]);

impl Ending {
    /// Ends this process by the same signal, or returns the code to exit with.
    pub fn imitate(self) -> ExitCode {
        let number = match self {
            Self::Exited(code) => return ExitCode::from(code),
            Self::Killed(number) => number,
        };
        // Nobody wants a core dump of this process.
        let _ = rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
        if let Ok(signal) = Signal::try_from(number) {
            let _ = sys::restore_default_action(signal);
            let _ = signal::raise(signal).and_then(|()| SigSet::from(signal).thread_unblock());
        }
        ExitCode::from(128 | number as u8)
    }
}

impl Relay {
    pub fn new() -> Outcome<Self> {
        let set = SigSet::from_iter(RELAYED);
        let signals = set.thread_block().and_then(|()| watch(set)).or_failed("cannot catch signals")?;
        let terminal = File::open("/dev/tty").ok();
        let is_whole_job = getpgrp() == getpid() && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        let mut relay = Self { signals, terminal, job: Job::Shared };
        if is_whole_job && relay.is_foreground() {
            relay.job = Job::Own;
        }
        Ok(relay)
    }

    pub fn job(&self) -> Job {
        self.job
    }

    pub fn until_the_end(&self, init: &Channel) -> Outcome<Ending> {
        let lost = "the sandbox ended before the command did";
        loop {
            let has_message = init.wait(&self.signals).or_failed(lost)?;
            while let Ok(Some(received)) = self.signals.read_signal() {
                self.pass_on(init, received.ssi_signo as i32);
            }
            match has_message.then(|| init.receive()).transpose().or_failed(lost)? {
                Some(Progress::Ended(ending)) => return Ok(ending),
                Some(Progress::Stopped(number)) => self.follow_stop(number),
                None => {}
            }
        }
    }

    /// Takes the terminal back from a process group that ended with the sandbox.
    pub fn reclaim_terminal(&self) {
        if let Some(terminal) = &self.terminal
            && tcgetpgrp(terminal).is_ok_and(|group| test_kill_process_group(group) == Err(Errno::SRCH))
        {
            let _ = tcsetpgrp(terminal, getpgrp());
        }
    }

    fn pass_on(&self, init: &Channel, signal: i32) {
        let _ = init.send(&Signalled { signal, foreground: self.is_foreground() });
    }

    /// Stops until the shell continues this job, and then continues the command.
    fn follow_stop(&self, number: i32) {
        match Signal::try_from(number) {
            // The shell has brought the job to the foreground, and the terminal has yet to be handed on.
            Ok(Signal::SIGTTIN | Signal::SIGTTOU) if self.job == Job::Own && self.is_foreground() => {}
            // Without a shell to continue this process, whoever stopped the command is left to continue it.
            Ok(Signal::SIGSTOP) if self.job == Job::Shared => return,
            Ok(stop @ (Signal::SIGTSTP | Signal::SIGTTIN | Signal::SIGTTOU | Signal::SIGSTOP)) => {
                // An editor that suspends itself means its whole job, but can signal only inside the sandbox.
                let whole_job = stop == Signal::SIGTSTP && self.is_foreground();
                let _ = signal::kill(if whole_job { Pid::from_raw(0) } else { Pid::this() }, stop);
                let _ = SigSet::from(stop).thread_unblock().and_then(|()| SigSet::from(stop).thread_block());
            }
            _ => return,
        }
        // Where the stop had no effect, as in an orphaned process group, nobody will send this.
        let _ = signal::raise(Signal::SIGCONT);
    }

    fn is_foreground(&self) -> bool {
        self.terminal.as_ref().is_some_and(|terminal| tcgetpgrp(terminal) == Ok(getpgrp()))
    }
}

impl Streams {
    pub fn lend() -> Outcome<Self> {
        let lend = |fd| {
            if rustix::fs::fstat(fd).is_ok_and(|stat| FileType::from_raw_mode(stat.st_mode).is_dir()) {
                return Err(Failure::bad_input(
                    "a standard stream is a directory, which would lead out of the sandbox",
                ));
            }
            rustix::io::dup(fd).or_failed("cannot pass on the standard streams")
        };
        Ok(Self([lend(stdio::stdin())?, lend(stdio::stdout())?, lend(stdio::stderr())?]))
    }

    pub fn numbers(&self) -> [RawFd; 3] {
        self.0.each_ref().map(AsRawFd::as_raw_fd)
    }

    /// Lets go of input and output, so that a pipe closes when the command closes it.
    pub fn hand_over(self) -> Outcome {
        let null = File::options().read(true).write(true).open("/dev/null").or_failed("cannot open /dev/null")?;
        stdio::dup2_stdin(&null).and(stdio::dup2_stdout(&null)).or_failed("cannot close the standard streams")
    }
}

/// Reads the signals of `set`, which must be blocked, without waiting.
pub fn watch(set: SigSet) -> nix::Result<SignalFd> {
    SignalFd::with_flags(&set, SfdFlags::SFD_NONBLOCK | SfdFlags::SFD_CLOEXEC)
}
