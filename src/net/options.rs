//! The values of the network's options, as users write them.

use std::net::IpAddr;
use std::str::FromStr;

use ipnet::IpNet;
use serde::{Deserialize, Serialize};

use super::destination::{Destination, Host, HostName, LOCALHOST, canonical};

/// The ports of a host that is listed without one.
pub const DEFAULT_PORTS: [u16; 3] = [80, 443, 22];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum NetworkMode {
    /// The host's own, with its loopback and its local network
    Host,
    /// The public internet, and what is listed
    Public,
    /// Only what is listed
    Listed,
    /// Nothing
    None,
}

impl NetworkMode {
    pub fn has_broker(self) -> bool {
        matches!(self, Self::Public | Self::Listed)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Port(pub u16);

/// A server in the sandbox that is shown on the host's loopback.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Publication {
    pub on_host: u16,
    pub inside: u16,
}

/// One entry of the list.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct HostRule {
    pub(super) hosts: HostPattern,
    port: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum HostPattern {
    Name(HostName),
    /// The names beneath this one.
    Beneath(HostName),
    /// The name in a model's base URL, which may well be in the user's own network.
    Endpoint(HostName),
    Address(IpAddr),
    Range(IpNet),
}

impl FromStr for Port {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let port = text.parse().ok().filter(|&port| port != 0);
        port.map(Self).ok_or("expected one port, from 1 to 65535".into())
    }
}

impl FromStr for Publication {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (on_host, inside) = text.split_once(':').unwrap_or((text, text));
        let (Ok(Port(on_host)), Ok(Port(inside))) = (on_host.parse(), inside.parse()) else {
            return Err("expected PORT or HOST_PORT:PORT, such as 5173 or 8080:3000".into());
        };
        if inside < 1024 {
            return Err(format!(
                "no server in the sandbox can have port {inside}; move it to 1024 or above"
            ));
        }
        Ok(Self { on_host, inside })
    }
}

impl HostRule {
    /// The entry for the model's base URL `url`, if that is a URL.
    pub fn of_endpoint(url: &str) -> Option<Self> {
        let Destination { host, port } = Destination::of(&url.trim().parse().ok()?)?;
        let hosts = match host {
            Host::Name(name) => HostPattern::Endpoint(name),
            Host::Address(address) => HostPattern::Address(address),
        };
        Some(Self {
            hosts,
            port: Some(port),
        })
    }

    pub(super) fn ports(&self) -> &[u16] {
        self.port.as_ref().map_or(&DEFAULT_PORTS, std::slice::from_ref)
    }
}

/// What `--host-port` stands for.
impl From<Port> for HostRule {
    fn from(Port(port): Port) -> Self {
        Self {
            hosts: HostPattern::Address(LOCALHOST),
            port: Some(port),
        }
    }
}

impl FromStr for HostRule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        // The colons of an IPv6 address start no port, unless the address is in brackets.
        let (hosts, port) = match text.rsplit_once(':') {
            Some((hosts, port)) if hosts.ends_with(']') || !hosts.contains(':') => (hosts, Some(port)),
            _ => (text, None),
        };
        match (HostPattern::parse(hosts), port.map(Port::from_str).transpose()) {
            (Some(hosts), Ok(port)) => Ok(Self {
                hosts,
                port: port.map(|port| port.0),
            }),
            _ => Err(advice_on(text).into()),
        }
    }
}

impl HostPattern {
    fn parse(text: &str) -> Option<Self> {
        let unbracketed = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
        match unbracketed.unwrap_or(text).parse::<IpNet>() {
            Ok(one) if one.prefix_len() == one.max_prefix_len() => return Some(Self::Address(canonical(one.addr()))),
            Ok(range) => return Some(Self::Range(range)),
            Err(_) => {}
        }
        let domain = text.strip_prefix("*.");
        match (Host::parse(domain.unwrap_or(text))?, domain) {
            (Host::Name(name), Some(_)) => Some(Self::Beneath(name)),
            (Host::Name(name), None) => Some(Self::Name(name)),
            (Host::Address(address), None) => Some(Self::Address(address)),
            (Host::Address(_), Some(_)) => None,
        }
    }

    pub(super) fn has_name(&self, name: &HostName) -> bool {
        match self {
            Self::Name(listed) | Self::Endpoint(listed) => listed == name,
            Self::Beneath(domain) => name.is_beneath(domain),
            Self::Address(_) | Self::Range(_) => false,
        }
    }
}

fn advice_on(text: &str) -> &'static str {
    if text.contains("://") || text.contains('@') {
        "write the host alone, as in example.com or example.com:8443: a scheme, user or path cannot be checked"
    } else if text.contains([',', ' ', ';']) {
        "give one host and at most one port at a time"
    } else if text == "*" || text.starts_with("*:") {
        "--network public allows every public host"
    } else if !text.is_ascii() {
        "write an international name in its ASCII form, with xn--"
    } else {
        "expected HOST[:PORT], such as example.com, *.example.com, db.example.com:5432, 10.0.0.0/24 or [fd00::1]:443"
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_published_port_is_one_that_a_server_in_the_sandbox_can_have() {
        let parse = |text: &str| text.parse().ok().map(|it: Publication| (it.on_host, it.inside));
        assert_eq!(parse("5173"), Some((5173, 5173)));
        assert_eq!(parse("80:3000"), Some((80, 3000)));
        for text in ["8080:80", "0:3000", "65536", "1:2:3000", ""] {
            assert_eq!(parse(text), None, "{text}");
        }
    }

    #[test]
    fn the_colons_of_an_address_start_a_port_only_after_brackets() {
        let ports = |text: &str| text.parse::<HostRule>().unwrap().ports().to_vec();
        assert_eq!(ports("fd00::1:443"), DEFAULT_PORTS);
        assert_eq!(ports("[fd00::1]:8443"), [8443]);
    }

    #[test]
    fn each_common_mistake_in_a_host_gets_its_own_advice() {
        let advice = |text: &str| text.parse::<HostRule>().unwrap_err();
        assert!(advice("https://a.test").contains("host alone"));
        assert!(advice("a.test,b.test").contains("one host"));
        assert!(advice("*").contains("--network public"));
        assert!(advice("bücher.test").contains("xn--"));
    }
}
