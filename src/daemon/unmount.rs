//! Takes a mount down from outside its daemon.

use std::os::fd::OwnedFd;
use std::path::Path;
use std::time::Duration;

use super::{mounting, mountpoint};
use crate::daemon::control;
use crate::daemon::control::registry::{Record, Registry};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, real_location};
use crate::sys::{mount_table, wait};

/// How long a daemon gets to notice that its mount is gone.
const GRACE: Duration = Duration::from_secs(2);
/// How long it then gets to exit. Closing an overlay writes its changes to the disk.
const EXIT_TIME: Duration = Duration::from_secs(30);

/// Returns the pid of the daemon if it goes on serving, because a process or container still uses the mount.
pub fn unmount(given: &Path, lazy: bool) -> Outcome<Option<u32>> {
    let path = real_location(given)?;
    let Some(mount) = mount_table::at(&path).filter(mount_table::Mount::is_rootbound) else {
        let failure = Failure::bad_input(format!("no rootbound mount is on {}", Escaped::path(&path)));
        return Err(failure.remedy("rootbound status lists the mounts"));
    };
    let registry = Registry::open()?;
    let record = registry.records().into_iter().find(|record| record.describes(&mount));
    let processes = record.as_ref().map(|record| processes_of(&registry, record));
    mounting::unmount(&path, lazy)?;
    let Some(record) = record else { return Ok(None) };

    // The daemon ends by itself once the kernel lets go of the mount. If it still listens, someone still uses that.
    let grace = if lazy { GRACE / 10 } else { GRACE };
    wait::until(grace, Duration::from_millis(2), || {
        !control::is_listening(&registry, &record.id)
    });
    mountpoint::remove_created(&path, record.created_levels);
    if control::is_listening(&registry, &record.id) {
        return Ok(Some(record.pid));
    }
    registry.remove(&record.id);
    // They hold descriptors of the root until they have exited, and until then its filesystem cannot be unmounted.
    for process in processes.unwrap_or_default() {
        wait::for_input(process, EXIT_TIME);
    }
    Ok(None)
}

/// A pidfd each for the daemon and its supervisor. The recorded pids mean something else if the daemon is dead or in
/// another pid namespace, so there are none unless its socket confirms its pid.
fn processes_of(registry: &Registry, record: &Record) -> Vec<OwnedFd> {
    if control::listener_pid(registry, &record.id) != Some(record.pid) {
        return Vec::new();
    }
    let pids = [record.pid].into_iter().chain(record.supervisor);
    pids.filter_map(|pid| wait::end_of_process(pid).ok()).collect()
}
