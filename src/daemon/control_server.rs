//! Answers the control socket. Only the mount's owner and root can use it.

use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use serde_json::{Value, to_value};

use super::logging::Logs;
use super::parts::Parts;
use crate::daemon::control::{Ask, Counters, HeldReport, Report, TIMEOUT};
use crate::fs::fuse::WorkerPool;
use crate::net::BrokerLink;
use crate::sys::Channel;

/// How many clients are answered at once. Each takes a thread and a descriptor.
const MAX_CLIENTS: usize = 16;

struct ControlServer {
    parts: Arc<Parts>,
    workers: Arc<WorkerPool>,
    logs: Logs,
    /// For the root of a sandbox whose network has a broker.
    broker: OnceLock<Arc<BrokerLink>>,
}

/// Serves `listener` on a new thread.
pub fn start(listener: UnixListener, parts: Arc<Parts>, workers: Arc<WorkerPool>, logs: Logs) -> io::Result<()> {
    let server = Arc::new(ControlServer {
        parts,
        workers,
        logs,
        broker: OnceLock::new(),
    });
    let thread = std::thread::Builder::new().name("control".into());
    thread.spawn(move || server.serve(&listener)).map(drop)
}

impl ControlServer {
    fn serve(self: Arc<Self>, listener: &UnixListener) {
        let owner = rustix::process::geteuid().as_raw();
        for socket in listener.incoming() {
            let Ok(socket) = socket else {
                // The process may be out of descriptors, and trying again at once would only spin.
                std::thread::sleep(Duration::from_millis(50));
                continue;
            };
            // A client can replace the rules, so this does not rely on the socket's mode alone.
            let peer = getsockopt(&socket, PeerCredentials);
            if !peer.is_ok_and(|peer| [owner, 0].contains(&peer.uid())) {
                continue;
            }
            // This loop holds one reference, and each client's thread another. One client too many is hung up on.
            if Arc::strong_count(&self) > MAX_CLIENTS {
                continue;
            }
            // With a thread of its own, a client that stalls delays no other.
            let server = Arc::clone(&self);
            let thread = std::thread::Builder::new().name("control-client".into());
            let _ = thread.spawn(move || server.answer(socket));
        }
    }

    fn answer(&self, socket: UnixStream) -> io::Result<()> {
        let channel = Channel::from(socket);
        channel.set_timeout(TIMEOUT)?;
        let answer = match channel.receive_with() {
            Ok((Ask::Status, _)) => Ok(to_value(self.report())?),
            Ok((Ask::Log { since }, _)) => Ok(to_value(self.parts.refusal_log.since(since))?),
            Ok((Ask::Explain { path }, _)) => Ok(to_value(self.parts.explain(&path))?),
            Ok((Ask::Reload { rules }, _)) => self.parts.reload(rules).map(Value::from),
            Ok((Ask::Checkpoint { name }, _)) => self.parts.checkpoint(name).map(Value::from),
            Ok((Ask::AttachBroker, channels)) => Ok(self.attach_broker(channels).map(|()| Value::Null)?),
            Ok((Ask::Hosts { at_end }, _)) => Ok(to_value(self.broker.get().map(|broker| broker.reached(at_end)))?),
            Ok((Ask::ReloadHosts { rules }, _)) => Ok(to_value(
                self.broker.get().map_or(Ok(()), |broker| broker.replace_list(rules)),
            )?),
            Err(error) if error.kind() == ErrorKind::InvalidData => Err(format!(
                "the daemon does not understand the request, and may be of another version: {error}"
            )),
            Err(error) => return Err(error),
        };
        channel.send(&answer)
    }

    fn attach_broker(&self, channels: Vec<OwnedFd>) -> io::Result<()> {
        let channels = channels.try_into().map_err(|_| ErrorKind::InvalidData)?;
        let link = BrokerLink::start(channels, Arc::clone(&self.parts.refusal_log))?;
        self.broker.set(link).map_err(|_| ErrorKind::AlreadyExists.into())
    }

    fn report(&self) -> Report {
        let Parts { mirror, guard, .. } = &*self.parts;
        Report {
            root_lost: self.parts.root.check().is_err(),
            cache: mirror.settings().cache,
            rules: guard.rules().set().clone(),
            features: mirror.features(),
            held: self.parts.holding.as_ref().map(|holding| HeldReport {
                waiting: holding.waiting().ok(),
                remedy: holding.how_to_review(),
            }),
            cloned_settings: guard.cloned_settings(),
            written_unseen: self.parts.written_unseen(),
            counters: Counters {
                usage: mirror.usage(),
                git_changes: guard.git_changes(),
                totals: self.parts.refusal_log.totals(),
                requests: self.workers.requests(),
                lost_lines: self.logs.lost(),
            },
        }
    }
}
