//! Seals a held file once its last writer has closed it. `seals` says what a seal is for.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::{RwLock, RwLockReadGuard};

use crate::changes::hold::HeldFiles;
use crate::changes::hold::record::HeldEntry;
use crate::sys::backing::Identity;
use crate::sys::path::RelPath;
use crate::sys::wait;

/// How long sealing waits for the requests that are under way. After that it is left to the end of the last mount.
const WAIT_FOR_REQUESTS: Duration = Duration::from_millis(200);
const WAIT_FOR_CLOSE: Duration = Duration::from_millis(100);

pub struct Sealer {
    store: Arc<HeldFiles>,
    /// Shared by the requests that may come to write to a held file, or to link it. It is taken before the store's lock.
    changing: RwLock<()>,
}

impl Sealer {
    pub fn new(store: Arc<HeldFiles>) -> Self {
        let changing = RwLock::default();
        Self { store, changing }
    }

    /// While the result lives, no file is sealed.
    pub fn pause(&self) -> RwLockReadGuard<'_, ()> {
        self.changing.read()
    }

    /// Seals what is held at `path`, if that is `file`. If this fails, the file goes without until the last mount ends.
    pub fn seal_closed(&self, path: &RelPath, file: Identity) {
        let Ok(Some(HeldEntry { file: Some(id), .. })) = self.store.entry(path) else {
            return;
        };
        if !self.store.file(&id).is_ok_and(|(_, stat)| stat.identity == file) {
            return;
        }
        // The kernel sends RELEASE some time after `close`. By then the next OPEN may have found the file without a seal,
        // and be about to open it. A seal made now would then make that caller's writes look like damage.
        await_last_writer(|| {
            let Some(_alone) = self.changing.try_write_for(WAIT_FOR_REQUESTS) else {
                return false;
            };
            self.store.seal(&id) == Ok(false)
        });
    }
}

/// With passthrough, the kernel may drop its own reference to a file a moment after it has sent RELEASE.
pub fn await_last_writer(mut is_written: impl FnMut() -> bool) {
    wait::until(WAIT_FOR_CLOSE, Duration::from_millis(1), || !is_written());
}
