//! Makes `run` stand for the command: it passes signals in, and stops and ends as the command does.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitCode;

use nix::sys::signal::{self, SigSet, Signal};
use nix::sys::signalfd::SignalFd;
use nix::unistd::Pid;
use rustix::io::Errno;
use rustix::process::{DumpableBehavior, getpid, test_kill_process_group};
use rustix::termios::{tcgetpgrp, tcsetpgrp};
use serde::{Deserialize, Serialize};

use super::messages::{InitReport, Job, Order};
use crate::sandbox::ending::discarded::Discarded;
use crate::sys::failure::{Context, Outcome};
use crate::sys::{self, Channel, wait};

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

/// How the command ended: with an exit code, or by the signal of this number.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Ending {
    Exited(u8),
    Killed(i32),
    /// It could not be started, and a message has said why. This is the code to exit with.
    NotRun(u8),
}

/// The host's side of job control. It catches the signals sent to `run`, and has init deliver them.
pub struct Relay {
    signals: SignalFd,
    terminal: Option<File>,
    pub job: Job,
    /// SIGTSTP has come from outside, and no SIGCONT since.
    told_to_stop: bool,
    /// The connections of `rootbound stop`, each of which waits for its own to be closed.
    stoppers: Vec<OwnedFd>,
}

impl Ending {
    /// As a shell would show it: 128 and the number, for a signal.
    pub fn exit_code(&self) -> u8 {
        match *self {
            Self::Exited(code) | Self::NotRun(code) => code,
            Self::Killed(number) => 128 | number as u8,
        }
    }

    /// Ends this process by the same signal, or returns the code to exit with.
    pub fn imitate(self) -> ExitCode {
        if let Self::Killed(number) = self
            && let Ok(signal) = Signal::try_from(number)
        {
            // Nobody wants a core dump of this process.
            let _ = rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable);
            let _ = sys::restore_default_action(signal);
            let _ = signal::raise(signal).and_then(|()| SigSet::from(signal).thread_unblock());
        }
        self.exit_code().into()
    }
}

impl Relay {
    /// Blocks the relayed signals, and decides which process group the command is to be in, unless `job` says.
    pub fn new(job: Option<Job>) -> Outcome<Self> {
        let set = SigSet::from_iter(RELAYED);
        set.thread_block().or_failed("cannot catch signals")?;
        let signals = wait::signals(set).or_failed("cannot catch signals")?;
        let terminal = File::open("/dev/tty").ok();
        // The command may take the terminal only if no other process of the job needs it. That is taken to be so when
        // `run` leads its process group, and neither its input nor its output is redirected.
        let is_whole_job =
            own_group() == Some(getpid()) && std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
        let may_take_terminal = is_whole_job && is_foreground(terminal.as_ref());
        Ok(Self {
            signals,
            terminal,
            job: job.unwrap_or(if may_take_terminal { Job::Own } else { Job::Shared }),
            told_to_stop: false,
            stoppers: Vec::new(),
        })
    }

    /// Relays signals and follows the command's stops, until init reports that the command has ended.
    pub fn until_the_end(&mut self, init: &Channel) -> io::Result<(Ending, Discarded)> {
        loop {
            let has_message = wait::for_any(&[init.as_fd(), self.signals.as_fd()], None)?[0];
            while let Some(received) = self.signals.read_signal()? {
                let signal = received.ssi_signo as i32;
                self.told_to_stop = signal == libc::SIGTSTP || (self.told_to_stop && signal != libc::SIGCONT);
                let foreground = is_foreground(self.terminal.as_ref());
                // If init has ended, its last message says how.
                let _ = init.send(&Order::Deliver { signal, foreground });
            }
            if !has_message {
                continue;
            }
            match self.receive(init)? {
                InitReport::Ended(ending, discarded) => return Ok((ending, discarded)),
                InitReport::Stopped(signal) => {
                    if let Some(ended) = self.follow_stop(init, signal.try_into()?)? {
                        return Ok(ended);
                    }
                }
                InitReport::StillStopped(_) | InitReport::Stopping => {}
            }
        }
    }

