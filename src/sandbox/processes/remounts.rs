//! The mounts that bubblewrap cannot make, or would be too slow at. They are made from outside, before the command starts.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, ErrorKind};
use std::os::fd::BorrowedFd;
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::Path;

use nix::sched::{CloneFlags, setns};
use rustix::fs::{CWD, FileType, Mode, StatVfsMountFlags, mknodat};
use rustix::io::Errno;
use rustix::mount::{MountFlags, mount, mount_bind_recursive, mount_remount};

use crate::sandbox::view::layout::{Layout, Shown};
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;
use crate::sys::{self, child};

/// The host's own nodes, which bubblewrap binds.
pub const PLAIN_DEVICES: [&str; 5] = ["/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"];
/// These are the host's too. The second is there if the run has a terminal.
const TERMINALS: [&str; 2] = ["/dev/tty", "/dev/console"];

/// `namespace` is the sandbox's mount namespace. The process must have one thread.
pub fn make(namespace: BorrowedFd<'_>, layout: &Layout<'_>) -> Outcome {
    let is_covered_file = |(_, shown): &(&Path, &Shown)| **shown == Shown::Masked { is_dir: false };
    let covered = BTreeSet::from_iter(layout.iter().filter(is_covered_file).map(|(path, _)| path));
    let is_root = rustix::process::geteuid().is_root();
    if covered.is_empty() && !is_root {
        return Ok(());
    }
    let work = || {
        enter(namespace).or_failed("cannot enter the sandbox to finish its mounts")?;
        if is_root {
            protect_devices().or_failed("cannot protect the devices")?;
        }
        let dirs = BTreeSet::from_iter(covered.iter().filter_map(|file| file.parent()));
        for dir in dirs.into_iter().filter(|dir| layout.shows_host(dir)) {
            rebuild(dir, &covered).or_failed(format_args!("cannot cover the secrets in {}", Escaped::path(dir)))?;
        }
        Ok(Vec::new())
    };
    child::run(work).map(drop)
}

/// Whoever made a user namespace has every capability in it.
fn enter(namespace: BorrowedFd<'_>) -> io::Result<()> {
    setns(sys::owner_of_namespace(namespace)?, CloneFlags::CLONE_NEWUSER)?;
    Ok(setns(namespace, CloneFlags::CLONE_NEWNS)?)
}

/// User 0 owns the nodes, and needs no capability to change their modes. A read-only mount forbids that, and still lets a
/// device be written. Bubblewrap's own `--remount-ro` would add `nodev`.
fn protect_devices() -> io::Result<()> {
    let devices = PLAIN_DEVICES.into_iter().chain(TERMINALS);
    for device in devices.filter(|device| Path::new(device).exists()) {
        let mut flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID;
        // The kernel refuses to take off what the host's mount has.
        let present = rustix::fs::statvfs(device)?.f_flag;
        flags.set(MountFlags::NOEXEC, present.contains(StatVfsMountFlags::NOEXEC));
        flags.set(MountFlags::NODEV, present.contains(StatVfsMountFlags::NODEV));
        mount_remount(device, flags, "")?;
    }
    Ok(())
}

/// When the host renames a new file over one that the sandbox has covered, as `passwd` does with `/etc/shadow`, the
/// kernel takes the cover off. So this puts a directory of the sandbox's own over `dir`, and binds the other entries in it.
fn rebuild(dir: &Path, covered: &BTreeSet<&Path>) -> io::Result<()> {
    // From here on a relative name is one of the host's entries, also once the new mount lies over them.
    std::env::set_current_dir(dir)?;
    let mut entries = Vec::new();
    for entry in dir.read_dir()? {
        let entry = entry?;
        entries.push((entry.path(), entry.file_type()?));
    }
    let mode = dir.metadata()?.mode() & 0o777;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    mount("tmpfs", dir, "tmpfs", flags, c"mode=700")?;
    for (path, kind) in entries {
        let shown = match covered.contains(&*path) {
            true => make_closed_file(&path),
            false => show_again(&path, kind),
        };
        // The host may have removed it meanwhile.
        if let Err(error) = shown
            && error.kind() != ErrorKind::NotFound
        {
            return Err(error);
        }
    }
    rustix::fs::chmod(dir, mode.into())?;
    Ok(mount_remount(dir, flags | MountFlags::BIND | MountFlags::RDONLY, "")?)
}

/// Puts at `path` what the current directory has under that name, with the mounts on it and beneath it.
fn show_again(path: &Path, kind: fs::FileType) -> io::Result<()> {
    let name = path.file_name().ok_or(Errno::INVAL)?;
    if kind.is_symlink() {
        return symlink(fs::read_link(name)?, path);
    }
    if kind.is_dir() {
        fs::create_dir(path)?;
    } else {
        make_closed_file(path)?;
    }
    match mount_bind_recursive(name, path) {
        // A file that is mounted and has lost its own name, as bubblewrap's copies have, cannot be mounted again.
        Err(Errno::NOENT) if kind.is_file() => fs::copy(name, path).map(drop),
        bound => Ok(bound?),
    }
}

/// Opening it fails, so that it does not just look empty.
fn make_closed_file(path: &Path) -> io::Result<()> {
    Ok(mknodat(CWD, path, FileType::RegularFile, Mode::empty(), 0)?)
}
