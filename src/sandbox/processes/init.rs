//! The first process in the sandbox. It starts the command, delivers signals to it and reports what becomes of it. In
//! a named run it also answers `exec` and `stop`. When it ends, the kernel kills whatever is left in the sandbox.

use std::fs::{File, Permissions};
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;
use std::time::{Duration, Instant};

use nix::sys::signal::{self, SigSet, Signal};
use nix::unistd::Pid;
use rustix::process::DumpableBehavior;

use super::command::{RunningCommand, has_children};
use super::confine;
use super::messages::{HomeContent, HomeFile, InitReport, Invocation, Launch, Request};
use super::relay::Ending;
use crate::sandbox::ending::discarded::{DiscardWatch, Discarded};
use crate::sandbox::ending::leftover_git;
use crate::sys::child::{CANNOT_START, Child};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;
use crate::sys::{self, Channel, wait};

/// How long a client may take to say what it wants.
const CLIENT_TIME: Duration = Duration::from_secs(5);

/// The parent of one command: init itself, or its child for an `exec`.
struct Parent<'a> {
    channel: &'a Channel,
    command: RunningCommand,
    /// The socket of `exec` and `stop`, and what the first command was started with. Only init has these.
    named_run: Option<(&'a UnixListener, &'a Launch)>,
    /// Set by `stop`: when the processes that are left get killed.
    deadline: Option<Instant>,
}

/// Takes its orders from the channel on standard input.
pub fn run() -> Outcome {
    // Only as the first process of a PID namespace does its end take every other process with it.
    if std::process::id() != 1 {
        return Err(Failure::bad_input("--as-init is only for rootbound's own use"));
    }
    let lost = "the channel to rootbound run is broken";
    let channel = Channel::from_stdin().or_failed(lost)?;
    let namespace = File::open("/proc/self/ns/mnt").or_failed("cannot open the sandbox's mount namespace")?;
    channel.send_with(&(), &[namespace.as_fd()]).or_failed(lost)?;
    drop(namespace);
    let (launch, mut attached) = channel.receive_with::<Launch>().or_failed(lost)?;
    let listener = attached.pop().map(UnixListener::from);
    let mut watches = Vec::from_iter(launch.watched_dirs.iter().filter_map(DiscardWatch::start));
    let started = start(&launch, listener.is_some());
    channel.send(&started.as_ref().map(drop)).or_failed(lost)?;
    let mut init = Parent::new(&channel, started?);
    init.named_run = listener.as_ref().map(|listener| (listener, &launch));
    let ending = init.supervise().or_failed(lost)?;
    leftover_git::end();
    let discarded = Discarded::find(&mut watches);
    channel.send(&InitReport::Ended(ending, discarded)).or_failed(lost)
}

fn start(launch: &Launch, is_named: bool) -> Outcome<RunningCommand> {
    // The command can then neither trace this process nor open its descriptors.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable).or_failed("cannot protect init")?;
    confine::filter_system_calls()?;
    let [input, output, errors] = launch.streams.map(sys::take_inherited);
    let streams = sys::close_inherited().and_then(|()| Ok([input?, output?, errors?]));
    let streams = streams.or_failed("cannot take over the standard streams")?;
    for (dir, mode) in &launch.private_dirs {
        std::fs::set_permissions(dir, Permissions::from_mode(*mode))
            .or_failed(format_args!("cannot set the mode of {}", Escaped(dir.as_bytes())))?;
    }
    for file in &launch.files {
        // The place may be taken by something read-only that the user chose to show.
        let _ = put_in_home(file);
    }
    // If SIGCHLD was inherited as ignored, the kernel would discard the command's exit status. It is blocked so that
    // `supervise` can read it from a signalfd.
    sys::restore_default_action(Signal::SIGCHLD).or_failed("cannot catch signals")?;
    SigSet::from(Signal::SIGCHLD)
        .thread_block()
        .or_failed("cannot catch signals")?;
    // Commands in different scopes could not signal each other. So in a named run they all inherit init's.
    if is_named {
        confine::scope()?;
        return RunningCommand::start(&launch.first, streams, || Ok(()));
    }
    RunningCommand::start(&launch.first, streams, confine::scope)
}

