//! Tells systemd that a `Type=notify` service is ready.

use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};

use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;

/// Whoever listens on `$NOTIFY_SOCKET`, or nobody.
#[derive(Default)]
pub struct ServiceManager(Option<UnixDatagram>);

impl ServiceManager {
    /// Call this before the process is confined.
    pub fn connect() -> Outcome<Self> {
        let Some(name) = std::env::var_os("NOTIFY_SOCKET").filter(|name| !name.is_empty()) else {
            return Ok(Self(None));
        };
        let connect = || {
            let address = match name.as_bytes() {
                [b'@', rest @ ..] => SocketAddr::from_abstract_name(rest)?,
                _ => SocketAddr::from_pathname(&name)?,
            };
            let socket = UnixDatagram::unbound()?;
            socket.connect_addr(&address).map(|()| Self(Some(socket)))
        };
        connect().or_failed(format_args!(
            "cannot reach the service manager at {}",
            Escaped(name.as_bytes())
        ))
    }

    pub fn ready(self) {
        if let Some(Err(error)) = self.0.map(|socket| socket.send(b"READY=1")) {
            tracing::warn!("cannot tell the service manager that the service is ready: {error}");
        }
    }
}
