//! The control socket: one line of JSON in, one out. Only the mount's owner can reach it.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::Arc;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::registry::{Record, Registry};
use crate::failure::{Context, Failure, Outcome};
use crate::fuse::Session;
use crate::journal::Totals;
use crate::mirror::{Cache, Features, Mirror, Usage};
use crate::rules::RuleSet;

const MAX_REQUEST: u64 = 4 << 20;
const TIMEOUT: Duration = Duration::from_secs(5);
/// A reload returns only when every cached name has been compared with the new rules.
const RELOAD_TIMEOUT: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ask {
    /// Answered with a [`Report`].
    Status,
    /// Answered with the journal's events after this one.
    Log { since: u64 },
    /// Answered with an explanation of this path, which is relative to the root.
    Explain { path: Vec<u8> },
    /// Answered with nothing.
    Reload { rules: RuleSet },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Report {
    pub root_lost: bool,
    pub cache: Cache,
    pub rules: RuleSet,
    pub features: Features,
    pub counters: Counters,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Counters {
    #[serde(flatten)]
    pub usage: Usage,
    #[serde(flatten)]
    pub journal: Totals,
    pub requests: BTreeMap<String, u64>,
}

pub fn is_listening(registry: &Registry, id: &str) -> bool {
    UnixStream::connect(registry.socket_path(id)).is_ok()
}

pub fn ask<T: DeserializeOwned>(registry: &Registry, record: &Record, question: &Ask) -> Outcome<T> {
    let exchange = || -> io::Result<Result<T, String>> {
        let mut socket = UnixStream::connect(registry.socket_path(&record.id))?;
        socket.set_read_timeout(Some(if matches!(question, Ask::Reload { .. }) {
            RELOAD_TIMEOUT
        } else {
            TIMEOUT
        }))?;
        socket.write_all((serde_json::to_string(question)? + "\n").as_bytes())?;
        Ok(serde_json::from_reader(BufReader::new(socket))?)
    };
    exchange()
        .or_failed(format_args!("the daemon (pid {}) does not answer", record.pid))?
        .map_err(Failure::bad_input)
}

pub(super) fn listen(listener: UnixListener, mirror: Arc<Mirror>, session: Session) -> io::Result<()> {
    let owner = rustix::process::geteuid();
    let serve = move || {
        for socket in listener.incoming() {
            let Ok(socket) = socket.inspect_err(|_| std::thread::sleep(Duration::from_millis(50))) else {
                continue;
            };
            if rustix::net::sockopt::socket_peercred(&socket).is_ok_and(|peer| peer.uid == owner || peer.uid.is_root())
            {
                // A client that hangs up or stalls is its own problem.
                let _ = answer(&socket, &mirror, &session);
            }
        }
    };
    std::thread::Builder::new()
        .name("control".into())
        .spawn(serve)
        .map(drop)
}

fn answer(mut socket: &UnixStream, mirror: &Mirror, session: &Session) -> io::Result<()> {
    socket
        .set_read_timeout(Some(TIMEOUT))
        .and(socket.set_write_timeout(Some(TIMEOUT)))?;
    let mut line = String::new();
    BufReader::new(socket.take(MAX_REQUEST)).read_line(&mut line)?;
    let answer = match serde_json::from_str(&line) {
        Ok(Ask::Status) => Ok(serde_json::to_value(report(mirror, session))?),
        Ok(Ask::Log { since }) => Ok(serde_json::to_value(mirror.journal().since(since))?),
        Ok(Ask::Explain { path }) => Ok(serde_json::to_value(mirror.explain(&path))?),
        Ok(Ask::Reload { rules }) => mirror.replace_rules(rules).map(|()| {
            tracing::info!("new rules are in force");
            serde_json::Value::Null
        }),
        Err(error) => Err(format!(
            "the daemon does not understand the request, and may be of another version: {error}"
        )),
    };
    socket.write_all(&serde_json::to_vec(&answer)?)
}

fn report(mirror: &Mirror, session: &Session) -> Report {
    Report {
        root_lost: mirror.root().check().is_err(),
        cache: mirror.cache(),
        rules: mirror.rules(),
        features: mirror.features(),
        counters: Counters {
            usage: mirror.usage(),
            journal: mirror.journal().totals(),
            requests: session.requests(),
        },
    }
}
