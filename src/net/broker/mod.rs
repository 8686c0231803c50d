//! The broker: the one process that has sockets both in the sandbox's network and in the host's.
//!
//! `listeners` accepts the command's connections, and `http` serves those that take the broker for a proxy. `dial` checks
//! each against the list and connects on the host, perhaps by way of the user's own proxy (`upstream`), and `pump` carries
//! the bytes. `name_server` answers lookups, and `closed_ports` logs the attempts that no listener gets.

mod closed_ports;
mod dial;
mod http;
mod listeners;
mod name_server;
mod pump;
mod upstream;

use std::collections::{BTreeSet, HashSet};
use std::os::fd::OwnedFd;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::{Semaphore, mpsc, watch};

pub use upstream::is_proxy_variable;

use super::daemon_link::{BrokerEvent, MAX_REACHED};
use super::destination::Destination;
use super::inside::SocketMaker;
use super::list::{HostList, Objection};
use super::options::Publication;
use crate::sys::failure::{Context, Outcome};
use crate::sys::{self, Channel};
use closed_ports::ClosedPorts;
use dial::{ANSWERS_KEPT, Answers};
use name_server::Placeholders;
use upstream::Upstream;

const MAX_CONNECTIONS: usize = 4096;
/// The descriptors that a connection may need at once, and those that the broker needs besides.
const DESCRIPTORS_EACH: usize = 6;
const OWN_DESCRIPTORS: usize = 128;
/// Each lookup blocks one thread.
const MAX_LOOKUPS: usize = 64;

/// From `run`, with the channels to the socket maker, for events and for reloads attached. It is answered with an
/// outcome, and the broker ends when `run` closes its channel.
#[derive(Serialize, Deserialize)]
pub struct BrokerSetup {
    pub list: HostList,
    pub published: Vec<Publication>,
}

struct Broker {
    list: watch::Sender<HostList>,
    upstream: Upstream,
    answers: Mutex<Answers>,
    placeholders: Mutex<Placeholders>,
    socket_maker: SocketMaker,
    events: Channel,
    reached: Mutex<HashSet<String>>,
    /// The ports in the sandbox that are the broker's, or are left to a published server.
    taken_ports: Mutex<BTreeSet<u16>>,
    /// One for each open connection.
    slots: Semaphore,
}

/// Takes its setup from `run`, and serves until that channel is closed.
pub fn serve(run: Channel) -> Outcome {
    let lost = "the channel to rootbound run is broken";
    let (setup, attached) = run.receive_with::<BrokerSetup>().or_failed(lost)?;
    let channels = attached.try_into().map_err(|_| "no channels").or_failed(lost)?;
    // All but lookups happens on this one thread, so the tasks take turns at the blocking channels.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().max_blocking_threads(MAX_LOOKUPS).build();
    let runtime = runtime.or_failed("cannot start the broker")?;
    let outcome = runtime.block_on(async {
        let started = Broker::start(setup, channels);
        run.send(&started.as_ref().map(drop)).or_failed(lost)?;
        let (broker, mut closed_ports) = started?;
        tokio::select! {
            _ = tokio::task::spawn_blocking(move || run.receive::<()>()) => {}
            () = closed_ports.follow(broker) => {}
        }
        closed_ports.drain(broker);
        broker.events.send(&BrokerEvent::Ended).or_failed(lost)
    });
    // A lookup that hangs is not waited for.
    runtime.shutdown_background();
    outcome
}

impl Broker {
    fn start(
        setup: BrokerSetup,
        [socket_maker, events, reloads]: [OwnedFd; 3],
    ) -> Outcome<(&'static Self, ClosedPorts)> {
        let descriptors = sys::raise_descriptor_limit().saturating_sub(OWN_DESCRIPTORS);
        let broker: &'static Self = Box::leak(Box::new(Self {
            list: watch::Sender::new(setup.list),
            upstream: Upstream::new(|name| std::env::var_os(name))?,
            answers: Mutex::new(Answers::new(ANSWERS_KEPT)),
            placeholders: Mutex::default(),
            socket_maker: SocketMaker(socket_maker.into()),
            events: events.into(),
            reached: Mutex::default(),
            taken_ports: Mutex::default(),
            slots: Semaphore::new(MAX_CONNECTIONS.min(descriptors / DESCRIPTORS_EACH)),
        }));
        for publication in setup.published {
            broker.publish(publication)?;
        }
        broker.open_ports()?;
        broker.serve_names().or_failed("cannot answer lookups in the sandbox")?;
        tokio::spawn(broker.follow_reloads(reloads.into()));
        let closed_ports =
            ClosedPorts::open(&broker.socket_maker).or_failed("cannot watch the sandbox's closed ports")?;
        Ok((broker, closed_ports))
    }

    /// Each message has the hosts that the policy file lists now, and is answered with an outcome.
    async fn follow_reloads(&'static self, reloads: Channel) {
        let reloads = Arc::new(reloads);
        let (sender, mut lists) = mpsc::channel(1);
        let source = Arc::clone(&reloads);
        // It has a thread of its own, so that lookups which hang cannot delay a reload.
        std::thread::spawn(move || while source.receive().is_ok_and(|list| sender.blocking_send(list).is_ok()) {});
        while let Some(from_file) = lists.recv().await {
            self.list.send_modify(|list| list.from_file = from_file);
            let _ = reloads.send(&self.open_ports());
        }
    }

    fn refuse(&self, destination: &Destination, objection: Objection) {
        let _ = self.events.send(&BrokerEvent::Refused {
            destination: destination.to_string(),
            reason: objection.reason(destination),
            remedy: objection.remedy(destination, &self.list.borrow()),
        });
    }

    fn record_reached(&self, destination: &Destination) {
        let mut reached = self.reached.lock();
        let entry = destination.to_string();
        if reached.len() < MAX_REACHED && reached.insert(entry.clone()) {
            let _ = self.events.send(&BrokerEvent::Reached(entry));
        }
    }
}
