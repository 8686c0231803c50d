//! The checks that need no mount.

use std::fs::{File, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use nix::sched::{CloneFlags, unshare};

use super::Check;
use crate::contain::door::Root;
use crate::sys::backing::Watcher;
use crate::sys::failure::Context;
use crate::sys::mount_table;
use crate::sys::path::Escaped;
use crate::sys::privilege::{may_mount, restrictions};
use crate::sys::{child, find_program};

/// A mount takes up to half of the limit, with one watch for each directory in use.
const AMPLE_WATCHES: usize = 32_768;

/// Opens `/` as a root, which tries the system calls themselves and does not go by the version number.
pub(super) fn kernel() -> Check {
    let name = "kernel";
    let release = format!("Linux {}", rustix::system::uname().release().to_string_lossy());
    match Root::open(Path::new("/"), false) {
        Ok(_) => Check::ok(name, release),
        Err(failure) => {
            let detail = format!("{release}: {}", failure.message);
            Check::fail(name, detail, "use Linux 5.8 or later, with /proc mounted")
        }
    }
}

pub(super) fn fuse_device() -> Check {
    let name = "fuse-device";
    match File::options().read(true).write(true).open("/dev/fuse") {
        Ok(_) => Check::ok(name, "/dev/fuse can be opened"),
        Err(error) => {
            let remedy = match error.raw_os_error() {
                Some(libc::EACCES) => "as root, run chmod 666 /dev/fuse, which is the usual mode",
                _ => "as root, run modprobe fuse; start a container with --device /dev/fuse",
            };
            Check::fail(name, format!("cannot open /dev/fuse: {error}"), remedy)
        }
    }
}

/// Looks for the setuid helper through which an ordinary user mounts. A process that may mount does not need it.
pub(super) fn fusermount() -> Check {
    let name = "fusermount3";
    let Some(path) = find_program(name) else {
        let lacking = if may_mount() { Check::note } else { Check::fail };
        let detail = "it is not on PATH, and mounting without privilege needs it";
        return lacking(name, detail, "install the fuse3 package");
    };
    let shown = Escaped::path(&path);
    let is_setuid_root = |found: Metadata| found.uid() == 0 && found.mode() & libc::S_ISUID != 0;
    if may_mount() || path.metadata().is_ok_and(is_setuid_root) {
        return Check::ok(name, shown.to_string());
    }
    // It may have file capabilities instead, so the trial mount decides.
    let detail = format!("{shown} is not setuid root");
    Check::note(name, detail, "if mounting fails, reinstall the fuse3 package")
}

pub(super) fn user_allow_other() -> Check {
    let name = "user_allow_other";
    let settings = std::fs::read_to_string("/etc/fuse.conf").unwrap_or_default();
    if settings.lines().any(|line| line.trim() == name) {
        let detail = "set in /etc/fuse.conf, so every user can mount with --allow-other";
        return Check::ok(name, detail);
    }
    if may_mount() {
        return Check::ok(name, "not set, but root can mount with --allow-other without it");
    }
    let detail = "not set, so you cannot mount with --allow-other; without that, Docker says \"file exists\"";
    Check::note(name, detail, "as root, add the line user_allow_other to /etc/fuse.conf")
}

/// Lists the mounts that Docker cannot bind. Its engine runs as root, and the kernel keeps even root out of another
/// user's FUSE mount unless that has `allow_other`.
pub(super) fn docker_access() -> Check {
    let name = "docker-access";
    let mounts = mount_table::all().into_iter().filter(|mount| mount.is_rootbound());
    let private = mounts.filter(|mount| !mount.has("allow_other") && !mount.has("user_id=0"));
    let paths = Vec::from_iter(private.map(|mount| Escaped::path(&mount.mountpoint).to_string()));
    if paths.is_empty() {
        return Check::ok(name, "no mount is closed to the Docker engine");
    }
    let paths = paths.join(", ");
    let detail = format!("only the owner can enter {paths}; Docker says \"file exists\" or \"permission denied\"");
    Check::note(name, detail, "to hand a mount to Docker, mount it with --allow-other")
}

/// A mount caches for long only where inotify tells it of the host's changes, so low limits make it slower.
pub(super) fn watch_limits() -> Check {
    let name = "watch-limits";
    if let Err(errno) = rustix::fs::inotify::init(rustix::fs::inotify::CreateFlags::CLOEXEC) {
        let detail = format!("cannot start an inotify instance ({errno}), so mounts cache only briefly");
        return Check::note(name, detail, "as root, run sysctl fs.inotify.max_user_instances=1024");
    }
    match Watcher::user_limit() {
        Some(limit) if limit >= AMPLE_WATCHES => Check::ok(name, format!("{limit} inotify watches for each user")),
        limit => {
            let limit = limit.map_or("an unknown number of".into(), |limit| format!("only {limit}"));
            let detail = format!("{limit} inotify watches for each user; large trees will be cached only briefly");
            Check::note(name, detail, "as root, run sysctl fs.inotify.max_user_watches=524288")
        }
    }
}

/// Tries to make a user namespace. A child does that, since a process cannot leave one again.
pub(super) fn user_namespaces() -> Check {
    let name = "user-namespaces";
    let entered = child::run(|| {
        // The second step needs the capabilities that AppArmor may withhold in the new namespace.
        let entered = unshare(CloneFlags::CLONE_NEWUSER).and_then(|()| unshare(CloneFlags::CLONE_NEWNS));
        entered.map(|()| Vec::new()).or_failed(name)
    });
    if entered.is_ok() {
        return Check::ok(name, "this user can make them");
    }
    let detail = "this user cannot make one, and without root both rootbound run and --overlay need that";
    Check::note(name, detail, restrictions::user_namespace_remedy())
}
