//! The sandbox's name server. It gives each name a placeholder address, so that a connection shows which name was meant.
//!
//! No query is passed on. A name that is not allowed gets its placeholder too, and is refused when its port is known.

use std::collections::HashMap;
use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use simple_dns::rdata::RData;
use simple_dns::{CLASS, OPCODE, Packet, PacketFlag, QTYPE, Question, RCODE, ResourceRecord, TYPE};
use tokio::net::UdpSocket;

use super::Broker;
use super::dial::Purpose;
use crate::net::destination::{Destination, Host, HostName, LOCALHOST};
use crate::net::inside::{PLACEHOLDERS, PLACEHOLDERS_V6, SocketRequest};

/// A query has one name of at most 255 bytes. What is longer than this is cut, and then does not parse.
const MAX_QUERY: usize = 1024;
/// Further queries get no answer until these have theirs.
const MAX_PENDING: usize = 512;
const SECONDS_TO_LIVE: u32 = 60;

/// A name's number is the last 16 bits of its placeholders. Once all are used, the oldest are given out again.
#[derive(Default)]
pub struct Placeholders {
    numbers: HashMap<HostName, u16>,
    names: HashMap<u16, HostName>,
    last: u16,
}

impl Placeholders {
    fn of(&mut self, name: &HostName) -> (Ipv4Addr, Ipv6Addr) {
        let number = self.numbers.get(name).copied().unwrap_or_else(|| {
            self.last = self.last.checked_add(1).unwrap_or(1);
            if let Some(old) = self.names.insert(self.last, name.clone()) {
                self.numbers.remove(&old);
            }
            self.numbers.insert(name.clone(), self.last);
            self.last
        });
        (
            Ipv4Addr::from_bits(PLACEHOLDERS.addr().to_bits() | u32::from(number)),
            Ipv6Addr::from_bits(PLACEHOLDERS_V6.addr().to_bits() | u128::from(number)),
        )
    }

    /// Where a program that has connected to `address` wants to go.
    pub fn destination_of(&self, address: SocketAddr) -> Destination {
        let number = match address.ip().to_canonical() {
            IpAddr::V4(address) if PLACEHOLDERS.contains(&address) => Some(address.to_bits() as u16),
            IpAddr::V6(address) if PLACEHOLDERS_V6.contains(&address) => Some(address.to_bits() as u16),
            _ => None,
        };
        let host = match number.and_then(|number| self.names.get(&number)) {
            Some(name) => Host::Name(name.clone()),
            None if number == Some(0) => LOCALHOST.into(),
            None => address.ip().into(),
        };
        Destination {
            host,
            port: address.port(),
        }
    }
}

impl Broker {
    pub(super) fn serve_names(&'static self) -> io::Result<()> {
        let socket = self.socket_maker.fetch(SocketRequest::NameServer)?;
        let socket = Arc::new(UdpSocket::from_std(socket.into())?);
        tokio::spawn(async move {
            let mut buffer = [0; MAX_QUERY];
            loop {
                let Ok((length, client)) = socket.recv_from(&mut buffer).await else {
                    continue;
                };
                // This loop holds one reference to the socket, and each query's task another.
                let has_room = Arc::strong_count(&socket) <= MAX_PENDING;
                let (Some(query), true) = (NameQuery::parse(&buffer[..length]), has_room) else {
                    continue;
                };
                let socket = Arc::clone(&socket);
                tokio::spawn(async move {
                    let addresses = self.addresses_of(query.host()).await;
                    if let Some(reply) = query.reply(addresses) {
                        let _ = socket.send_to(&reply, client).await;
                    }
                });
            }
        });
        Ok(())
    }

