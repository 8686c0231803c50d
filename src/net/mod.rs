//! A sandbox's network, where that is not simply the host's.
//!
//! ```text
//! the sandbox's network namespace                   the host's
//!   the command ── 127.0.0.1:808, as its proxy ──┐
//!               ── any address, on a known port ─┼── the broker ── an allowed host
//!               ── port 53, to look a name up ───┘       └── the root's daemon, which keeps the log
//! ```
//!
//! The namespace has only a loopback, so nothing leaves it by itself. One process stays in it (`inside`) and makes sockets
//! there for the `broker`, which decides by the [`HostList`] and makes each connection anew on the host. The daemon hears
//! of refusals through a [`BrokerLink`]. Only `inside` and `broker` open network sockets, and nothing here writes a file.

mod address;
pub mod broker;
mod daemon_link;
mod destination;
pub mod inside;
mod list;
mod options;

pub use broker::BrokerSetup;
pub use daemon_link::{BrokerLink, ReachedHosts};
pub use list::HostList;
pub use options::{HostRule, NetworkMode, Port, Publication};

/// The broker's port as an HTTP proxy. It is below 1024, so no server in the sandbox could have had it.
pub const PROXY_PORT: u16 = 808;
