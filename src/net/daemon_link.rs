//! The daemon's end of its channels to the broker. Through it, a refused connection gets into the same log as a
//! refused file, although the broker can reach no file and no control socket.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use super::options::HostRule;
use crate::refusals::log::RefusalLog;
use crate::sys::Channel;
use crate::sys::failure::{Context, Outcome};

const PATIENCE: Duration = Duration::from_secs(3);
/// How many entries are recorded as reached.
pub(super) const MAX_REACHED: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub(super) enum BrokerEvent {
    Refused {
        destination: String,
        reason: String,
        remedy: String,
    },
    /// An entry that a list would need for a connection that was made. Each is sent once.
    Reached(String),
    /// Nothing follows. Without this, the broker has died.
    Ended,
}

pub struct BrokerLink {
    reloads: Mutex<Channel>,
    reached: Mutex<ReachedHosts>,
    ended: Condvar,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReachedHosts {
    /// As `--allow-host` takes them.
    pub entries: BTreeSet<String>,
    pub broker_died: bool,
    /// Whether the broker's last event has been read.
    is_complete: bool,
}

impl BrokerLink {
    /// Reads the events on a new thread.
    pub fn start([events, reloads]: [OwnedFd; 2], refusal_log: Arc<RefusalLog>) -> io::Result<Arc<Self>> {
        let reloads = Channel::from(reloads);
        reloads.set_timeout(PATIENCE)?;
        let link = Arc::new(Self {
            reloads: Mutex::new(reloads),
            reached: Mutex::default(),
            ended: Condvar::new(),
        });
        let reader = Arc::clone(&link);
        let thread = std::thread::Builder::new().name("network".into());
        thread.spawn(move || reader.read(&events.into(), &refusal_log))?;
        Ok(link)
    }

    fn read(&self, events: &Channel, refusal_log: &RefusalLog) {
        let broker_died = loop {
            match events.receive() {
                Ok(BrokerEvent::Refused {
                    destination,
                    reason,
                    remedy,
                }) => refusal_log.refused_connection(&destination, &reason, &remedy),
                // The broker talks to the command, so what it says is checked before it can get into a policy file.
                Ok(BrokerEvent::Reached(entry)) => {
                    let entries = &mut self.reached.lock().entries;
                    if entries.len() < MAX_REACHED && entry.trim() == entry && entry.parse::<HostRule>().is_ok() {
                        entries.insert(entry);
                    }
                }
                Ok(BrokerEvent::Ended) => break false,
                Err(_) => break true,
            }
        };
        let mut reached = self.reached.lock();
        reached.broker_died = broker_died;
        reached.is_complete = true;
        self.ended.notify_all();
    }

    /// With `at_end`, it first waits for the last event of a broker that has been told to end.
    pub fn reached(&self, at_end: bool) -> ReachedHosts {
        let mut reached = self.reached.lock();
        let must_wait = |reached: &mut ReachedHosts| at_end && !reached.is_complete;
        self.ended.wait_while_for(&mut reached, must_wait, PATIENCE);
        reached.clone()
    }

    pub fn replace_list(&self, from_file: Vec<HostRule>) -> Outcome {
        let reloads = self.reloads.lock();
        let answer = reloads.send(&from_file).and_then(|()| reloads.receive());
        answer.or_failed("the network's broker does not answer")?
    }
}