fn put_in_home(HomeFile { path, content }: &HomeFile) -> io::Result<()> {
    std::fs::create_dir_all(path.with_file_name(""))?;
    match content {
        HomeContent::Text(text) => File::create_new(path)?.write_all(text),
        HomeContent::Link(target) => std::os::unix::fs::symlink(target, path),
    }
}

impl<'a> Parent<'a> {
    fn new(channel: &'a Channel, command: RunningCommand) -> Self {
        Self {
            channel,
            command,
            named_run: None,
            deadline: None,
        }
    }

    /// Carries out the orders on the channel, and reports each stop of the command, until the command ends.
    fn supervise(&mut self) -> io::Result<Ending> {
        let children = wait::signals(Signal::SIGCHLD.into())?;
        let mut order = None;
        let ending = loop {
            children.read_signal()?;
            if let Some(ending) = self.command.reap(self.channel)? {
                break ending;
            }
            if let Some(order) = order.take() {
                self.command.obey(&order, self.channel)?;
            }
            let mut sources = vec![self.channel.as_fd(), children.as_fd()];
            sources.extend(self.named_run.map(|(listener, _)| listener.as_fd()));
            let ready = self.wait_for(&sources)?;
            if ready[0] {
                order = Some(self.channel.receive()?);
            }
            if let (Some((listener, launch)), Some(true)) = (self.named_run, ready.get(2)) {
                // A client that hangs up or sends nonsense must not end the run.
                let _ = self.answer_client(listener, launch);
            }
        };
        // After `stop`, the other processes get the rest of their time.
        while self.deadline.is_some() && has_children() {
            self.wait_for(&[children.as_fd()])?;
            children.read_signal()?;
        }
        Ok(ending)
    }

    /// Says which of `sources` can be read. If the deadline comes first, it kills every other process.
    fn wait_for(&mut self, sources: &[BorrowedFd<'_>]) -> io::Result<Vec<bool>> {
        let left = self.deadline.map(|at| at.saturating_duration_since(Instant::now()));
        let ready = wait::for_any(sources, left)?;
        if !ready.contains(&true) {
            signal_all(Signal::SIGKILL);
            self.deadline = None;
        }
        Ok(ready)
    }

    /// Carries out one `exec` or `stop`. It need not ask who the client is: the socket lies in a directory that only its
    /// owner can enter, and that the sandbox does not have.
    fn answer_client(&mut self, listener: &UnixListener, launch: &Launch) -> io::Result<()> {
        let (socket, _) = listener.accept()?;
        socket.set_read_timeout(Some(CLIENT_TIME))?;
        let client = Channel::from(socket);
        match client.receive_with()? {
            (Request::Stop { grace }, _) => {
                self.channel.send_with(&InitReport::Stopping, &[client.as_fd()])?;
                self.deadline = self.deadline.into_iter().chain(Instant::now().checked_add(grace)).min();
                signal_all(Signal::SIGTERM);
                signal_all(Signal::SIGCONT);
            }
            (Request::Exec(mut invocation), streams) => {
                invocation.environment.splice(..0, launch.first.environment.clone());
                if !launch.roots.iter().any(|root| invocation.directory.starts_with(root)) {
                    invocation.directory.clone_from(&launch.first.directory);
                }
                let streams: [OwnedFd; 3] = streams.try_into().map_err(|_| io::ErrorKind::InvalidData)?;
                // If the fork fails, the client's connection closes without an answer.
                let _ = Child::start(CANNOT_START, |_| serve_exec(&client, &invocation, streams));
            }
        }
        Ok(())
    }
}

/// A child of init has all of init's confinement, and passes it on to the command.
fn serve_exec(client: &Channel, invocation: &Invocation, streams: [OwnedFd; 3]) -> u8 {
    // In the session of `run`, the command would get the signals of that terminal.
    let session = rustix::process::setsid().or_failed("cannot start a session");
    let started = session.and_then(|_| RunningCommand::start(invocation, streams, || Ok(())));
    let _ = client.send(&started.as_ref().map(drop));
    if let Ok(mut parent) = started.map(|command| Parent::new(client, command)) {
        match parent.supervise() {
            Ok(ending) => drop(client.send(&InitReport::Ended(ending, Discarded::default()))),
            // `exec` has been killed, as a harness does when its time is up.
            Err(_) => parent.command.kill(),
        }
    }
    0
}

/// Signals every process in the sandbox but init.
fn signal_all(signal: Signal) {
    let _ = signal::kill(Pid::from_raw(-1), signal);
}
