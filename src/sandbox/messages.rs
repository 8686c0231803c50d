//! What `run` and the sandbox's init say to each other over their channel.

use std::ffi::OsString;
use std::io;
use std::os::fd::RawFd;
use std::path::PathBuf;

use nix::sys::signalfd::SignalFd;
use rustix::event::{PollFd, PollFlags, poll};
use serde::{Deserialize, Serialize};

use super::home::HomeFile;
use super::relay::Ending;
use crate::path::exact_path;
use crate::sys::Channel;

/// The first message to init. Nothing of it passes through bubblewrap's arguments or environment.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub command: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    #[serde(with = "exact_path")]
    pub directory: PathBuf,
    /// The private directories, and the mode to give each. Bubblewrap can set one only from 0.5 on.
    pub private_dirs: Vec<(OsString, u32)>,
    pub files: Vec<HomeFile>,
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
    /// Answered with [`InitReport::StillStopped`].
    ConfirmStop,
}

/// What init tells `run` after it has answered the [`Launch`].
#[derive(Serialize, Deserialize)]
pub enum InitReport {
    Stopped(i32),
    StillStopped(bool),
    Ended(Ending),
}

/// Waits for a message, the end of `channel` or one of `signals`. Returns false if there is only a signal.
pub fn wait_for_message(channel: &Channel, signals: &SignalFd) -> io::Result<bool> {
    let mut fds = [PollFd::new(channel, PollFlags::IN), PollFd::new(signals, PollFlags::IN)];
    rustix::io::retry_on_intr(|| poll(&mut fds, None))?;
    Ok(!fds[0].revents().is_empty())
}
