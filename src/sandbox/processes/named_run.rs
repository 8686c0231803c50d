//! A run with a name, which `exec` and `stop` find by a socket in the runtime directory. The sandbox's init answers it.

use std::ffi::OsString;
use std::fs::File;
use std::io::ErrorKind;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::PathBuf;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::unistd::Pid;

use super::messages::{Invocation, Job, Request};
use super::relay::{Ending, Relay};
use super::streams;
use crate::config::{ShortName, Variable};
use crate::daemon::control::registry::Registry;
use crate::sandbox::settings::environment;
use crate::sys::Channel;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::Escaped;

const PREFIX: &str = "run-";

/// The name is taken for as long as this lives.
pub struct TakenName {
    pub listener: UnixListener,
    socket: PathBuf,
}

impl TakenName {
    pub fn take(registry: &Registry, name: &ShortName) -> Outcome<Self> {
        let id = format!("{PREFIX}{name}");
        let what = format!("cannot take the name {name}");
        // Of two runs that find the socket of a killed one, only the first may replace it.
        let lock = File::open(registry.path()).or_failed(&what)?;
        lock.lock().or_failed(&what)?;
        if UnixStream::connect(registry.socket_path(&id)).is_ok() {
            let failure = Failure::new(Exit::Busy, format!("a run is named {name} already"));
            return Err(failure.remedy(format_args!(
                "choose another name, or end it with rootbound stop {name}"
            )));
        }
        registry.remove_socket(&id);
        Ok(Self {
            listener: UnixListener::bind(registry.socket_path(&id)).or_failed(&what)?,
            socket: registry.path().join(format!("{id}.sock")),
        })
    }
}

impl Drop for TakenName {
    fn drop(&mut self) {
        let _ = std::fs::remove_file(&self.socket);
    }
}

/// Runs `command` to its end in the sandbox of the run `name`.
pub fn exec(name: &ShortName, command: Vec<OsString>, variables: &[Variable]) -> Outcome<Ending> {
    let channel = connect(name)?;
    let mut relay = Relay::new(Some(Job::Apart))?;
    let (streams, stream_files) = streams::for_command()?;
    let request = Request::Exec(Invocation {
        command,
        environment: environment::of(variables).into_iter().collect(),
        directory: std::env::current_dir().unwrap_or_default(),
        job: Job::Apart,
    });
    let lost = format!("the run {name} ended before the command did");
    let started = channel.send_with(&request, &streams.each_ref().map(AsFd::as_fd));
    started.and_then(|()| channel.receive::<Outcome>()).or_failed(&lost)??;
    streams::hand_over(streams)?;
    let ending = relay.until_the_end(&channel).map_err(|_| Failure::failed(lost));
    let written = stream_files.finish();
    relay.finish();
    written.and(ending).map(|(ending, _)| ending)
}

/// Ends the run `name`, and returns when it has written its report and let go of its mounts.
pub fn stop(name: &ShortName, grace: Duration) -> Outcome {
    // Init does not answer this connection. It passes it to `run`, where it is closed at the very end.
    let channel = connect(name)?;
    // A run that was suspended with Ctrl-Z could never finish. It made the socket, so it counts as the peer.
    if let Some(run) = getsockopt(&channel, PeerCredentials).ok().filter(|peer| peer.pid() > 0) {
        let _ = kill(Pid::from_raw(run.pid()), Signal::SIGCONT);
    }
    // A failure means that the run has just ended by itself.
    let sent = channel.send(&Request::Stop { grace });
    let _ = sent.and_then(|()| channel.receive::<()>());
    Ok(())
}

fn connect(name: &ShortName) -> Outcome<Channel> {
    let registry = Registry::open()?;
    match UnixStream::connect(registry.socket_path(&format!("{PREFIX}{name}"))) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
            let failure = Failure::bad_input(format!("no run is named {name} in {}", Escaped::path(registry.path())));
            Err(failure.remedy(format_args!(
                "rootbound run --name {name} starts one, and rootbound status lists them"
            )))
        }
        socket => Ok(socket.or_failed(format_args!("cannot reach the run {name}"))?.into()),
    }
}
