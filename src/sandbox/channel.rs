//! What `run` and its helper processes say to each other: JSON, each message after its length.

use std::ffi::OsString;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;

use nix::sys::signalfd::SignalFd;
use rustix::event::{PollFd, PollFlags, poll};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::home::Setting;
use super::relay::Ending;
use crate::failure::{Context, Outcome};
use crate::path::exact_path;

const MAX_MESSAGE: u64 = 64 << 20;

/// The first message to init. Nothing of it passes through bubblewrap's arguments or environment.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    #[serde(with = "exact_path")]
    pub directory: PathBuf,
    pub files: Vec<Setting>,
    /// The inherited descriptors that are to be the command's standard streams.
    pub streams: [RawFd; 3],
    pub job: Job,
}

/// The command's process group.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Job {
    /// That of `run`, which a script or the rest of a pipeline may be in too.
    Shared,
    /// Its own, which gets the terminal. A shell in the sandbox needs a group that it can name.
    Own,
}

/// What `run` tells init after the [`Launch`].
#[derive(Serialize, Deserialize)]
pub enum Order {
    /// `run` has received `signal`. `foreground` says whether its process group has the terminal.
    Deliver { signal: i32, foreground: bool },
    /// Answered with [`Progress::StillStopped`].
    ConfirmStop,
}

/// What init tells `run` after it has answered the [`Launch`].
#[derive(Serialize, Deserialize)]
pub enum Progress {
    Stopped(i32),
    StillStopped(bool),
    Ended(Ending),
}

pub struct Channel(UnixStream);

impl Channel {
    pub fn pair() -> Outcome<(Self, OwnedFd)> {
        let (ours, theirs) = UnixStream::pair().or_failed("cannot make a socket")?;
        Ok((Self(ours), theirs.into()))
    }

    pub fn from_stdin() -> io::Result<Self> {
        Ok(Self(io::stdin().as_fd().try_clone_to_owned()?.into()))
    }

    pub fn send(&self, message: &impl Serialize) -> io::Result<()> {
        let json = serde_json::to_vec(message)?;
        (&self.0).write_all(&[&(json.len() as u64).to_ne_bytes()[..], &json].concat())
    }

    pub fn receive<T: DeserializeOwned>(&self) -> io::Result<T> {
        let (mut length, mut json) = ([0; 8], Vec::new());
        (&self.0).read_exact(&mut length)?;
        (&self.0)
            .take(u64::from_ne_bytes(length).min(MAX_MESSAGE))
            .read_to_end(&mut json)?;
        Ok(serde_json::from_slice(&json)?)
    }

    /// Waits for a message, the end of the channel or one of `signals`. Returns false if there is only a signal.
    pub fn wait(&self, signals: &SignalFd) -> io::Result<bool> {
        let mut fds =
            [self.0.as_fd(), signals.as_fd()].map(|fd: BorrowedFd| PollFd::from_borrowed_fd(fd, PollFlags::IN));
        rustix::io::retry_on_intr(|| poll(&mut fds, None))?;
        Ok(!fds[0].revents().is_empty())
    }

    pub fn close(&self) {
        let _ = self.0.shutdown(Shutdown::Both);
    }
}