    /// `None` if there is no such host.
    async fn addresses_of(&self, host: Option<Host>) -> Option<(Ipv4Addr, Ipv6Addr)> {
        let destination = Destination { host: host?, port: 443 };
        let Host::Name(name) = &destination.host else {
            return destination
                .is_loopback()
                .then_some((Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST));
        };
        // A mistyped name should fail as it does on the host. Behind a proxy, the host may be able to resolve nothing.
        let is_proxied = [Purpose::Tunnel, Purpose::Request]
            .iter()
            .any(|&purpose| self.upstream.proxy_for(&destination, purpose).is_some());
        let may_resolve = self.list.borrow().may_resolve(name);
        if may_resolve && !is_proxied {
            self.resolve(name).await.ok()?;
        }
        Some(self.placeholders.lock().of(name))
    }
}

struct NameQuery {
    id: u16,
    question: Question<'static>,
}

impl NameQuery {
    fn parse(datagram: &[u8]) -> Option<Self> {
        let packet = Packet::parse(datagram).ok()?;
        let is_query = !packet.has_flags(PacketFlag::RESPONSE) && packet.opcode() == OPCODE::StandardQuery;
        let id = packet.id();
        let [question] = <[_; 1]>::try_from(packet.questions).ok()?;
        let question = question.into_owned();
        is_query.then_some(Self { id, question })
    }

    fn host(&self) -> Option<Host> {
        let labels = Vec::from_iter(self.question.qname.as_bytes());
        Host::parse(str::from_utf8(&labels.join(&b'.')).ok()?)
    }

    fn reply(self, addresses: Option<(Ipv4Addr, Ipv6Addr)>) -> Option<Vec<u8>> {
        let mut reply = Packet::new_reply(self.id);
        reply.set_flags(PacketFlag::RECURSION_DESIRED | PacketFlag::RECURSION_AVAILABLE);
        let data = match (addresses, self.question.qtype) {
            (Some((v4, _)), QTYPE::TYPE(TYPE::A)) => Some(RData::A(v4.into())),
            (Some((_, v6)), QTYPE::TYPE(TYPE::AAAA)) => Some(RData::AAAA(v6.into())),
            _ => None,
        };
        if addresses.is_none() {
            *reply.rcode_mut() = RCODE::NameError;
        }
        let record = |data| ResourceRecord::new(self.question.qname.clone(), CLASS::IN, SECONDS_TO_LIVE, data);
        reply.answers.extend(data.map(record));
        reply.questions.push(self.question.clone());
        reply.build_bytes_vec_compressed().ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const QUERY: &[u8] =
        b"\x12\x34\x01\x00\x00\x01\0\0\0\0\0\x01\x03www\x07Example\x04test\0\0\x01\0\x01\0\0\x29\x04\xd0\0\0\0\0\0\0";

    #[test]
    fn damaged_queries_are_dropped_or_get_a_small_answer() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut answered = 0;
        for _ in 0..300_000 {
            let mut datagram = QUERY.to_vec();
            for _ in 0..random.usize(..4) {
                let at = random.usize(..datagram.len());
                match random.u8(..4) {
                    0 => datagram.insert(at, random.u8(..)),
                    1 => datagram[at] = 0xc0,
                    2 => datagram.truncate(at + 1),
                    _ => datagram[at] = random.u8(..),
                }
            }
            let Some(query) = NameQuery::parse(&datagram) else {
                continue;
            };
            let addresses = query.host().map(|_| (Ipv4Addr::LOCALHOST, Ipv6Addr::LOCALHOST));
            let reply = query.reply(addresses).unwrap();
            assert!(reply.len() <= 512 && reply[..2] == datagram[..2]);
            answered += 1;
        }
        assert!(answered > 50_000);
    }

    #[test]
    fn a_placeholder_leads_back_to_its_name_also_after_all_were_used() {
        let mut placeholders = Placeholders::default();
        for index in 0..70_000 {
            let host = Host::parse(&format!("host{}.test", index % 66_000)).unwrap();
            let Host::Name(name) = &host else { unreachable!() };
            let (v4, v6) = placeholders.of(name);
            for address in [IpAddr::from(v4), v6.into(), v4.to_ipv6_mapped().into()] {
                assert_eq!(placeholders.destination_of((address, 1).into()).host, host);
            }
        }
        assert_eq!((placeholders.names.len(), placeholders.numbers.len()), (65_535, 65_535));
    }
}
