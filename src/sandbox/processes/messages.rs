//! What `run` and the sandbox's init say to each other over their channel.

use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::relay::Ending;
use crate::sandbox::ending::discarded::Discarded;
use crate::sys::path::exact_path;

/// The first message to init, once that has sent its mount namespace. The socket of a named run is attached. Nothing of
/// it passes through bubblewrap's arguments or environment.
#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub first: Invocation,
    /// The directories that the command is given.
    pub roots: Vec<OsString>,
    /// The private directories, and the mode to give each. Bubblewrap can set one only from 0.5 on.
    pub private_dirs: Vec<(OsString, u32)>,
    /// The directories in which what is left at the end is named to the user.
    pub watched_dirs: Vec<OsString>,
    pub files: Vec<HomeFile>,
    /// The inherited descriptors that are to be the command's standard streams.
    pub streams: [RawFd; 3],
}

/// A command, and how to start it.
#[derive(Serialize, Deserialize)]
pub struct Invocation {
    pub command: Vec<OsString>,
    pub environment: Vec<(OsString, OsString)>,
    #[serde(with = "exact_path")]
    pub directory: PathBuf,
    pub job: Job,
}

/// A file to put in the home, unless that has one of this name.
#[derive(Serialize, Deserialize)]
pub struct HomeFile {
    #[serde(with = "exact_path")]
    pub path: PathBuf,
    pub content: HomeContent,
}

#[derive(Serialize, Deserialize)]
pub enum HomeContent {
    Text(Vec<u8>),
    Link(OsString),
}

/// The first message on a connection to a named run.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The standard streams are attached, and the environment is added to the first command's. What follows is as for the
    /// [`Launch`].
    Exec(Invocation),
    /// Every process gets SIGTERM, and after `grace` SIGKILL.
    Stop { grace: Duration },
}

/// The command's process group.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Job {
    /// That of `run`, which a script or the rest of a pipeline may be in too.
    Shared,
    /// Its own, which gets the terminal. A shell in the sandbox needs a group that it can name.
    Own,
    /// Its own, in a session without a terminal. For `exec`, whose caller is in another session than the sandbox.
    Apart,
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
    /// `rootbound stop` has been called. Its connection is attached.
    Stopping,
    Ended(Ending, Discarded),
}
