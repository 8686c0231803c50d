//! Makes every address local in a new network namespace.
//!
//! A connection to any address then arrives at the broker's listener on that port, which can read where it was meant to go.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{Ipv4Net, Ipv6Net};
use netlink_packet_core::{NLM_F_ACK, NLM_F_CREATE, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_route::address::{AddressAttribute, AddressHeaderFlags, AddressMessage};
use netlink_packet_route::link::{LinkFlags, LinkMessage};
use netlink_packet_route::route::{RouteAttribute, RouteHeader, RouteMessage, RouteScope, RouteType};
use netlink_packet_route::{AddressFamily, RouteNetlinkMessage};
use rustix::net::{RecvFlags, SendFlags, SocketType};

/// The addresses that names get in the sandbox. These ranges are set aside for tests, so no real host has one. The first
/// of each is the sandbox's own.
pub const PLACEHOLDERS: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(198, 19, 0, 0), 16);
pub const PLACEHOLDERS_V6: Ipv6Net = Ipv6Net::new_assert(Ipv6Addr::new(0x2001, 2, 0, 0, 0, 0, 1, 0), 112);

/// The loopback's index in every namespace.
const INTERFACE: u32 = 1;

pub fn set_up() -> io::Result<()> {
    let mut link = LinkMessage::default();
    link.header.index = INTERFACE;
    link.header.flags = LinkFlags::Up;
    link.header.change_mask = LinkFlags::Up;
    request(RouteNetlinkMessage::SetLink(link))?;
    make_all_local(AddressFamily::Inet, PLACEHOLDERS.addr().into(), 32)?;
    // Where IPv6 is switched off, programs use IPv4 to reach the broker.
    let _ = make_all_local(AddressFamily::Inet6, PLACEHOLDERS_V6.addr().into(), 128);
    Ok(())
}

fn make_all_local(family: AddressFamily, own: IpAddr, length: u8) -> io::Result<()> {
    // The C library looks up only those kinds of address that the machine has one of, beyond 127.0.0.1 and ::1.
    let mut address = AddressMessage::default();
    address.header.family = family;
    address.header.prefix_len = length;
    address.header.index = INTERFACE;
    address.header.flags = AddressHeaderFlags::Nodad;
    address.attributes.push(AddressAttribute::Local(own));
    request(RouteNetlinkMessage::NewAddress(address))?;

    let mut route = RouteMessage::default();
    route.header.address_family = family;
    route.header.table = RouteHeader::RT_TABLE_MAIN;
    route.header.kind = RouteType::Local;
    route.header.scope = RouteScope::Host;
    route.attributes.push(RouteAttribute::Oif(INTERFACE));
    request(RouteNetlinkMessage::NewRoute(route))
}

fn request(content: RouteNetlinkMessage) -> io::Result<()> {
    let mut message = NetlinkMessage::from(content);
    message.header.flags = NLM_F_REQUEST | NLM_F_ACK | NLM_F_CREATE;
    message.finalize();
    let mut buffer = [0; 1024];
    message.serialize(&mut buffer);
    let socket = rustix::net::socket(rustix::net::AddressFamily::NETLINK, SocketType::RAW, None)?;
    rustix::net::send(&socket, &buffer[..message.buffer_len()], SendFlags::empty())?;
    let (length, _) = rustix::net::recv(&socket, &mut buffer, RecvFlags::empty())?;
    let answer = NetlinkMessage::<RouteNetlinkMessage>::deserialize(&buffer[..length]).map_err(io::Error::other)?;
    match answer.payload {
        NetlinkPayload::Error(error) if error.code.is_some() => Err(error.to_io()),
        _ => Ok(()),
    }
}
