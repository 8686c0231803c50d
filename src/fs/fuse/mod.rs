//! Speaks FUSE: turns requests into calls of the mirror and their results into replies. It decides nothing.
//!
//! [`start`] serves one device. `requests` has a method for each request, `adapter` what they share, and `replies` the
//! forms of their answers. `notify` speaks to the kernel unasked. Nothing here touches the backing store.

mod adapter;
mod convert;
mod init;
mod notify;
mod replies;
mod requests;
#[cfg(test)]
mod tests;
mod workers;

use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, OnceLock};

use fuser::{Config, SessionACL};

pub use init::Offer;
pub use workers::WorkerPool;

use crate::fs::Mirror;

/// Answers the kernel's greeting on `device` and starts the threads. Call [`WorkerPool::dispatch`] next.
pub fn start(mirror: Arc<Mirror>, device: OwnedFd, offer: Offer) -> io::Result<Arc<WorkerPool>> {
    if let Some(warning) = crate::sys::linux::warning() {
        tracing::warn!("{warning}");
    }
    let threads = std::thread::available_parallelism().map_or(8, |cores| (2 * cores.get()).clamp(8, 24));
    let workers = Arc::new(WorkerPool::new(device.try_clone()?, threads)?);
    let agreed = Arc::new(OnceLock::new());
    let notified = device.try_clone()?;
    let adapter = adapter::Adapter {
        mirror: Arc::clone(&mirror),
        workers: Arc::clone(&workers),
        offer,
        agreed: Arc::clone(&agreed),
    };
    let mut config = Config::default();
    config.n_threads = Some(threads);
    // The kernel keeps other users out unless the mount has allow_other.
    let session = fuser::Session::from_fd(adapter, device, SessionACL::All, config)?;
    let features = agreed.get().copied().unwrap_or_default();
    let notifications = notify::Notifications {
        notifier: session.notifier(),
        device: notified,
        features,
    };
    mirror.start(Box::new(notifications), features)?;
    std::thread::Builder::new().name("session".into()).spawn(move || {
        if let Err(error) = session.run() {
            tracing::error!("the FUSE session failed: {error}");
        }
    })?;
    Ok(workers)
}
