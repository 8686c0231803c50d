//! Gives the sandbox the network that its options ask for.
//!
//! For a network that is public or listed, [`BrokeredNetwork`] starts the two processes of `net` and connects the broker to
//! the root's daemon. `view` points the command's programs at the broker, and `reached` records the hosts that they used.

mod broker_process;
pub mod reached;
mod view;

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::fd::{AsFd, OwnedFd};

pub use broker_process::run_broker;
pub use view::show_broker;

use crate::config::Config;
use crate::daemon::control::registry::{Record, Registry};
use crate::daemon::control::{self, Ask};
use crate::net::inside::{NetworkNamespace, SocketMaker};
use crate::net::{BrokerSetup, HostList, HostRule, NetworkMode, ReachedHosts};
use crate::sandbox::processes::bubblewrap::{Bubblewrap, Sandbox};
use crate::sandbox::settings::environment::Environment;
use crate::sandbox::view::layout::Layout;
use crate::sys::Channel;
use crate::sys::child::Child;
use crate::sys::failure::{Context, Outcome};

/// The broker and the socket maker of a run. Dropping this ends both.
pub struct BrokeredNetwork {
    pub namespace: NetworkNamespace,
    broker: Sandbox,
    /// The daemon's ends of the broker's channels, until it has them.
    for_daemon: Vec<OwnedFd>,
    socket_maker: Child,
}

impl BrokeredNetwork {
    /// Does not wait for the broker. `environment` is the command's. The process must have one thread.
    pub fn start(
        bubblewrap: &Bubblewrap,
        layout: &Layout<'_>,
        config: &Config,
        environment: &Environment,
    ) -> Outcome<Self> {
        let setup = BrokerSetup {
            list: list_of(config, environment)?,
            published: config.run.network.publish.clone(),
        };
        let (socket_maker, namespace, process) = SocketMaker::start()?;
        let (events, their_events) = Channel::pair()?;
        let (reloads, their_reloads) = Channel::pair()?;
        let channels = [socket_maker, their_events, their_reloads].map(OwnedFd::from);
        let broker = broker_process::start(bubblewrap, layout, &setup, channels)?;
        Ok(Self {
            namespace,
            broker,
            for_daemon: vec![events.into(), reloads.into()],
            socket_maker: process,
        })
    }

    /// Returns once the broker serves, and the daemon of `root` keeps its log.
    pub fn attach_to(&mut self, registry: &Registry, root: &Record) -> Outcome {
        self.broker.wait_until_started()?;
        let channels = std::mem::take(&mut self.for_daemon);
        let attached = Vec::from_iter(channels.iter().map(AsFd::as_fd));
        control::ask_with(registry, root, &Ask::AttachBroker, &attached)
    }

    /// Returns once every refusal is in the log, with the entries that a list would need for this run.
    pub fn finish(self, registry: &Registry, root: &Record, failures: &mut Vec<String>) -> BTreeSet<String> {
        self.broker.channel.close();
        let asked = control::ask::<Option<ReachedHosts>>(registry, root, &Ask::Hosts { at_end: true });
        // A daemon that has died is reported with its refusals.
        let reached = asked.ok().flatten().unwrap_or_default();
        if reached.broker_died {
            failures.push("the network's broker died, and from then on the command had no network".into());
        }
        reached.entries
    }
}

impl Drop for BrokeredNetwork {
    fn drop(&mut self) {
        // The socket maker ends when the broker does.
        self.broker.channel.close();
        self.socket_maker.wait();
    }
}

fn list_of(config: &Config, environment: &Environment) -> Outcome<HostList> {
    let mut fixed = config.fixed_hosts.clone();
    for name in &config.run.network.model_url_env {
        let Some(url) = environment.get(OsStr::new(name)).filter(|url| !url.is_empty()) else {
            continue;
        };
        // The value is not shown, since a URL may hold a key.
        let rule = url.to_str().and_then(HostRule::of_endpoint).ok_or("it is not a URL");
        let rule = rule.or_bad_input(format_args!("cannot allow the host in {name}"));
        fixed.push(rule.map_err(|failure| failure.remedy("write it like https://example.com/v1, or unset it"))?);
    }
    Ok(HostList {
        is_public: config.run.network.mode() == NetworkMode::Public,
        fixed,
        from_file: config.file_hosts.clone(),
    })
}
