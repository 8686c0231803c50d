//! The first process in the sandbox. It starts the command, delivers signals to it and reports what becomes of it.
//! When it ends, the kernel kills whatever is left in the sandbox.

use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::signal::{self, SigSet, Signal};
use nix::unistd::{ForkResult, Pid};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{DumpableBehavior, WaitOptions};
use rustix::stdio;

use super::confine;
use super::home::HomeFile;
use super::messages::{InitReport, Job, Launch, Order, wait_for_message};
use super::relay::{Ending, watch};
use crate::failure::{Context, Exit, Failure, Outcome};
use crate::path::Escaped;
use crate::sys::{self, Channel};

/// The exit codes that shells use for a command that cannot be run.
const NOT_EXECUTABLE: i32 = 126;
const NOT_FOUND: i32 = 127;

/// Takes its orders from the channel on standard input.
pub fn run() -> Outcome {
    // Only as the first process of a PID namespace does its end take every other process with it.
    if std::process::id() != 1 {
        return Err(Failure::bad_input("--as-init is only for rootbound's own use"));
    }
    let lost = "the channel to rootbound run is broken";
    let channel = Channel::from_stdin().or_failed(lost)?;
    let launch: Launch = channel.receive().or_failed(lost)?;
    let started = start(&launch);
    channel.send(&started.as_ref().map(drop)).or_failed(lost)?;
    supervise(&channel, started?, launch.job).or_failed(lost)
}

fn start(launch: &Launch) -> Outcome<Pid> {
    // The command can then neither trace this process nor open its descriptors.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).or_failed("cannot protect init")?;
    confine::filter_system_calls()?;
    let streams = launch
        .streams
        .into_iter()
        .map(sys::take_inherited)
        .collect::<io::Result<Vec<_>>>();
    let streams = streams.and_then(|streams| sys::close_inherited().map(|()| streams));
    let streams = streams.or_failed("cannot take over the standard streams")?;
    for (dir, mode) in &launch.private_dirs {
        std::fs::set_permissions(dir, Permissions::from_mode(*mode))
            .or_failed(format_args!("cannot set the mode of {}", Escaped(dir.as_bytes())))?;
    }
    for HomeFile { path, content } in &launch.files {
        // The place may be taken by something read-only that the user chose to show.
        let _ =
            std::fs::create_dir_all(path.with_file_name("")).and_then(|()| File::create_new(path)?.write_all(content));
    }
    let directory = &launch.directory;
    std::env::set_current_dir(directory).or_bad_input(format_args!("cannot enter {}", Escaped::path(directory)))?;
    // If SIGCHLD was inherited as ignored, the kernel would discard the command's exit status. It is blocked so that
    // `supervise` can read it from a signalfd.
    sys::restore_default_action(Signal::SIGCHLD).or_failed("cannot catch signals")?;
    SigSet::from(Signal::SIGCHLD)
        .thread_block()
        .or_failed("cannot catch signals")?;

    // Nothing is written to this pipe. The child waits until the parent closes it.
    let (mut go_ahead, closed) = io::pipe().or_failed("cannot make a pipe")?;
    let ForkResult::Parent { child } = sys::fork().or_failed("cannot start the command")? else {
        drop(closed);
        let _ = go_ahead.read(&mut [0]);
        let (code, message) = match prepare(launch.job, &streams) {
            Ok(()) => execute(launch),
            Err(failure) => (Exit::Failed as i32, failure.message),
        };
        let _ = writeln!(io::stderr(), "rootbound: {message}");
        std::process::exit(code);
    };
    // `deliver` takes a signal that is pending here as one that the command has had too. That is not so for those from
    // before the fork, so they are discarded before the command may start.
    take_pending(SigSet::all());
    drop(closed);
    Ok(child)
}

/// Turns a child of init into what the command starts as.
fn prepare(job: Job, streams: &[OwnedFd]) -> Outcome {
    let redirected = stdio::dup2_stdin(&streams[0]).and(stdio::dup2_stdout(&streams[1]));
    redirected
        .and(stdio::dup2_stderr(&streams[2]))
        .or_failed("cannot set up the standard streams")?;
    if job == Job::Own {
        nix::unistd::setpgid(Pid::this(), Pid::this()).or_failed("cannot start a process group")?;
        give_terminal_to(Pid::this());
    }
    confine::scope()?;
    SigSet::empty().thread_set_mask().or_failed("cannot unblock signals")
}

/// Returns only if the command cannot be run, with an exit code and a message.
fn execute(
    Launch {
        command,
        environment,
        directory,
        ..
    }: &Launch,
) -> (i32, String) {
    let Some((program, arguments)) = command.split_first() else {
        return (NOT_FOUND, "no command".into());
    };
    let mut command = Command::new(program);
    let error = command
        .args(arguments)
        .env_clear()
        .envs(environment.iter().cloned())
        .env("PWD", directory)
        .exec();
    let message = format!("cannot run {} in the sandbox: {error}", Escaped(program.as_bytes()));
    match error.kind() {
        ErrorKind::NotFound => (
            NOT_FOUND,
            message + "\n  if it is installed out of sight, give its directory with --add-ro",
        ),
        _ => (NOT_EXECUTABLE, message),
    }
}

/// Carries out the orders of `run`, and reports each stop of the command, until the command ends.
fn supervise(channel: &Channel, command: Pid, job: Job) -> io::Result<()> {
    let children = watch(Signal::SIGCHLD.into())?;
    let (mut order, mut is_stopped) = (None, false);
    loop {
        children.read_signal()?;
        let changes = WaitOptions::NOHANG | WaitOptions::UNTRACED | WaitOptions::CONTINUED;
        while let Some((pid, status)) = rustix::process::wait(changes)? {
            // Init also inherits the sandbox's orphans, which only need to be reaped.
            if pid.as_raw_pid() != command.as_raw() {
                continue;
            }
            let exited = status.exit_status().map(|code| Ending::Exited(code as u8));
            if let Some(ending) = exited.or(status.terminating_signal().map(Ending::Killed)) {
                return channel.send(&InitReport::Ended(ending));
            }
            is_stopped = status.stopped();
            status
                .stopping_signal()
                .map_or(Ok(()), |signal| channel.send(&InitReport::Stopped(signal)))?;
        }
        // An order is carried out only after the waiting above, so that `is_stopped` is up to date.
        match order {
            Some(Order::Deliver { signal, foreground }) => deliver(signal.try_into()?, foreground, command, job),
            Some(Order::ConfirmStop) => channel.send(&InitReport::StillStopped(is_stopped))?,
            None => {}
        }
        order = match wait_for_message(channel, &children)? {
            true => Some(channel.receive()?),
            false => None,
        };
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
    let _ = match job {
        Job::Own if to_group || resumes => signal::killpg(command, signal).or_else(|_| signal::kill(command, signal)),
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
    let is_ready = |pending| poll(&mut [PollFd::new(&pending, PollFlags::IN)], Some(&Timespec::default())) == Ok(1);
    watch(opposite).is_ok_and(is_ready)
}

/// Discards the pending signals of `set`, and says whether there were any.
fn take_pending(set: SigSet) -> bool {
    watch(set).is_ok_and(|pending| pending.count() > 0)
}

/// Makes `group` the foreground process group, if there is a terminal.
fn give_terminal_to(group: Pid) {
    if let (Ok(terminal), Some(group)) = (File::open("/dev/tty"), rustix::process::Pid::from_raw(group.as_raw())) {
        let _ = rustix::termios::tcsetpgrp(terminal, group);
    }
}
