//! How commands find a running mount and talk to it: the registry of mounts, and the client of the control socket.
//!
//! `registry` is the user's runtime directory, with a record and a socket for each mount, and `status` lists them. A
//! connection carries one [`Ask`] and one answer. Both ends are of the same release.

pub mod registry;
pub mod status;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::BorrowedFd;
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use rustix::io::Errno;
use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::fs::{Cache, Features, Usage};
use crate::net::HostRule;
use crate::refusals::log::Totals;
use crate::rules::RuleSet;
use crate::sys::Channel;
use crate::sys::failure::{Context, Failure, Outcome};
use registry::{Record, Registry};

/// How long either side waits for the other.
pub const TIMEOUT: Duration = Duration::from_secs(5);
/// A reload returns only when every cached name has been compared with the new rules. A checkpoint may copy large files.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(600);

/// A request to a daemon.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ask {
    /// Answered with a [`Report`].
    Status,
    /// Answered with the refusal log's events after this one.
    Log { since: u64 },
    /// Answered with an explanation of this path, which is relative to the root.
    Explain { path: Vec<u8> },
    /// Answered with the files that are still open against the new rules.
    Reload { rules: RuleSet },
    /// Answered with the id of the new checkpoint.
    Checkpoint { name: Option<String> },
    /// From `run`, with the two channels of its network's broker attached.
    AttachBroker,
    /// Answered with what the broker has reached, or with null if this daemon has no broker.
    Hosts { at_end: bool },
    /// What the policy file lists now. Answered with an outcome, which is a success if this daemon has no broker.
    ReloadHosts { rules: Vec<HostRule> },
}

/// What a daemon says of itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub root_lost: bool,
    pub cache: Cache,
    pub rules: RuleSet,
    pub features: Features,
    /// `None` without `--hold`.
    pub held: Option<HeldReport>,
    /// The settings that have come with new repositories, escaped.
    pub cloned_settings: Vec<String>,
    /// The files that were open for writing, with passthrough, when they became guarded. They are escaped.
    pub written_unseen: Vec<String>,
    pub counters: Counters,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HeldReport {
    /// How many changes wait for a review. `None` if the store cannot be read.
    pub waiting: Option<usize>,
    pub remedy: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counters {
    #[serde(flatten)]
    pub usage: Usage,
    /// Requests to change git's own files or an ignore file.
    pub git_changes: u64,
    #[serde(flatten)]
    pub totals: Totals,
    pub requests: BTreeMap<String, u64>,
    pub lost_lines: LostLines,
}

/// How many lines each log has missed, because it was not read or could not be written.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct LostLines {
    pub log: u64,
    pub audit_log: u64,
}

/// Whether the daemon is alive. One that is stopped or stuck listens too.
pub fn is_listening(registry: &Registry, id: &str) -> bool {
    matches!(connect(registry, id), Ok(_) | Err(Errno::AGAIN))
}

/// The pid of the live daemon, as this process's pid namespace has it. It is 0 if the daemon is outside that.
pub fn listener_pid(registry: &Registry, id: &str) -> Option<u32> {
    let credentials = getsockopt(&connect(registry, id).ok()?, PeerCredentials).ok()?;
    credentials.pid().try_into().ok()
}

/// Connections to a stopped daemon pile up. Once its socket takes no more, this gives `EAGAIN`, where an ordinary
/// connect would wait for ever.
fn connect(registry: &Registry, id: &str) -> rustix::io::Result<UnixStream> {
    let flags = SocketFlags::NONBLOCK | SocketFlags::CLOEXEC;
    let socket = rustix::net::socket_with(AddressFamily::UNIX, SocketType::STREAM, flags, None)?;
    rustix::net::connect(&socket, &SocketAddrUnix::new(registry.socket_path(id))?)?;
    rustix::io::ioctl_fionbio(&socket, false)?;
    Ok(socket.into())
}

/// Sends `question` to the daemon of `record`. `T` is the type of the answer, which [`Ask`] names.
pub fn ask<T: DeserializeOwned>(registry: &Registry, record: &Record, question: &Ask) -> Outcome<T> {
    ask_with(registry, record, question, &[])
}

pub fn ask_with<T: DeserializeOwned>(
    registry: &Registry,
    record: &Record,
    question: &Ask,
    attached: &[BorrowedFd<'_>],
) -> Outcome<T> {
    let timeout = match question {
        Ask::Reload { .. } | Ask::Checkpoint { .. } => RELOAD_TIMEOUT,
        _ => TIMEOUT,
    };
    let exchange = || -> io::Result<Result<T, String>> {
        let channel = Channel::from(connect(registry, &record.id)?);
        channel.set_timeout(timeout)?;
        channel.send_with(question, attached)?;
        channel.receive()
    };
    exchange()
        .or_failed(format_args!("the daemon (pid {}) does not answer", record.pid))?
        .map_err(Failure::bad_input)
}
