//! Where a connection is to go. Every check works on these parsed values, and none on a spelling.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use serde::{Deserialize, Serialize};

/// Stands for every way to say "this machine": `localhost`, `::1` and the unspecified addresses.
pub const LOCALHOST: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// A DNS name in lower case, without a final dot, that no resolver takes for an address.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct HostName(String);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Host {
    Name(HostName),
    /// As [`canonical`] gives it.
    Address(IpAddr),
}

/// It is shown as `--allow-host` takes it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, derive_more::Display)]
#[display("{host}:{port}")]
pub struct Destination {
    pub host: Host,
    pub port: u16,
}

impl HostName {
    fn parse(text: &str) -> Option<Self> {
        let name = text.strip_suffix('.').unwrap_or(text).to_ascii_lowercase();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '_';
        let is_label = |label: &str| (1..=63).contains(&label.len()) && label.chars().all(is_plain);
        // The C library reads `2130706433`, `127.1` and `0x7f.1` as addresses, and so may an upstream proxy.
        let last = name.rsplit('.').next()?;
        let is_number = match last.strip_prefix("0x") {
            Some(digits) => digits.chars().all(|c| c.is_ascii_hexdigit()),
            None => last.chars().all(|c| c.is_ascii_digit()),
        };
        (name.len() <= 253 && name.split('.').all(is_label) && !is_number).then_some(Self(name))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn is_beneath(&self, domain: &Self) -> bool {
        self.0.strip_suffix(&domain.0).is_some_and(|rest| rest.ends_with('.'))
    }
}

impl Host {
    /// An IPv6 address may be in brackets.
    pub fn parse(text: &str) -> Option<Self> {
        let address = match text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
            Some(inner) => inner.parse().map(IpAddr::V6),
            None => text.parse(),
        };
        if let Ok(address) = address {
            return Some(address.into());
        }
        let name = HostName::parse(text)?;
        let is_local = name.0.rsplit('.').next() == Some("localhost");
        Some(if is_local { LOCALHOST.into() } else { Self::Name(name) })
    }

    /// Without brackets.
    pub fn bare(&self) -> String {
        match self {
            Self::Name(name) => name.0.clone(),
            Self::Address(address) => address.to_string(),
        }
    }
}

impl From<IpAddr> for Host {
    fn from(address: IpAddr) -> Self {
        Self::Address(canonical(address))
    }
}

impl Destination {
    /// What a URL names, or the target of a `CONNECT`.
    pub fn of(url: &hyper::Uri) -> Option<Self> {
        let authority = url.authority()?;
        // `Uri` reports a port that is out of range as a missing one.
        let has_port = !authority.as_str().ends_with(authority.host());
        let port = match url.scheme_str() {
            _ if has_port => authority.port_u16()?,
            Some("https" | "wss") => 443,
            Some("http" | "ws") => 80,
            _ => return None,
        };
        let host = Host::parse(authority.host())?;
        (port != 0).then_some(Self { host, port })
    }

    pub fn is_loopback(&self) -> bool {
        matches!(self.host, Host::Address(address) if address.is_loopback())
    }
}

/// One value for all the addresses that reach the same place, such as `::ffff:10.0.0.1` and `10.0.0.1`.
pub fn canonical(address: IpAddr) -> IpAddr {
    let address = address.to_canonical();
    if address.is_unspecified() || address == Ipv6Addr::LOCALHOST {
        LOCALHOST
    } else {
        address
    }
}

impl fmt::Display for Host {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Name(name) => f.write_str(&name.0),
            Self::Address(LOCALHOST) => f.write_str("localhost"),
            Self::Address(IpAddr::V4(address)) => write!(f, "{address}"),
            Self::Address(IpAddr::V6(address)) => write!(f, "[{address}]"),
        }
    }
}
