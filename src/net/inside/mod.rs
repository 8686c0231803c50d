//! The sandbox's network namespace, and the socket maker: a process that stays in it and makes sockets there for the
//! broker. `ps` shows it as `rootbound-port`.
//!
//! A socket belongs to the namespace in which it was made, whoever holds it. So the broker can stay on the host, and needs
//! no capability. The socket maker never reads from a socket of the command's.

mod loopback;

use std::fs::File;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::os::fd::OwnedFd;

use nix::sched::CloneFlags;
use rustix::thread::CapabilitySet;
use serde::{Deserialize, Serialize};
use socket2::{Domain, Protocol, Socket, Type};

pub(super) use loopback::{PLACEHOLDERS, PLACEHOLDERS_V6};

use crate::sys::Channel;
use crate::sys::child::{self, CANNOT_START, Child};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::privilege::{self, enter_user_namespace, restrictions};

const BACKLOG: i32 = 4096;

/// The namespaces that the sandbox is to start in.
pub struct NetworkNamespace {
    /// It owns `network`. The sandbox's own lies beneath it, so the command has no say over routes or low ports.
    pub user: OwnedFd,
    pub network: OwnedFd,
}

/// The broker's end of the channel to the socket maker, which ends when that is closed.
pub struct SocketMaker(pub(super) Channel);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum SocketRequest {
    /// It listens on this port of every address.
    Listener(u16),
    NameServer,
    /// A TCP socket that is yet to be connected.
    Client {
        v6: bool,
    },
    /// A raw socket, which gets a copy of each TCP packet.
    Raw {
        v6: bool,
    },
}

impl SocketMaker {
    /// Returns the channel that the broker needs, and the process to reap. This process must have one thread.
    pub fn start() -> Outcome<(Channel, NetworkNamespace, Child)> {
        let (child, ours) = Child::start_with_only(CANNOT_START, &[], serve)?;
        let lost = "the process that makes the sandbox's network gave no answer";
        let namespaces = ours.receive_descriptors::<Failure>().or_failed(lost)??;
        let [user, network] = namespaces.try_into().map_err(|_| "no namespaces").or_failed(lost)?;
        Ok((ours, NetworkNamespace { user, network }, child))
    }

    /// The socket does not block.
    pub(super) fn fetch(&self, request: SocketRequest) -> io::Result<Socket> {
        self.0.send(&request)?;
        let mut attached = self.0.receive_descriptors()?.map_err(io::Error::from_raw_os_error)?;
        // The kernel drops a descriptor for which this process has no room.
        Ok(attached.pop().ok_or(rustix::io::Errno::MFILE)?.into())
    }
}

fn serve(channel: &Channel) -> io::Result<()> {
    child::leave_session()?;
    rustix::thread::set_name(c"rootbound-port")?;
    let namespaces = make_namespace();
    let has_failed = namespaces.is_err();
    channel.send_descriptors(namespaces)?;
    // Sockets that were made now would be in the host's network.
    if has_failed {
        return Ok(());
    }
    loop {
        let socket = make(channel.receive()?).map_err(|error| error.raw_os_error().unwrap_or(libc::EIO));
        channel.send_descriptors(socket.map(|socket| vec![socket.into()]))?;
    }
}

fn make_namespace() -> Outcome<Vec<OwnedFd>> {
    let what = "cannot make the sandbox's network";
    let made = enter_user_namespace(CloneFlags::CLONE_NEWNET).and_then(|()| loopback::set_up());
    made.or_failed(what)
        .map_err(|failure| failure.remedy(restrictions::user_namespace_remedy()))?;
    privilege::keep_only(CapabilitySet::NET_BIND_SERVICE | CapabilitySet::NET_RAW).or_failed(what)?;
    let open = |name| File::open(format!("/proc/self/ns/{name}")).or_failed(what);
    Ok(vec![open("user")?.into(), open("net")?.into()])
}

fn make(request: SocketRequest) -> io::Result<Socket> {
    let domain = |v6| if v6 { Domain::IPV6 } else { Domain::IPV4 };
    match request {
        // The first takes both kinds of address. A kernel may be without IPv6.
        SocketRequest::Listener(port) => {
            listen((Ipv6Addr::UNSPECIFIED, port).into()).or_else(|_| listen((Ipv4Addr::UNSPECIFIED, port).into()))
        }
        SocketRequest::NameServer => {
            let socket = Socket::new(Domain::IPV4, Type::DGRAM.nonblocking(), None)?;
            socket.bind(&SocketAddr::from((Ipv4Addr::UNSPECIFIED, 53)).into())?;
            Ok(socket)
        }
        SocketRequest::Client { v6 } => Socket::new(domain(v6), Type::STREAM.nonblocking(), None),
        SocketRequest::Raw { v6 } => Socket::new(domain(v6), Type::RAW.nonblocking(), Some(Protocol::TCP)),
    }
}

/// Listens in the namespace of the calling process, without blocking.
pub(super) fn listen(address: SocketAddr) -> io::Result<Socket> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM.nonblocking(), None)?;
    socket.set_reuse_address(true)?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket)
}
