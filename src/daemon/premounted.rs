//! A FUSE device that someone else has mounted, named by the mount point `/dev/fd/N`.
//!
//! The flags of such a mount are not the daemon's to choose. It checks them where it can find the mount, and
//! otherwise has to trust that `nosuid` and `nodev` are set.

use std::os::fd::{AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::fs::{self, FileType, OFlags};

use super::mounting::{KernelFlags, Mounted};
use crate::sys;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::mount_table::{self, Mount};
use crate::sys::path::Escaped;

/// The major and minor number of `/dev/fuse`.
const FUSE_DEVICE: (u32, u32) = (10, 229);

pub struct PremountedDevice {
    device: OwnedFd,
    name: PathBuf,
    /// Its mounts in this namespace, as far as the kernel tells.
    mounts: Vec<Mount>,
}

impl PremountedDevice {
    /// `None` if `mountpoint` is an ordinary path.
    pub fn take(mountpoint: &Path) -> Outcome<Option<Self>> {
        let rest = mountpoint.strip_prefix("/dev/fd").ok();
        let number = rest.and_then(|rest| rest.to_str()?.parse().ok());
        let Some(number) = number else { return Ok(None) };
        let refuse = |why| {
            Failure::bad_input(format!("descriptor {number} {why}"))
                .remedy("open /dev/fuse, mount it with fd=N,nosuid,nodev, and pass it on as a descriptor above 2")
        };
        let device = sys::take_inherited(number).map_err(|_| refuse("was not passed to this process"))?;
        let what = format!("cannot use descriptor {number}");
        let stat = fs::fstat(&device).or_failed(&what)?;
        let is_device = FileType::from_raw_mode(stat.st_mode) == FileType::CharacterDevice;
        if !is_device || (fs::major(stat.st_rdev), fs::minor(stat.st_rdev)) != FUSE_DEVICE {
            return Err(refuse("is not the FUSE device"));
        }
        // Polling a FUSE device reports an error unless it is connected to a mount.
        let mut polled = [PollFd::new(&device, PollFlags::IN)];
        poll(&mut polled, Some(&Timespec::default())).or_failed(&what)?;
        if polled[0].revents().contains(PollFlags::ERR) {
            return Err(refuse("is not mounted"));
        }
        // The workers wait for requests in `read`, whichever way the device was opened.
        fs::fcntl_getfl(&device)
            .and_then(|flags| fs::fcntl_setfl(&device, flags - OFlags::NONBLOCK))
            .or_failed(&what)?;
        Ok(Some(Self {
            mounts: mounts_of(&device),
            device,
            name: mountpoint.into(),
        }))
    }

    /// Where it is mounted, or else its `/dev/fd` name.
    pub(super) fn mountpoint(&self) -> &Path {
        self.mounts.first().map_or(&self.name, |mount| &mount.mountpoint)
    }

    /// Refuses the device if one of its visible mounts lacks a flag that only the kernel can enforce. The other flags
    /// need no check: the daemon enforces `read_only` itself, and turns on `permissions` in its answer to `INIT`.
    pub(super) fn accept(self, flags: KernelFlags) -> Outcome<Mounted> {
        let mut needed = vec!["nosuid", "nodev"];
        if flags.no_exec {
            needed.push("noexec");
        }
        let listed = needed.join(",");
        let lacks_one = |mount: &&Mount| !needed.iter().all(|option| mount.has(option));
        if let Some(mount) = self.mounts.iter().find(lacks_one) {
            let shown = Escaped::path(&mount.mountpoint);
            let failure = Failure::bad_input(format!("the FUSE device is mounted on {shown} without {listed}"));
            return Err(failure.remedy("unmount it, and mount it with these options"));
        }
        if self.mounts.is_empty() {
            let shown = Escaped::path(&self.name);
            tracing::warn!("cannot see where {shown} is mounted; whoever mounted it must have set {listed}");
        }
        let number = self.mounts.into_iter().next().map(|mount| mount.device);
        Ok(Mounted {
            device: self.device,
            device_number: number.unwrap_or_default(),
            // Copies of the mount that are out of sight may follow links, whatever the visible ones do.
            no_follow: false,
        })
    }
}

/// Only recent kernels say which filesystem a FUSE device belongs to.
fn mounts_of(device: &OwnedFd) -> Vec<Mount> {
    let info = std::fs::read_to_string(format!("/proc/self/fdinfo/{}", device.as_raw_fd())).unwrap_or_default();
    let Some(minor) = info.lines().find_map(|line| line.strip_prefix("fuse_connection:")) else {
        return Vec::new();
    };
    let number = format!("0:{}", minor.trim());
    let mut mounts = mount_table::all();
    mounts.retain(|mount| mount.device == number);
    mounts
}
