//! Decides which connections a sandbox may make. Nothing here opens a socket.

use std::collections::BTreeSet;
use std::net::IpAddr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::address::AddressKind;
use super::destination::{Destination, Host, HostName, LOCALHOST, canonical};
use super::options::{DEFAULT_PORTS, HostPattern, HostRule};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct HostList {
    /// Whether every public host is allowed, besides those that are listed.
    pub is_public: bool,
    /// What the command line and the agent's profile list.
    pub fixed: Vec<HostRule>,
    /// What the policy file lists. A reload replaces these.
    pub from_file: Vec<HostRule>,
}

/// Why a connection is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Objection {
    NotListed,
    /// The host is listed with other ports.
    OtherPort,
    /// The destination is this address, or its name resolves to it.
    NotPublic(IpAddr, AddressKind),
    /// The destination is allowed, but its port is open only through the proxy.
    NeedsProxy,
    TooMany,
}

impl HostList {
    fn rules(&self) -> impl Iterator<Item = &HostRule> {
        self.fixed.iter().chain(&self.from_file)
    }

    fn patterns_for(&self, port: u16) -> impl Iterator<Item = &HostPattern> {
        let for_port = self.rules().filter(move |rule| rule.ports().contains(&port));
        for_port.map(|rule| &rule.hosts)
    }

    /// The ports on which a program that knows nothing of proxies is served.
    pub(super) fn ports(&self) -> BTreeSet<u16> {
        let listed = self.rules().flat_map(HostRule::ports).copied();
        listed.chain(DEFAULT_PORTS).collect()
    }

    /// A lookup is a message to whoever serves the name, so only an allowed name is looked up.
    pub(super) fn may_resolve(&self, name: &HostName) -> bool {
        self.is_public || self.rules().any(|rule| rule.hosts.has_name(name))
    }

    /// The check that comes before any lookup. `own` has this machine's addresses.
    pub(super) fn admit(&self, destination: &Destination, own: &[IpNet]) -> Result<(), Objection> {
        match &destination.host {
            Host::Address(address) => self.admit_address(destination, *address, own),
            Host::Name(_) if self.is_public => Ok(()),
            Host::Name(name) if self.patterns_for(destination.port).any(|hosts| hosts.has_name(name)) => Ok(()),
            Host::Name(name) if self.may_resolve(name) => Err(Objection::OtherPort),
            Host::Name(_) => Err(Objection::NotListed),
        }
    }

    /// The check of an address that an admitted destination has turned out to have. Whoever owns a name can point it
    /// anywhere, so being allowed by name opens no address of the user's own network.
    pub(super) fn admit_address(
        &self,
        destination: &Destination,
        address: IpAddr,
        own: &[IpNet],
    ) -> Result<(), Objection> {
        use AddressKind::{LinkLocal, Loopback, Own, Public};
        let kind = AddressKind::of(address, own);
        let address = canonical(address);
        let is_listed = self.patterns_for(destination.port).any(|hosts| match hosts {
            HostPattern::Address(listed) => *listed == address,
            // A wide range must not open the machine itself, or a cloud's credentials, by accident.
            HostPattern::Range(range) => range.contains(&address) && !matches!(kind, Loopback | Own | LinkLocal),
            HostPattern::Endpoint(name) => {
                matches!(&destination.host, Host::Name(it) if it == name) && kind != LinkLocal
            }
            HostPattern::Name(_) | HostPattern::Beneath(_) => false,
        });
        match (kind, &destination.host) {
            _ if is_listed => Ok(()),
            (Public, Host::Address(_)) if !self.is_public => Err(Objection::NotListed),
            (Public, _) => Ok(()),
            _ => Err(Objection::NotPublic(address, kind)),
        }
    }
}

impl Objection {
    pub fn reason(self, destination: &Destination) -> String {
        match (self, &destination.host) {
            (Self::NotListed, _) => "the host is not on the list".into(),
            (Self::OtherPort, _) => "the host is on the list with other ports".into(),
            (Self::NotPublic(_, kind), Host::Address(_)) => format!("the address is {kind}"),
            (Self::NotPublic(address, kind), Host::Name(_)) => {
                format!("the name resolves to {address}, which is {kind}")
            }
            (Self::NeedsProxy, _) => {
                "a program that ignores the proxy variables gets only the default and listed ports".into()
            }
            (Self::TooMany, _) => "too many connections are open".into(),
        }
    }

    pub fn remedy(self, destination: &Destination, list: &HostList) -> String {
        let port = destination.port;
        let entry = match self {
            Self::TooMany => return "close some, or use --network host".into(),
            Self::NotPublic(LOCALHOST, _) => return format!("to allow it, use --host-port {port}"),
            Self::NotPublic(address, _) => format!("{}:{port}", Host::from(address)),
            Self::NotListed | Self::OtherPort | Self::NeedsProxy => destination.to_string(),
        };
        // By itself, `--allow-host` would close the rest of the internet.
        let mode = if list.is_public { "--network public " } else { "" };
        let quote = if entry.starts_with('[') { "'" } else { "" };
        format!("to allow it, use {mode}--allow-host {quote}{entry}{quote}")
    }
}

#[cfg(test)]
mod tests;
