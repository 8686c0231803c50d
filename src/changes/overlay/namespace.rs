//! Mounts overlayfs where nobody else can see it, and hands back its top.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use nix::sched::CloneFlags;
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsconfig_set_flag};
use rustix::mount::{fsconfig_set_string, fsmount, fsopen};

use crate::changes::overlay::layers::{OverlayXattrs, SecondMount};
use crate::contain::door::Root;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;
use crate::sys::privilege::{enter_user_namespace, is_privileged, may_mount, restrictions};
use crate::sys::{child, mount_table};

/// Returns the overlay's top, and a [`SecondMount`] of the lower layer if the kernel can make one. Both live as long as
/// their descriptors, and have no mount point.
///
/// A child mounts them, sends back the descriptors and ends. An ordinary user needs a user namespace to mount
/// overlayfs, and this process has to stay out of that.
pub fn mount(lower: &Root, upper: &Root, work: &Root, xattrs: OverlayXattrs) -> Outcome<(OwnedFd, Option<OwnedFd>)> {
    let cannot_start = "cannot start the process that mounts the overlay";
    let no_answer = "the process that mounts the overlay gave no answer";
    let mounts = child::run_or_say(cannot_start, no_answer, || mount_here(lower, upper, work, xattrs))?;
    let mut mounts = mounts.into_iter();
    let top = mounts.next().ok_or_else(|| Failure::failed(no_answer))?;
    Ok((top, mounts.next()))
}

/// Gives the descriptors in the order in which [`mount`] returns them.
fn mount_here(lower: &Root, upper: &Root, work: &Root, xattrs: OverlayXattrs) -> Outcome<Vec<OwnedFd>> {
    if !may_mount() {
        enter_user_namespace(CloneFlags::CLONE_NEWNS)
            .or_failed("cannot make the user namespace that --overlay needs")
            .map_err(|failure| failure.remedy(restrictions::user_namespace_remedy()))?;
    }
    let context = fsopen("overlay", FsOpenFlags::FSOPEN_CLOEXEC);
    let context = context
        .or_failed("cannot use overlayfs")
        .map_err(|failure| failure.remedy("--overlay needs the overlay module, and root or Linux 5.11 or later"))?;
    // The kernel takes layers only from the caller's own mount namespace.
    let layers = [
        ("lowerdir", reopen(lower)?),
        ("upperdir", reopen(upper)?),
        ("workdir", reopen(work)?),
    ];
    let create = || {
        for (key, layer) in &layers {
            let number = layer.dir().object().as_fd().as_raw_fd();
            fsconfig_set_string(&context, *key, format!("/proc/self/fd/{number}"))?;
        }
        // Each upper file must be whole by itself, and inode numbers must tell the layers apart.
        for (key, value) in [("index", "off"), ("metacopy", "off"), ("xino", "on")] {
            fsconfig_set_string(&context, key, value)?;
        }
        match xattrs {
            OverlayXattrs::User => fsconfig_set_flag(&context, "userxattr")?,
            OverlayXattrs::Trusted => fsconfig_set_string(&context, "redirect_dir", "on")?,
        }
        fsconfig_create(&context)?;
        let attributes = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV;
        let top = fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)?;
        let second = SecondMount::mount(&layers[0].1).ok();
        Ok::<_, rustix::io::Errno>([top].into_iter().chain(second).collect())
    };
    create().map_err(|errno| match nested_mount(lower.path()) {
        Some(point) if !is_privileged() => Failure::bad_input(format!(
            "{point} is a mount inside the root, so only root can make an overlay of it"
        ))
        .remedy("unmount it, or choose a root without mounts"),
        _ => Failure::failed(format!("cannot mount overlayfs: {errno}"))
            .remedy("put the overlay directory on a local filesystem such as ext4, XFS or Btrfs; dmesg may say more"),
    })
}

/// Opens the same directory again, in this process's mount namespace.
fn reopen(pinned: &Root) -> Outcome<Root> {
    let again = Root::open(pinned.path(), false)?;
    if again.stat().identity != pinned.stat().identity {
        return Err(Failure::failed(format!("{} moved meanwhile", Escaped::path(pinned.path()))).remedy("try again"));
    }
    Ok(again)
}

/// The kernel gives a user namespace no overlay of a directory with mounts inside, as that would uncover what they
/// hide.
fn nested_mount(root: &Path) -> Option<String> {
    let nested = mount_table::all().into_iter().find(|mount| mount.is_inside(root));
    nested.map(|mount| Escaped::path(&mount.mountpoint).to_string())
}
