//! Takes a mount down from outside its daemon.

use std::path::Path;
use std::time::{Duration, Instant};

use super::{mounting, mountpoint};
use crate::control;
use crate::control::registry::Registry;
use crate::failure::{Failure, Outcome};
use crate::path::{Escaped, real_location};
use crate::sys::mount_table;

/// How long a daemon gets to notice that its mount is gone.
const GRACE: Duration = Duration::from_secs(2);

/// Returns the pid of the daemon if it goes on serving, because a process or container still uses the mount.
pub fn unmount(given: &Path, lazy: bool) -> Outcome<Option<u32>> {
    let path = real_location(given)?;
    let Some(mount) = mount_table::at(&path).filter(mount_table::Mount::is_rootbound) else {
        let failure = Failure::bad_input(format!("no rootbound mount is on {}", Escaped::path(&path)));
        return Err(failure.remedy("rootbound status lists the mounts"));
    };
    let registry = Registry::open()?;
    let record = registry.records().into_iter().find(|record| record.describes(&mount));
    mounting::unmount(&path, lazy)?;
    let Some(record) = record else { return Ok(None) };

    // The daemon ends by itself once the kernel lets go of the mount. If it still listens, someone still uses that.
    let deadline = Instant::now() + if lazy { GRACE / 10 } else { GRACE };
    while control::is_listening(&registry, &record.id) && Instant::now() < deadline {
        std::thread::sleep(Duration::from_millis(2));
    }
    mountpoint::remove_created(&path, record.created_levels);
    if control::is_listening(&registry, &record.id) {
        return Ok(Some(record.pid));
    }
    registry.remove(&record.id);
    Ok(None)
}
