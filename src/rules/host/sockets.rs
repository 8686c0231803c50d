//! Finds out whether a process listens on a socket in the root. It asks the kernel's `sock_diag`, since a server would
//! notice a connection, and some exit after their first.
//!
//! A caller's own socket is bound to the mount's inode and not to the backing one, so it is never found.

use std::io;

use netlink_packet_core::{Emitable, NLM_F_DUMP, NLM_F_REQUEST, NetlinkMessage, NetlinkPayload};
use netlink_packet_sock_diag::unix::nlas::{Nla, Vfs};
use netlink_packet_sock_diag::unix::{ShowFlags, StateFlags, UnixRequest};
use netlink_packet_sock_diag::{SockDiagMessage, TCP_CLOSE};
use rustix::net::{AddressFamily, RecvFlags, SendFlags, SocketType, netlink};

use crate::contain::door::Root;
use crate::sys::backing::Stat;
use crate::sys::mount_table;
use crate::sys::path::RelPath;

/// The kernel sends at most this much at a time.
const MAX_BATCH: usize = 32 << 10;

pub fn has_listener(root: &Root, path: &RelPath, socket: &Stat) -> bool {
    // The kernel names the device as the mount table does. On Btrfs, `stat` gives another.
    let full_path = root.path().join(path.as_path());
    let mut mounts = mount_table::all();
    mounts.retain(|it| full_path.starts_with(&it.mountpoint));
    let mount = mounts.iter().max_by_key(|it| it.mountpoint.as_os_str().len());
    let is_this = |(ino, device): &(u32, u32)| {
        let device = format!("{}:{}", device >> 20, device & 0xf_ffff);
        *ino == socket.identity.ino as u32 && mount.is_some_and(|mount| mount.device == device)
    };
    match bound_files() {
        Ok(files) => files.iter().any(is_this),
        Err(error) => {
            tracing::warn!("cannot tell whether the host listens on {}: {error}", path);
            false
        }
    }
}

/// The inode and device numbers of the sockets that wait for connections or datagrams.
fn bound_files() -> io::Result<Vec<(u32, u32)>> {
    let mut request = NetlinkMessage::from(SockDiagMessage::UnixRequest(UnixRequest {
        // A datagram socket counts as closed, or as established once a client has connected to it.
        state_flags: StateFlags::all() | StateFlags::from_bits_retain(1 << TCP_CLOSE),
        inode: 0,
        show_flags: ShowFlags::VFS,
        cookie: [0xff; 8],
    }));
    request.header.flags = NLM_F_REQUEST | NLM_F_DUMP;
    request.finalize();
    let mut buffer = vec![0; MAX_BATCH];
    request.serialize(&mut buffer);
    let socket = rustix::net::socket(AddressFamily::NETLINK, SocketType::RAW, Some(netlink::SOCK_DIAG))?;
    rustix::net::send(&socket, &buffer[..request.buffer_len()], SendFlags::empty())?;

    let mut files = Vec::new();
    loop {
        let (length, _) = rustix::net::recv(&socket, &mut buffer[..], RecvFlags::empty())?;
        let mut batch = &buffer[..length];
        while !batch.is_empty() {
            let message = NetlinkMessage::<SockDiagMessage>::deserialize(batch).map_err(io::Error::other)?;
            batch = batch
                .get(message.header.length.next_multiple_of(4) as usize..)
                .unwrap_or_default();
            match message.payload {
                NetlinkPayload::InnerMessage(SockDiagMessage::UnixResponse(found)) => {
                    files.extend(found.nlas.iter().filter_map(|attribute| match attribute {
                        Nla::Vfs(file) => Some(numbers_of(file)),
                        _ => None,
                    }));
                }
                NetlinkPayload::Error(error) => return Err(error.to_io()),
                NetlinkPayload::Done(done) if done.code < 0 => return Err(io::Error::from_raw_os_error(-done.code)),
                _ => return Ok(files),
            }
        }
    }
}

/// The crate keeps the two fields to itself.
fn numbers_of(file: &Vfs) -> (u32, u32) {
    let mut numbers = [[0; 4]; 2];
    file.emit(numbers.as_flattened_mut());
    numbers.map(u32::from_ne_bytes).into()
}
