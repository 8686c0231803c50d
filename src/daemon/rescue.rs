//! Lets a dying daemon die.
//!
//! A thread that notifies the kernel waits, unkillably, for a lock that a caller holds until its request is
//! answered. If the daemon is killed just then, nobody answers, and the blocked thread keeps the FUSE device open
//! for ever. So the supervisor answers every request with an error until the daemon is gone.

use std::io::Read;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::time::Duration;

use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::{SigSet, Signal};
use nix::sys::signalfd::SignalFd;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::OFlags;

use crate::sys::wait;

/// More than the largest request.
const BUFFER: usize = 2 << 20;
/// `FUSE_NOTIFY_RESEND`: queue again the requests that were read and not answered. Since Linux 6.9.
const RESEND: i32 = 7;
/// How long the daemon gets to end by itself, at first and after each round of answers.
const PATIENCE: Duration = Duration::from_millis(20);

/// How the supervisor follows the daemon: its orders, and its end.
pub struct DaemonWatch {
    socket: UnixStream,
    /// Fires when the daemon's main thread ends. The socket closes only with its last thread.
    dying: Option<SignalFd>,
}

impl DaemonWatch {
    /// Call this in the child of the daemon's main thread.
    pub fn new(socket: UnixStream) -> Self {
        // The kernel sends the parent-death signal when the thread that forked ends, even if others are stuck.
        let signals = SigSet::from(Signal::SIGUSR1);
        let armed = signals.thread_block().and_then(|()| set_pdeathsig(Signal::SIGUSR1));
        let dying = armed.and_then(|()| wait::signals(signals)).ok();
        Self { socket, dying }
    }

    /// The daemon's next order, or `None` once it is dying.
    pub fn next_order(&mut self) -> Option<u8> {
        let mut sources = vec![self.socket.as_fd()];
        sources.extend(self.dying.as_ref().map(AsFd::as_fd));
        let has_order = wait::for_any(&sources, None).ok()?[0];
        let mut order = [0];
        (has_order && self.socket.read_exact(&mut order).is_ok()).then_some(order[0])
    }

    pub fn acknowledge(&self) {
        let _ = rustix::net::send(&self.socket, b".", rustix::net::SendFlags::NOSIGNAL);
    }

    /// Waits for the daemon's end, and brings it about if a request stands in the way. `number` is the mount's
    /// `major:minor`, if it is certain. Closing `device` then ends the connection.
    pub fn wait_for_end(mut self, device: OwnedFd, number: Option<&str>) {
        // Only the first order counts, so later ones are read and dropped.
        while self.next_order().is_some() {}
        let is_gone = |limit| wait::for_input(&self.socket, limit);
        if is_gone(PATIENCE) {
            return;
        }
        // Aborting the connection is enough by itself, where the FUSE control filesystem is mounted. The kernel reuses
        // the numbers of ended connections, so this is done only while ours is still connected.
        let mut errors = [PollFd::new(&device, PollFlags::empty())];
        let is_connected = poll(&mut errors, Some(&Timespec::default())) == Ok(0);
        if is_connected && let Some(minor) = number.and_then(|number| number.strip_prefix("0:")) {
            let _ = std::fs::write(format!("/sys/fs/fuse/connections/{minor}/abort"), "1");
        }
        // Otherwise each request is failed by hand, also those that the daemon had read and never answered. Bytes 8 to
        // 16 of a request are its id.
        let _ = rustix::fs::fcntl_setfl(&device, OFlags::NONBLOCK);
        let mut request = vec![0; BUFFER];
        while !is_gone(PATIENCE) {
            send(&device, RESEND, &[0; 8]);
            while rustix::io::read(&device, &mut request[..]).is_ok() && !is_gone(Duration::ZERO) {
                send(&device, -libc::ENOTCONN, &request[8..16]);
            }
        }
    }
}

/// Writes a message that is only a header: an error for the request `id`, or with id 0 a notification.
fn send(device: &OwnedFd, code: i32, id: &[u8]) {
    let _ = rustix::io::write(device, &[&16u32.to_ne_bytes(), &code.to_ne_bytes(), id].concat());
}
