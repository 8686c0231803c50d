//! Logs the attempts to connect to a port on which the broker does not listen.
//!
//! The kernel refuses those by itself. Without this, a database's client would fail and the log would say nothing. A raw
//! socket in the sandbox's network gets a copy of each such refusal.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::net::{SocketAddr, UdpSocket};

use libc::{BPF_ABS, BPF_B, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
use socket2::SockFilter;
use tokio::io::Interest;

use super::Broker;
use crate::net::address::own_addresses;
use crate::net::inside::{SocketMaker, SocketRequest};
use crate::net::list::Objection;

/// The kernel refuses a connection with a TCP packet that has the flags RST and ACK, and the sequence number 0.
const REFUSAL: u32 = 0x14;
const IPV4_HEADER: usize = 20;

pub struct ClosedPorts {
    v4: ResetReader,
    v6: Option<ResetReader>,
    /// The ports of the loopback that have been compared with the host's listeners.
    local_ports: HashSet<u16>,
}

struct ResetReader {
    /// It is a raw socket. std has no type for those, and `recv_from` is the same call as for UDP.
    socket: UdpSocket,
    /// The same socket, to wait on.
    watched: tokio::net::UdpSocket,
    /// Where TCP's header starts in what is read.
    start: usize,
}

impl ClosedPorts {
    pub fn open(socket_maker: &SocketMaker) -> io::Result<Self> {
        Ok(Self {
            v4: ResetReader::open(socket_maker, false)?,
            v6: ResetReader::open(socket_maker, true).ok(),
            local_ports: HashSet::new(),
        })
    }

    /// Never returns.
    pub async fn follow(&mut self, broker: &Broker) {
        loop {
            let address = tokio::select! {
                address = self.v4.next() => address,
                address = self.v6.as_ref().unwrap_or(&self.v4).next() => address,
            };
            if let Some(address) = address {
                self.log(broker, address);
            }
            tokio::task::yield_now().await;
        }
    }

    /// Logs the attempts that are still waiting.
    pub fn drain(&mut self, broker: &Broker) {
        while let Some(address) = self.v4.read().ok().or_else(|| self.v6.as_ref()?.read().ok()) {
            self.log(broker, address);
        }
    }

    fn log(&mut self, broker: &Broker, address: SocketAddr) {
        let destination = broker.placeholders.lock().destination_of(address);
        if destination.is_loopback() && !self.may_mean_the_host(broker, destination.port) {
            return;
        }
        let own = own_addresses().unwrap_or_default();
        let verdict = broker.list.borrow().admit(&destination, &own);
        broker.refuse(&destination, verdict.err().unwrap_or(Objection::NeedsProxy));
    }

    /// Programs often wait for a server of their own to start. That is no refusal, unless the host has one on that port.
    fn may_mean_the_host(&mut self, broker: &Broker, port: u16) -> bool {
        !broker.taken_ports.lock().contains(&port) && self.local_ports.insert(port) && host_listens_on(port)
    }
}

impl ResetReader {
    fn open(socket_maker: &SocketMaker, v6: bool) -> io::Result<Self> {
        let start = if v6 { 0 } else { IPV4_HEADER };
        let step = |code: u32, skipped_if_unequal, value| SockFilter::new(code as u16, 0, skipped_if_unequal, value);
        let socket = socket_maker.fetch(SocketRequest::Raw { v6 })?;
        socket.attach_filter(&[
            step(BPF_LD | BPF_B | BPF_ABS, 0, start as u32 + 13),
            step(BPF_JMP | BPF_JEQ | BPF_K, 3, REFUSAL),
            step(BPF_LD | BPF_W | BPF_ABS, 0, start as u32 + 4),
            step(BPF_JMP | BPF_JEQ | BPF_K, 1, 0),
            // Keep the packet, or else drop it.
            step(BPF_RET | BPF_K, 0, u32::MAX),
            step(BPF_RET | BPF_K, 0, 0),
        ])?;
        Ok(Self {
            watched: tokio::net::UdpSocket::from_std(socket.try_clone()?.into())?,
            socket: socket.into(),
            start,
        })
    }

    async fn next(&self) -> Option<SocketAddr> {
        self.watched.async_io(Interest::READABLE, || self.read()).await.ok()
    }

    /// The refusal comes from the address and port that the program tried.
    fn read(&self) -> io::Result<SocketAddr> {
        let mut packet = [0; IPV4_HEADER + 2];
        let (_, sender) = self.socket.recv_from(&mut packet)?;
        let port = u16::from_be_bytes([packet[self.start], packet[self.start + 1]]);
        Ok(SocketAddr::new(sender.ip(), port))
    }
}

/// The kernel lists the listeners first, in state `0A`.
fn host_listens_on(port: u16) -> bool {
    let wanted = format!(":{port:04X} ");
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(File::open);
    tables.into_iter().any(|table| {
        let lines = BufReader::new(table).lines().skip(1).map_while(Result::ok);
        lines
            .take_while(|line| line.contains(" 0A "))
            .any(|line| line.contains(&wanted))
    })
}
