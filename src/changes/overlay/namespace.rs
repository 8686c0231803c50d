//! Mounts overlayfs where nobody else can see it, and hands back its top.

use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use nix::sched::CloneFlags;
use nix::unistd::ForkResult;
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsconfig_set_flag};
use rustix::mount::{fsconfig_set_string, fsmount, fsopen};

use crate::changes::overlay::layers::{OverlayXattrs, SecondMount};
use crate::contain::door::Root;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;
use crate::sys::privilege::{enter_user_namespace, is_privileged, may_mount, restrictions};
use crate::sys::{self, Channel, mount_table};

/// Mounts that live as long as their descriptors, and have no mount point.
pub struct OverlayMounts {
    pub top: OwnedFd,
    /// A read-only mount of the lower layer that follows no symlink, if the kernel can make one.
    pub lower: Option<OwnedFd>,
}

/// Mounts in a child, which sends back the descriptors and ends. An ordinary user needs a user namespace to mount
/// overlayfs, and this process has to stay out of that.
pub fn mount(lower: &Root, upper: &Root, work: &Root, xattrs: OverlayXattrs) -> Outcome<OverlayMounts> {
    let what = "cannot start the process that mounts the overlay";
    let (ours, theirs) = Channel::pair()?;
    let ForkResult::Parent { child } = sys::fork().or_failed(what)? else {
        send(&theirs, &mount_here(lower, upper, work, xattrs));
        std::process::exit(0);
    };
    drop(theirs);
    let mounted = receive(&ours);
    let _ = nix::sys::wait::waitpid(child, None);
    mounted
}

fn mount_here(lower: &Root, upper: &Root, work: &Root, xattrs: OverlayXattrs) -> Outcome<OverlayMounts> {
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
        Ok::<_, rustix::io::Errno>(OverlayMounts {
            top,
            lower: SecondMount::mount(&layers[0].1).ok(),
        })
    };
    create().map_err(|errno| match nested_mount(lower.path()).filter(|_| !is_privileged()) {
        Some(point) => Failure::bad_input(format!(
            "{point} is a mount inside the root, so only root can make an overlay of it"
        ))
        .remedy("unmount it, or choose a root without mounts"),
        None => Failure::failed(format!("cannot mount overlayfs: {errno}"))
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

fn send(channel: &Channel, outcome: &Outcome<OverlayMounts>) {
    let mut fds = Vec::new();
    if let Ok(mounts) = outcome {
        fds.push(mounts.top.as_fd());
        fds.extend(mounts.lower.as_ref().map(AsFd::as_fd));
    }
    let _ = channel.send_with(&outcome.as_ref().map(drop), &fds);
}

fn receive(channel: &Channel) -> Outcome<OverlayMounts> {
    let what = "the process that mounts the overlay gave no answer";
    let (outcome, fds) = channel.receive_with::<Outcome>().or_failed(what)?;
    outcome?;
    let mut fds = fds.into_iter();
    let top = fds.next().ok_or_else(|| Failure::failed(what))?;
    Ok(OverlayMounts { top, lower: fds.next() })
}
