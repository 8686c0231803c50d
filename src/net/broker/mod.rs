//! The broker: the one process that has sockets both in the sandbox's network and in the host's.

mod dial;
mod http;
mod knocks;
mod listeners;
mod names;
mod pump;
mod upstream;

use std::collections::{BTreeSet, HashSet};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc, watch};

pub use upstream::is_proxy_variable;

use super::destination::Destination;
use super::inside::Porter;
use super::list::{HostList, Objection};
use super::messages::{BrokerNews, BrokerPlan, MAX_REACHED, NewList};
use crate::sys::failure::{Context, Outcome};
use crate::sys::{self, Channel};
use dial::Resolver;
use knocks::Taps;
use names::StandIns;
use upstream::Upstream;

const MAX_CONNECTIONS: usize = 4096;
/// The descriptors that a connection may need at once, and those that the broker needs besides.
const DESCRIPTORS_EACH: usize = 6;
const OWN_DESCRIPTORS: usize = 128;
/// Each lookup blocks one thread.
const MAX_LOOKUPS: usize = 64;

struct Broker {
    list: watch::Sender<HostList>,
    upstream: Upstream,
    resolver: Resolver,
    stand_ins: Mutex<StandIns>,
    porter: Porter,
    news: Channel,
    reached: Mutex<HashSet<String>>,
    /// The ports in the sandbox that are the broker's, or are left to a published server.
    taken_ports: Mutex<BTreeSet<u16>>,
    /// One for each open connection.
    slots: Semaphore,
}

/// Takes its plan from `run`, and serves until that channel is closed.
pub fn serve(run: Channel) -> Outcome {
    let lost = "the channel to rootbound run is broken";
    let (plan, attached) = run.receive_with::<BrokerPlan>().or_failed(lost)?;
    let channels = attached.try_into().map_err(|_| "no channels").or_failed(lost)?;
    // All but lookups happens on this one thread, so the tasks take turns at the blocking channels.
    let mut builder = tokio::runtime::Builder::new_current_thread();
    let runtime = builder.enable_all().max_blocking_threads(MAX_LOOKUPS).build();
    let runtime = runtime.or_failed("cannot start the broker")?;
    let outcome = runtime.block_on(async {
        let started = Broker::start(plan, channels);
        run.send(&started.as_ref().map(drop)).or_failed(lost)?;
        let (broker, mut taps) = started?;
        tokio::select! {
            _ = tokio::task::spawn_blocking(move || run.receive::<()>()) => {}
            () = taps.follow(broker) => {}
        }
        taps.drain(broker);
        broker.news.send(&BrokerNews::Ended).or_failed(lost)
    });
    // A lookup that hangs is not waited for.
    runtime.shutdown_background();
    outcome
}

impl Broker {
    fn start(plan: BrokerPlan, [porter, news, orders]: [OwnedFd; 3]) -> Outcome<(&'static Self, Taps)> {
        let descriptors = sys::raise_descriptor_limit().saturating_sub(OWN_DESCRIPTORS);
        let broker: &'static Self = Box::leak(Box::new(Self {
            list: watch::Sender::new(plan.list),
            upstream: Upstream::from_environment()?,
            resolver: Resolver::default(),
            stand_ins: Mutex::default(),
            porter: porter.into(),
            news: UnixStream::from(news).into(),
            reached: Mutex::default(),
            taken_ports: Mutex::default(),
            slots: Semaphore::new(MAX_CONNECTIONS.min(descriptors / DESCRIPTORS_EACH)),
        }));
        plan.published
            .iter()
            .try_for_each(|&publication| broker.publish(publication))?;
        broker.open_ports()?;
        broker.serve_names().or_failed("cannot answer lookups in the sandbox")?;
        tokio::spawn(broker.follow_reloads(UnixStream::from(orders).into()));
        let taps = Taps::open(&broker.porter).or_failed("cannot watch the sandbox's closed ports")?;
        Ok((broker, taps))
    }

    async fn follow_reloads(&'static self, orders: Channel) {
        let (orders, (sender, mut lists)) = (Arc::new(orders), mpsc::channel(1));
        let source = Arc::clone(&orders);
        // It has a thread of its own, so that lookups which hang cannot delay a reload.
        std::thread::spawn(move || while source.receive().is_ok_and(|list| sender.blocking_send(list).is_ok()) {});
        while let Some(NewList(from_file)) = lists.recv().await {
            self.list.send_modify(|list| list.from_file = from_file);
            let _ = orders.send(&self.open_ports());
        }
    }

    fn refuse(&self, destination: &Destination, objection: Objection) {
        let _ = self.news.send(&BrokerNews::Refused {
            destination: destination.to_string(),
            reason: objection.reason(destination),
            remedy: objection.remedy(destination, &self.list.borrow()),
        });
    }

    fn record_reached(&self, destination: &Destination) {
        let (mut reached, entry) = (self.reached.lock(), destination.to_string());
        if reached.len() < MAX_REACHED && reached.insert(entry.clone()) {
            let _ = self.news.send(&BrokerNews::Reached(entry));
        }
    }
}
