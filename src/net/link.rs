//! The daemon's end of its channels to the broker. Through it, a refused connection gets into the same log as a
//! refused file, although the broker can reach no file and no control socket.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};
use serde::{Deserialize, Serialize};

use super::messages::{BrokerNews, MAX_REACHED, NewList};
use super::options::HostRule;
use crate::refusals::log::Journal;
use crate::sys::Channel;
use crate::sys::failure::{Context, Outcome};

const PATIENCE: Duration = Duration::from_secs(3);

pub struct BrokerLink {
    orders: Mutex<Channel>,
    /// The flag says that the last news has been read.
    heard: Mutex<(ReachedHosts, bool)>,
    ended: Condvar,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ReachedHosts {
    /// As `--allow-host` takes them.
    pub entries: BTreeSet<String>,
    pub broker_died: bool,
}

impl BrokerLink {
    /// Reads the news on a new thread.
    pub fn start([news, orders]: [OwnedFd; 2], journal: Arc<Journal>) -> io::Result<Arc<Self>> {
        let orders = UnixStream::from(orders);
        orders.set_read_timeout(Some(PATIENCE))?;
        let link = Arc::new(Self {
            orders: Mutex::new(orders.into()),
            heard: Mutex::default(),
            ended: Condvar::new(),
        });
        let reader = Arc::clone(&link);
        let thread = std::thread::Builder::new().name("network".into());
        thread.spawn(move || reader.read(&UnixStream::from(news).into(), &journal))?;
        Ok(link)
    }

    fn read(&self, news: &Channel, journal: &Journal) {
        let broker_died = loop {
            match news.receive() {
                Ok(BrokerNews::Refused {
                    destination,
                    reason,
                    remedy,
                }) => journal.refused_connection(&destination, &reason, &remedy),
                // The broker talks to the command, so what it says is checked before it can get into a policy file.
                Ok(BrokerNews::Reached(entry)) => {
                    let entries = &mut self.heard.lock().0.entries;
                    if entries.len() < MAX_REACHED && entry.trim() == entry && entry.parse::<HostRule>().is_ok() {
                        entries.insert(entry);
                    }
                }
                Ok(BrokerNews::Ended) => break false,
                Err(_) => break true,
            }
        };
        let mut heard = self.heard.lock();
        (heard.0.broker_died, heard.1) = (broker_died, true);
        self.ended.notify_all();
    }

    /// With `at_end`, it first waits for the last news of a broker that has been told to end.
    pub fn reached(&self, at_end: bool) -> ReachedHosts {
        let mut heard = self.heard.lock();
        self.ended
            .wait_while_for(&mut heard, |(_, is_over)| at_end && !*is_over, PATIENCE);
        heard.0.clone()
    }

    pub fn replace_list(&self, from_file: Vec<HostRule>) -> Outcome {
        let orders = self.orders.lock();
        let answer = orders.send(&NewList(from_file)).and_then(|()| orders.receive());
        answer.or_failed("the network's broker does not answer")?
    }
}
