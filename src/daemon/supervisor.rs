//! The small process that stays unconfined, because a confined one can neither unmount nor clean up.
//!
//! It takes no input but an order of one byte, and the four numbers of a question about a pid file. For that reason it reads
//! its socket without a [`crate::sys::Channel`]: a daemon that has been taken over has no parser to attack here.

use std::io::{Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;

use parking_lot::Mutex;

use super::rescue::DaemonWatch;
use super::{mounting, mountpoint};
use crate::changes::undo::record::RunWriter;
use crate::daemon::control::registry::{Record, Registry};
use crate::rules::host::answer_probes;
use crate::sys::child::Child;
use crate::sys::failure::Outcome;
use crate::sys::mount_table;

/// The order to unmount, also if the mount is busy, and to clean up.
pub const UNMOUNT: u8 = b'U';
/// The order to clean up after a connection that the kernel has ended.
pub const ENDED: u8 = b'E';

/// When the supervisor takes the mount down.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Unmounts {
    /// Someone else made the mount.
    Never,
    /// Only when the daemon says so. After a crash the dead mount stays.
    OnOrder,
    /// After a crash too.
    Always,
}

/// The daemon's handle on its supervisor. Dropping it before the mount has ended unmounts, so that a failed start
/// leaves nothing behind.
pub struct Supervisor(Mutex<Option<UnixStream>>);

impl Supervisor {
    /// Call this on the main thread. Notes the new process in `record`, and hands `device` back to the daemon. It
    /// answers the [`crate::rules::host::ProcessProbe`] at the other end of `probes`.
    pub fn fork(
        registry: &Registry,
        record: &mut Record,
        device: OwnedFd,
        unmounts: Unmounts,
        run: Option<&RunWriter>,
        probes: UnixStream,
    ) -> Outcome<(Self, OwnedFd)> {
        // Neither process may keep the caller's directory busy.
        let _ = std::env::set_current_dir("/");
        let started = Child::start_sharing("cannot start the supervisor", device, |daemon, device| {
            // A signal to the daemon's whole process group must not take this process with it.
            let _ = rustix::process::setsid();
            let _ = rustix::thread::set_name(c"rootbound-aide");
            let daemon = DaemonWatch::new(OwnedFd::from(daemon).into());
            let root = record.root.clone();
            // Without this thread the daemon gets no answers, and says so.
            let _ = std::thread::Builder::new().spawn(move || answer_probes(probes, &root));
            supervise(daemon, registry, record, device, unmounts, run);
            0
        });
        let (child, channel, device) =
            started.inspect_err(|_| finish(registry, record, unmounts != Unmounts::Never))?;
        record.supervisor = child.pid().as_raw().try_into().ok();
        Ok((Self(Mutex::new(Some(OwnedFd::from(channel).into()))), device))
    }

    /// Only the first order counts. Every caller waits until it has been carried out.
    pub fn order(&self, order: u8) {
        let mut socket = self.0.lock();
        let Some(mut socket) = socket.take() else { return };
        if socket.write_all(&[order]).and_then(|()| socket.read(&mut [0])).is_err() {
            tracing::error!("the supervisor is gone, so the mount stays in place; clear it with rootbound unmount");
        }
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.order(UNMOUNT);
    }
}

/// Waits for the daemon's order or its death, and cleans up after either.
fn supervise(
    mut daemon: DaemonWatch,
    registry: &Registry,
    record: &Record,
    device: OwnedFd,
    unmounts: Unmounts,
    run: Option<&RunWriter>,
) {
    let is_ours = unmounts != Unmounts::Never;
    let order = daemon.next_order();
    // A file that was still open for writing is the run's own if it has not changed since this moment.
    if let Some(run) = run {
        run.note_end();
    }
    if let Some(order) = order {
        let unmount = unmounts == Unmounts::Always || (is_ours && order == UNMOUNT);
        finish(registry, record, unmount);
        daemon.acknowledge();
    }
    daemon.wait_for_end(device, is_ours.then_some(&record.device));
    match order {
        Some(_) => {}
        None if unmounts == Unmounts::Always => finish(registry, record, true),
        // The daemon has crashed. Its dead mount stays, since the bare mount point would accept anything.
        None => registry.remove_socket(&record.id),
    }
}

/// Unmounts if told to, and removes the directories made for the mount and its files in the runtime directory.
fn finish(registry: &Registry, record: &Record, unmount: bool) {
    // Something else may have been mounted there since, and that is not ours to unmount.
    let is_mounted = || mount_table::at(&record.mountpoint).is_some_and(|mount| record.describes(&mount));
    if unmount
        && is_mounted()
        && let Err(failure) = mounting::unmount(&record.mountpoint, true)
    {
        tracing::error!("{}", failure.message);
    }
    mountpoint::remove_created(&record.mountpoint, record.created_levels);
    registry.remove(&record.id);
}
