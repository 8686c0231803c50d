//! Mounts overlayfs where nobody else can see it, and hands back its top.

use std::io::{IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::Path;

use nix::sched::{CloneFlags, unshare};
use nix::unistd::{ForkResult, Gid, Uid};
use rustix::mount::{FsMountFlags, FsOpenFlags, MountAttrFlags, fsconfig_create, fsconfig_set_flag};
use rustix::mount::{fsconfig_set_string, fsmount, fsopen};
use rustix::net::{AddressFamily, RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer};
use rustix::net::{SendAncillaryMessage, SendFlags, SocketFlags, SocketType};
use rustix::thread::CapabilitySet;

use crate::backing::{Marks, Root};
use crate::daemon::mount_table;
use crate::escape::Escaped;
use crate::failure::{Context, Failure, Outcome};
use crate::sys;

/// Whether this process may use `trusted.*` attributes, which takes `CAP_SYS_ADMIN` in the initial namespace.
pub fn is_privileged() -> bool {
    let map = std::fs::read_to_string("/proc/self/uid_map").unwrap_or_else(|_| "0 0 4294967295".into());
    may_mount() && map.split_whitespace().eq(["0", "0", "4294967295"])
}

fn may_mount() -> bool {
    rustix::thread::capabilities(None).is_ok_and(|sets| sets.effective.contains(CapabilitySet::SYS_ADMIN))
}

/// Enters a user namespace in which the user keeps their ids, and modes do not keep them from their own files.
pub fn enter_own(more: CloneFlags) -> std::io::Result<()> {
    let (uid, gid) = (Uid::effective(), Gid::effective());
    unshare(CloneFlags::CLONE_NEWUSER | more)?;
    std::fs::write("/proc/self/setgroups", "deny")?;
    std::fs::write("/proc/self/uid_map", format!("{uid} {uid} 1"))?;
    std::fs::write("/proc/self/gid_map", format!("{gid} {gid} 1"))
}

/// Mounts in a child that ends at once. The mount lives as long as the descriptor, and has no mount point.
pub fn mount(lower: &Root, upper: &Root, work: &Root, marks: Marks) -> Outcome<OwnedFd> {
    let what = "cannot start the process that mounts the overlay";
    let (ours, theirs) =
        rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)
            .or_failed(what)?;
    let ForkResult::Parent { child } = sys::fork().or_failed(what)? else {
        send(&theirs, &mount_here(lower, upper, work, marks));
        std::process::exit(0);
    };
    drop(theirs);
    let mounted = receive(&ours);
    let _ = nix::sys::wait::waitpid(child, None);
    mounted
}

fn mount_here(lower: &Root, upper: &Root, work: &Root, marks: Marks) -> Outcome<OwnedFd> {
    let remedy = "--overlay needs root, or Linux 5.11 or later with user namespaces allowed";
    if !may_mount() {
        enter_own(CloneFlags::CLONE_NEWNS).or_failed("cannot make a user namespace").map_err(|e| e.remedy(remedy))?;
    }
    let context = fsopen("overlay", FsOpenFlags::FSOPEN_CLOEXEC);
    let context = context.or_failed("cannot use overlayfs").map_err(|failure| failure.remedy(remedy))?;
    // The kernel takes layers only from the caller's own mount namespace.
    let layers = [("lowerdir", reopen(lower)?), ("upperdir", reopen(upper)?), ("workdir", reopen(work)?)];
    let create = || {
        for (key, layer) in &layers {
            let number = layer.dir().object().as_fd().as_raw_fd();
            fsconfig_set_string(&context, *key, format!("/proc/self/fd/{number}"))?;
        }
        // Each upper file must be whole by itself, and inode numbers must tell the layers apart.
        for (key, value) in [("index", "off"), ("metacopy", "off"), ("xino", "on")] {
            fsconfig_set_string(&context, key, value)?;
        }
        match marks {
            Marks::User => fsconfig_set_flag(&context, "userxattr")?,
            Marks::Trusted => fsconfig_set_string(&context, "redirect_dir", "on")?,
        }
        fsconfig_create(&context)?;
        let attributes = MountAttrFlags::MOUNT_ATTR_NOSUID | MountAttrFlags::MOUNT_ATTR_NODEV;
        fsmount(&context, FsMountFlags::FSMOUNT_CLOEXEC, attributes)
    };
    create().map_err(|errno| match nested_mount(lower.path()).filter(|_| !is_privileged()) {
        Some(point) => {
            Failure::bad_input(format!("{point} is a mount inside the root, so only root can make an overlay of it"))
                .remedy("unmount it, or choose a root without mounts")
        }
        None => Failure::failed(format!("cannot mount overlayfs: {errno}"))
            .remedy("put the overlay directory on a local filesystem such as ext4, XFS or Btrfs; dmesg may say more"),
    })
}

fn reopen(pinned: &Root) -> Outcome<Root> {
    let again = Root::open(pinned.path(), false)?;
    if again.stat().identity != pinned.stat().identity {
        return Err(Failure::failed(format!("{} moved meanwhile", Escaped::path(pinned.path()))).remedy("try again"));
    }
    Ok(again)
}

fn nested_mount(root: &Path) -> Option<String> {
    let mut points = mount_table::all().into_iter().map(|mount| mount.mountpoint);
    points.find(|point| point.starts_with(root) && point != root).map(|point| Escaped::path(&point).to_string())
}

fn send(socket: &OwnedFd, outcome: &Outcome<OwnedFd>) {
    let text = serde_json::to_vec(&outcome.as_ref().err()).unwrap_or_default();
    let fds: Vec<_> = outcome.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&fds));
    let _ = rustix::net::sendmsg(socket, &[IoSlice::new(&text)], &mut control, SendFlags::NOSIGNAL);
}

fn receive(socket: &OwnedFd) -> Outcome<OwnedFd> {
    let what = "the process that mounts the overlay gave no answer";
    let mut text = vec![0; 64 * 1024];
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let received =
        rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut text)], &mut control, RecvFlags::CMSG_CLOEXEC);
    let length = received.or_failed(what)?.bytes;
    let fd = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut fds) => fds.next(),
        _ => None,
    });
    fd.ok_or_else(|| serde_json::from_slice(&text[..length]).unwrap_or_else(|_| Failure::failed(what)))
}