    /// Takes the terminal back from a process group that ended with the sandbox, and lets signals act again. Returns
    /// the connections of those who have stopped the run.
    pub fn finish(self) -> Vec<OwnedFd> {
        if let Some(terminal) = &self.terminal
            && tcgetpgrp(terminal).is_ok_and(|group| test_kill_process_group(group) == Err(Errno::SRCH))
            && let Some(own) = own_group()
        {
            let _ = tcsetpgrp(terminal, own);
        }
        // Signals that are still pending were meant for the command, and must not end this process when unblocked.
        self.signals.for_each(drop);
        let _ = SigSet::from_iter(RELAYED).thread_unblock();
        self.stoppers
    }

    fn receive(&mut self, init: &Channel) -> io::Result<InitReport> {
        let (report, attached) = init.receive_with()?;
        self.stoppers.extend(attached);
        Ok(report)
    }

    /// The command has been stopped by the signal `stop`. The user's shell sees only this process, so that stops too, until
    /// the shell continues it. Returns the command's ending if that comes first.
    fn follow_stop(&mut self, init: &Channel, stop: Signal) -> io::Result<Option<(Ending, Discarded)>> {
        let resume = || Ok(signal::kill(Pid::this(), Signal::SIGCONT).map(|()| None)?);
        let stop = match (stop, self.job) {
            // The shell has brought the job to the foreground, and the terminal has yet to be handed on.
            (Signal::SIGTTIN | Signal::SIGTTOU, Job::Own) if is_foreground(self.terminal.as_ref()) => return resume(),
            // Without a shell to continue this process, whoever stopped the command is left to continue it.
            (Signal::SIGSTOP, Job::Shared | Job::Apart) => return Ok(None),
            (Signal::SIGSTOP, Job::Own) => Signal::SIGTSTP,
            (stop, _) => stop,
        };
        // The command may have been continued since init reported the stop, and nobody would then continue this process. So
        // the signal is raised while it is blocked, where a SIGCONT cancels it, and init is asked again.
        signal::raise(stop)?;
        let _ = init.send(&Order::ConfirmStop);
        let mut newer = None;
        let is_stopped = loop {
            match self.receive(init)? {
                InitReport::Stopping => {}
                InitReport::Stopped(signal) => newer = Some(signal),
                InitReport::StillStopped(is_stopped) => break is_stopped,
                InitReport::Ended(ending, discarded) => return Ok(Some((ending, discarded))),
            }
        };
        // If the report was out of date, reading the signal discards it. A SIGCONT would cancel it too, but would be
        // passed on to the command, which may by then have stopped again.
        if !is_stopped || newer.is_some() {
            wait::signals(stop.into())?.read_signal()?;
            // The job has been continued, and raising the signal may have discarded the SIGCONT that said so.
            self.told_to_stop = false;
        }
        if !is_stopped {
            return Ok(None);
        }
        if let Some(signal) = newer {
            return self.follow_stop(init, signal.try_into()?);
        }
        // An editor that suspends itself means its whole job, but can signal only inside the sandbox.
        if self.job == Job::Shared
            && stop == Signal::SIGTSTP
            && !self.told_to_stop
            && is_foreground(self.terminal.as_ref())
        {
            signal::kill(Pid::from_raw(0), stop)?;
        }
        // Unblocking lets the pending signal act. This process stops here, until it is continued.
        SigSet::from(stop)
            .thread_unblock()
            .and_then(|()| SigSet::from(stop).thread_block())?;
        // An orphaned process group does not stop, and nobody would continue the command's.
        if self.job == Job::Own { resume() } else { Ok(None) }
    }
}

/// Whether this process's group has the terminal. A job in the background would be stopped by reading from it.
pub fn is_foreground(terminal: Option<impl AsFd>) -> bool {
    terminal.is_some_and(|terminal| tcgetpgrp(terminal).is_ok_and(|group| Some(group) == own_group()))
}

/// This process's group. That has no number if it began outside this pid namespace, which rustix's call does not allow for.
fn own_group() -> Option<rustix::process::Pid> {
    rustix::process::Pid::from_raw(nix::unistd::getpgrp().as_raw())
}
