//! Makes a connection on the host, if the list allows it. Every connection that leaves the sandbox starts here.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, Ipv6Addr, SocketAddr};
use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use ipnet::IpNet;
use lru::LruCache;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpStream;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Broker;
use super::pump::Connection;
use super::upstream::UpstreamProxy;
use crate::net::address::{AddressKind, own_addresses};
use crate::net::destination::{Destination, Host, HostName, LOCALHOST, canonical};
use crate::net::list::Objection;

const CONNECT_TIME: Duration = Duration::from_secs(30);
/// How long one address gets before the next is tried beside it.
const HEAD_START: Duration = Duration::from_millis(250);
/// The command's own keep-alives end at the broker, so the broker keeps a router from forgetting an idle connection.
const KEEP_ALIVE: Duration = Duration::from_secs(45);
/// An answer is kept just long enough for the connection that follows the command's lookup.
const ANSWER_LIFE: Duration = Duration::from_secs(1);
pub const ANSWERS_KEPT: NonZeroUsize = NonZeroUsize::new(256).unwrap();

/// The addresses of the names that were looked up last, each with the time of its lookup.
pub type Answers = LruCache<HostName, (Instant, Vec<IpAddr>)>;

/// How the command has asked for a connection.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// It knows nothing of proxies, and has connected to the address that it got for the name.
    Transparent,
    /// With `CONNECT`.
    Tunnel,
    /// For one request in plain HTTP, which an upstream proxy takes without a tunnel.
    Request,
}

/// A connection to a server.
pub struct Outbound {
    pub connection: Connection,
    /// Set if `connection` ends at this proxy, which expects a request with a whole URL.
    pub ends_at: Option<UpstreamProxy>,
    /// `None` for a server in the sandbox, which the list has no say over.
    pub permit: Option<Permit>,
}

/// What was checked when a connection was allowed. After a reload it is checked again.
#[derive(Clone)]
pub struct Permit {
    destination: Destination,
    /// `None` behind an upstream proxy.
    address: Option<IpAddr>,
    /// The machine's own addresses at the time.
    own: Vec<IpNet>,
}

#[derive(derive_more::From)]
pub enum DialError {
    /// It has been logged.
    Refused(Objection),
    Failed(io::Error),
}

impl Broker {
    pub(super) async fn dial(&self, destination: &Destination, purpose: Purpose) -> Result<Outbound, DialError> {
        let dialled = timeout(CONNECT_TIME, self.check_and_connect(destination, purpose)).await;
        let outbound = dialled.map_err(io::Error::from)?.inspect_err(|error| {
            if let DialError::Refused(objection) = error {
                self.refuse(destination, *objection);
            }
        })?;
        let stream = &outbound.connection.stream;
        stream.set_nodelay(true)?;
        SockRef::from(stream).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEP_ALIVE))?;
        self.record_reached(destination);
        Ok(outbound)
    }

    async fn check_and_connect(&self, destination: &Destination, purpose: Purpose) -> Result<Outbound, DialError> {
        // A laptop changes networks during a run, so these are read each time.
        let own = if destination.is_loopback() {
            Vec::new()
        } else {
            own_addresses()?
        };
        self.list.borrow().admit(destination, &own)?;
        let permit = Permit {
            destination: destination.clone(),
            address: None,
            own,
        };
        let Some(proxy) = self.upstream.proxy_for(destination, purpose) else {
            return self.connect_directly(permit).await;
        };
        match proxy.open(destination, purpose, permit.clone()).await {
            // Many proxies pass only the web. On the host, ssh or a database's client would not have asked one.
            Err(_) if purpose == Purpose::Transparent && destination.port != 443 => self.connect_directly(permit).await,
            opened => Ok(opened?),
        }
    }

    /// The connection goes to an address that was checked, and not to the name. So it does not matter if the name's owner
    /// gives another answer the next time.
    async fn connect_directly(&self, mut permit: Permit) -> Result<Outbound, DialError> {
        let Permit { destination, own, .. } = &permit;
        let port = destination.port;
        let addresses = match &destination.host {
            Host::Name(name) => self.resolve(name).await?,
            // The client's connection has succeeded already, so it will not try the other one itself.
            Host::Address(LOCALHOST) => vec![LOCALHOST, Ipv6Addr::LOCALHOST.into()],
            Host::Address(address) => vec![*address],
        };
        for &address in &addresses {
            self.list.borrow().admit_address(destination, address, own)?;
        }
        let (stream, address) = connect_to_first(&addresses, port).await?;
        // A list that is made from this run needs the address too, since a name opens only public ones.
        if AddressKind::of(address, own) != AddressKind::Public {
            let host = address.into();
            self.record_reached(&Destination { host, port });
        }
        permit.address = Some(canonical(address));
        Ok(Outbound {
            connection: stream.into(),
            ends_at: None,
            permit: Some(permit),
        })
    }

    /// Asks the host's own resolver, so that its hosts file and a VPN's name servers count.
    pub(super) async fn resolve(&self, name: &HostName) -> io::Result<Vec<IpAddr>> {
        if let Some((time, addresses)) = self.answers.lock().get(name)
            && time.elapsed() < ANSWER_LIFE
        {
            return Ok(addresses.clone());
        }
        let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
        let addresses = Vec::from_iter(found.map(|address| address.ip()));
        self.answers
            .lock()
            .put(name.clone(), (Instant::now(), addresses.clone()));
        Ok(addresses)
    }

    /// Returns, and logs a refusal, once a reload has taken away what allowed a connection.
    pub(super) async fn until_revoked(&self, permit: Option<Permit>) {
        let Some(permit) = &permit else {
            return std::future::pending().await;
        };
        let Permit { destination, own, .. } = permit;
        let mut lists = self.list.subscribe();
        // The list may have changed while the connection was being made.
        loop {
            let verdict = {
                let list = lists.borrow_and_update();
                let of_address = permit
                    .address
                    .map_or(Ok(()), |address| list.admit_address(destination, address, own));
                list.admit(destination, own).and(of_address)
            };
            if let Err(objection) = verdict {
                return self.refuse(destination, objection);
            }
            let _ = lists.changed().await;
        }
    }
}

/// An address that never answers, as with a broken IPv6 route, must not hold up the others.
async fn connect_to_first(addresses: &[IpAddr], port: u16) -> io::Result<(TcpStream, IpAddr)> {
    let mut waiting = alternating(addresses).into_iter();
    let mut attempts = JoinSet::new();
    let mut last_error = io::Error::from(ErrorKind::NotFound);
    loop {
        if let Some(address) = waiting.next() {
            attempts.spawn(async move { Ok((TcpStream::connect(SocketAddr::new(address, port)).await?, address)) });
        }
        match timeout(HEAD_START, attempts.join_next()).await {
            Ok(None) => return Err(last_error),
            Ok(Some(attempt)) => match attempt? {
                Ok(connected) => return Ok(connected),
                Err(error) => last_error = error,
            },
            Err(_) => {}
        }
    }
}

/// The first two of each family, in turns.
fn alternating(addresses: &[IpAddr]) -> Vec<IpAddr> {
    let is_like_first = |address: &&IpAddr| address.is_ipv6() == addresses[0].is_ipv6();
    let (first, other): (Vec<&IpAddr>, Vec<&IpAddr>) = addresses.iter().partition(is_like_first);
    let turns = (0..2).flat_map(|turn| [first.get(turn), other.get(turn)]);
    turns.flatten().map(|&&address| address).collect()
}
