//! The mount points of volumes, and the daemons behind them.
//!
//! A volume admits whoever reaches it, so the mount points lie in a directory that only root can enter. Beneath each
//! mount lies an empty read-only one: if Docker ever binds a mount point that has lost its mount, writes fail.

use std::ffi::OsString;
use std::fs::Permissions;
use std::io::ErrorKind;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use rustix::mount::MountFlags;

use super::name::VolumeName;
use super::roots::VolumeRoot;
use crate::config::Config;
use crate::contain::door::Root;
use crate::daemon::control::registry::Registry;
use crate::daemon::control::{self, Ask, Report};
use crate::daemon::{self, Frontend, MountRequest, mounting};
use crate::sys;
use crate::sys::failure::{Context, Outcome};
use crate::sys::mount_table;
use crate::sys::path::Escaped;

/// The hidden command that calls [`start_daemon`].
pub const VOLUME_COMMAND: &str = "docker-volume";

pub struct VolumeMounts {
    dir: PathBuf,
    /// The flags that every volume gets.
    common_flags: Vec<OsString>,
}

impl VolumeMounts {
    pub fn open(state_dir: &Path, common_flags: Vec<OsString>) -> Outcome<Self> {
        let dir = state_dir.join("mounts");
        let made = std::fs::create_dir_all(&dir);
        made.and_then(|()| std::fs::set_permissions(&dir, Permissions::from_mode(0o700)))
            .or_failed(format_args!("cannot make {}", Escaped::path(&dir)))?;
        Ok(Self { dir, common_flags })
    }

    pub fn path(&self, name: &VolumeName) -> PathBuf {
        self.dir.join(name.to_string())
    }

    /// Alive or dead.
    pub fn is_mounted(&self, name: &VolumeName) -> bool {
        mount_table::at(&self.path(name)).is_some_and(|mount| mount.is_rootbound())
    }

    /// False also for a dead mount, and for one whose root is gone. An error if the daemon is stuck.
    pub fn is_serving(&self, name: &VolumeName) -> Outcome<bool> {
        let Some(mount) = mount_table::at(&self.path(name)) else {
            return Ok(false);
        };
        let registry = Registry::open()?;
        let mut records = registry.records().into_iter();
        match records.find(|record| record.describes(&mount) && control::is_listening(&registry, &record.id)) {
            Some(record) => Ok(!control::ask::<Report>(&registry, &record, &Ask::Status)?.root_lost),
            None => Ok(false),
        }
    }

    /// Replaces whatever is on the mount point.
    pub fn mount(&self, name: &VolumeName, root: &VolumeRoot, flags: &[OsString]) -> Outcome {
        self.clear(name)?;
        let path = self.path(name);
        let what = format!("cannot prepare the mount point {}", Escaped::path(&path));
        std::fs::create_dir(&path).or_failed(&what)?;
        let closed = MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV | MountFlags::NOEXEC;
        let guarded = rustix::mount::mount("rootbound-unmounted", &path, "tmpfs", closed, c"mode=0").or_failed(&what);
        guarded
            .and_then(|()| self.launch(&path, root, flags))
            .inspect_err(|_| drop(self.clear(name)))
    }

    /// Detaches the mounts and removes the empty mount point. A daemon ends when its last container has.
    pub fn clear(&self, name: &VolumeName) -> Outcome {
        let path = self.path(name);
        // A volume is two mounts, one on top of the other, and each call takes off only the upper one.
        while mount_table::at(&path).is_some() {
            mounting::unmount(&path, true)?;
        }
        match std::fs::remove_dir(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.or_failed(format_args!("cannot remove the mount point {}", Escaped::path(&path))),
        }
    }

    /// A fork would inherit the plugin's sockets and signal handlers, so the daemon starts from a fresh copy of this program.
    fn launch(&self, mountpoint: &Path, root: &VolumeRoot, flags: &[OsString]) -> Outcome {
        let what = "cannot start the volume's daemon";
        // The root is passed as a descriptor, because its path could lead elsewhere by the time the daemon opens it. A
        // duplicate is not close-on-exec. No other child can inherit it, as only this thread starts processes.
        let inherited = rustix::io::dup(root).or_failed(what)?;
        let output = Command::new("/proc/self/exe")
            .arg0("rootbound")
            .arg(VOLUME_COMMAND)
            .arg(inherited.as_raw_fd().to_string())
            .arg(mountpoint)
            .args(&self.common_flags)
            .args(flags)
            .stdin(Stdio::null())
            .output()
            .or_failed(what)?;
        if output.status.success() {
            return Ok(());
        }
        let said = String::from_utf8_lossy(&output.stderr);
        Err(said.trim().trim_start_matches("rootbound: ")).or_failed(what)
    }
}

/// Mounts the directory that the inherited descriptor `root` pins, and returns once a detached daemon serves it.
pub fn start_daemon(root: RawFd, mountpoint: PathBuf, config: Config) -> Outcome {
    // The process would otherwise be listed as "exe".
    let _ = rustix::thread::set_name(c"rootbound");
    let pinned = sys::take_inherited(root).or_bad_input("cannot take over the root")?;
    let root = Root::from_fd(pinned, false)?;
    let request = MountRequest {
        root_as_given: root.path().into(),
        root,
        mountpoint,
        config,
        frontend: Frontend::Volume,
    };
    daemon::spawn(request).map(drop)
}
