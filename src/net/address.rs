//! Tells the addresses of the public internet from all others.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::{IpNet, Ipv4Net, Ipv6Net};

const SHARED: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10);
const RESERVED: [Ipv4Net; 4] = [
    Ipv4Net::new_assert(Ipv4Addr::UNSPECIFIED, 8),
    Ipv4Net::new_assert(Ipv4Addr::new(192, 0, 0, 0), 24),
    Ipv4Net::new_assert(Ipv4Addr::new(198, 18, 0, 0), 15),
    Ipv4Net::new_assert(Ipv4Addr::new(240, 0, 0, 0), 4),
];
/// The metadata services of Azure, Alibaba, AWS and Google that lie outside the link-local ranges.
const METADATA: [IpAddr; 4] = [
    IpAddr::V4(Ipv4Addr::new(168, 63, 129, 16)),
    IpAddr::V4(Ipv4Addr::new(100, 100, 100, 200)),
    IpAddr::V6(Ipv6Addr::new(0xfd00, 0xec2, 0, 0, 0, 0, 0, 0x254)),
    IpAddr::V6(Ipv6Addr::new(0xfd20, 0xce, 0, 0, 0, 0, 0, 0x254)),
];

/// All public IPv6 addresses lie in here.
const GLOBAL: Ipv6Net = v6(0x2000, 0, 3);
/// Teredo, and the range for benchmarks.
const RESERVED_V6: [Ipv6Net; 2] = [v6(0x2001, 0, 32), v6(0x2001, 2, 48)];
/// These two carry an IPv4 address, at which a gateway delivers.
const NAT64: Ipv6Net = v6(0x64, 0xff9b, 96);
const SIX_TO_FOUR: Ipv6Net = v6(0x2002, 0, 16);

const fn v6(first: u16, second: u16, length: u8) -> Ipv6Net {
    Ipv6Net::new_assert(Ipv6Addr::new(first, second, 0, 0, 0, 0, 0, 0), length)
}

/// It is shown in words that complete "the address is".
#[derive(Clone, Copy, Debug, PartialEq, Eq, derive_more::Display)]
pub enum AddressKind {
    #[display("public")]
    Public,
    #[display("on the host's loopback")]
    Loopback,
    #[display("this machine's own")]
    Own,
    /// In the same network as one of this machine's addresses. With IPv6, a home network has public addresses.
    #[display("in this machine's local network")]
    OnLink,
    #[display("private")]
    Private,
    #[display("in the shared range of providers and VPNs")]
    Shared,
    /// A cloud's metadata service, with its credentials, is one of these.
    #[display("link-local, or a cloud's metadata service")]
    LinkLocal,
    #[display("for multicast")]
    Multicast,
    #[display("reserved")]
    Reserved,
}

impl AddressKind {
    /// `own` has this machine's addresses, each with the length of its network.
    pub fn of(address: IpAddr, own: &[IpNet]) -> Self {
        let address = address.to_canonical();
        let kind = match address {
            _ if METADATA.contains(&address) => Self::LinkLocal,
            IpAddr::V4(address) => Self::of_v4(address),
            IpAddr::V6(address) => match carried_by(address) {
                Some(carried) => Self::of(carried.into(), own),
                None => Self::of_v6(address),
            },
        };
        match kind {
            Self::Loopback | Self::LinkLocal => kind,
            _ if own.iter().any(|network| network.addr() == address) => Self::Own,
            Self::Public if own.iter().any(|network| network.contains(&address)) => Self::OnLink,
            _ => kind,
        }
    }

    fn of_v4(address: Ipv4Addr) -> Self {
        match address {
            _ if address.is_loopback() || address.is_unspecified() => Self::Loopback,
            _ if address.is_private() => Self::Private,
            _ if SHARED.contains(&address) => Self::Shared,
            _ if address.is_link_local() => Self::LinkLocal,
            _ if address.is_multicast() => Self::Multicast,
            _ if RESERVED.iter().any(|range| range.contains(&address)) => Self::Reserved,
            _ => Self::Public,
        }
    }

    fn of_v6(address: Ipv6Addr) -> Self {
        match address {
            _ if address.is_loopback() || address.is_unspecified() => Self::Loopback,
            _ if address.is_unique_local() => Self::Private,
            _ if address.is_unicast_link_local() => Self::LinkLocal,
            _ if address.is_multicast() => Self::Multicast,
            _ if !GLOBAL.contains(&address) || RESERVED_V6.iter().any(|range| range.contains(&address)) => {
                Self::Reserved
            }
            _ => Self::Public,
        }
    }
}

/// The IPv4 address inside a NAT64 or 6to4 address.
fn carried_by(address: Ipv6Addr) -> Option<Ipv4Addr> {
    let shift = match address {
        _ if NAT64.contains(&address) => 0,
        _ if SIX_TO_FOUR.contains(&address) => 80,
        _ => return None,
    };
    Some(Ipv4Addr::from_bits((address.to_bits() >> shift) as u32))
}

/// This machine's addresses as they are now, for [`AddressKind::of`].
pub fn own_addresses() -> std::io::Result<Vec<IpNet>> {
    let networks = nix::ifaddrs::getifaddrs()?.filter_map(|interface| {
        let address = interface.address?;
        let mask = interface.netmask?;
        if let Some((address, mask)) = address.as_sockaddr_in().zip(mask.as_sockaddr_in()) {
            return Ipv4Net::with_netmask(address.ip(), mask.ip()).ok().map(IpNet::V4);
        }
        // DHCPv6 gives an address without its network, which is a /64 nearly everywhere.
        let length = mask.as_sockaddr_in6()?.ip().to_bits().leading_ones().min(64);
        Ipv6Net::new(address.as_sockaddr_in6()?.ip(), length as u8)
            .ok()
            .map(IpNet::V6)
    });
    Ok(networks.collect())
}
