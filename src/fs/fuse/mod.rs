//! Speaks FUSE: turns requests into calls of the mirror and their results into replies. It decides nothing.

mod convert;
mod init;
mod notify;
mod replies;
mod requests;
mod workers;

use std::collections::BTreeMap;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::{Arc, OnceLock};

use fuser::{Config, SessionACL};

pub use init::Offer;

use crate::fs::Mirror;
use workers::WorkerPool;

/// A mount that is being served.
#[derive(Clone)]
pub struct Session(Arc<WorkerPool>);

impl Session {
    /// Answers the kernel's greeting on `device` and starts the threads.
    pub fn start(mirror: Arc<Mirror>, device: OwnedFd, offer: Offer) -> io::Result<Self> {
        if let Some(warning) = crate::sys::linux::warning() {
            tracing::warn!("{warning}");
        }
        let threads = std::thread::available_parallelism().map_or(8, |cores| (2 * cores.get()).clamp(8, 24));
        let workers = Arc::new(WorkerPool::new(device.try_clone()?, threads)?);
        let (agreed, notified) = (Arc::new(OnceLock::new()), device.try_clone()?);
        let adapter = replies::Adapter {
            mirror: Arc::clone(&mirror),
            workers: Arc::clone(&workers),
            offer,
            agreed: Arc::clone(&agreed),
        };
        let mut config = Config::default();
        config.n_threads = Some(threads);
        // The kernel keeps other users out unless the mount has allow_other.
        let session = fuser::Session::from_fd(adapter, device, SessionACL::All, config)?;
        let init::Agreed { features, can_expire } = agreed.get().copied().unwrap_or_default();
        mirror.start(
            Box::new(notify::Notifications {
                notifier: session.notifier(),
                device: notified,
                can_expire,
                expire_only: features.expire_only,
            }),
            features,
        )?;
        std::thread::Builder::new().name("session".into()).spawn(move || {
            session
                .run()
                .unwrap_or_else(|error| tracing::error!("the FUSE session failed: {error}"));
        })?;
        Ok(Self(workers))
    }

    /// Keeps enough threads awake, and returns when the kernel has ended the connection.
    pub fn run(&self) {
        self.0.dispatch();
    }

    /// How many requests of each kind have arrived.
    pub fn requests(&self) -> BTreeMap<String, u64> {
        self.0.requests()
    }
}
