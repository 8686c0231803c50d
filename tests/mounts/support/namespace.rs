//! The private mount namespace of a test thread, which its threads and child processes inherit.

use std::cell::Cell;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::sched::{CloneFlags, unshare};
use rustix::fs::{CWD, FileType, Mode, mknodat};
use rustix::mount::{MountFlags, MountPropagationFlags, UnmountFlags, mount, mount_bind, mount_change, unmount};

thread_local!(static ENTERED: Cell<bool> = const { Cell::new(false) });

/// Moves the calling thread into a mount namespace of its own, unless it already has one.
pub fn enter() {
    if ENTERED.get() {
        return;
    }
    unshare(CloneFlags::CLONE_NEWNS).expect("these tests need root: run `make test`");
    mount_change("/", MountPropagationFlags::PRIVATE | MountPropagationFlags::REC).expect("make mounts private");
    ENTERED.set(true);
    rustix::process::umask(Mode::from_raw_mode(0o022));
    drop_inherited_mirrors();
    provide_fuse_device();
}

/// A namespace's copy of a mount keeps its daemon alive, which would delay the unmounting of the developer's own.
fn drop_inherited_mirrors() {
    let needed = [std::env::temp_dir(), PathBuf::from(env!("CARGO_BIN_EXE_rootbound"))];
    for (point, kind) in mounts() {
        if kind == "fuse.rootbound" && !needed.iter().any(|path| path.starts_with(&point)) {
            let _ = unmount(&point, UnmountFlags::DETACH);
        }
    }
}

/// Desktops let everyone open `/dev/fuse`; servers and containers often do not. This namespace gets a desktop's node.
fn provide_fuse_device() {
    let device = fs::metadata("/dev/fuse").expect("these tests need /dev/fuse").rdev();
    // The temporary directory may be `nodev`, so the node is made on a tmpfs.
    let holder = tempfile::tempdir().unwrap();
    mount("tmpfs", holder.path(), "tmpfs", MountFlags::empty(), None).expect("mount a tmpfs");
    let node = holder.path().join("fuse");
    mknodat(CWD, &node, FileType::CharacterDevice, Mode::empty(), device).expect("make a FUSE node");
    fs::set_permissions(&node, Permissions::from_mode(0o666)).unwrap();
    mount_bind(&node, "/dev/fuse").expect("bind the FUSE node");
    unmount(holder.path(), UnmountFlags::DETACH).unwrap();
}

/// Whether something, alive or dead, is mounted at `path`. Sends no request to it.
pub fn is_mounted(path: &Path) -> bool {
    mounts().iter().any(|(point, _)| point == path)
}

/// Detaches every mount at or beneath `directory`. FUSE connections are aborted, which frees blocked callers.
pub fn detach_beneath(directory: &Path) {
    for (point, kind) in mounts()
        .into_iter()
        .rev()
        .filter(|(point, _)| point.starts_with(directory))
    {
        let abort = if kind.starts_with("fuse") {
            UnmountFlags::FORCE
        } else {
            UnmountFlags::empty()
        };
        let _ = unmount(&point, UnmountFlags::DETACH | abort);
    }
}

/// The mount point and filesystem type of each mount, oldest first.
fn mounts() -> Vec<(PathBuf, String)> {
    let table = fs::read("/proc/thread-self/mounts").expect("read the mount table");
    let parse = |line: &[u8]| {
        let mut fields = line.split(|&byte| byte == b' ').skip(1);
        Some((
            unescape(fields.next()?),
            String::from_utf8_lossy(fields.next()?).into_owned(),
        ))
    };
    table.split(|&byte| byte == b'\n').filter_map(parse).collect()
}

/// Undoes the mount table's `\ooo` escapes.
fn unescape(field: &[u8]) -> PathBuf {
    let mut pieces = field.split(|&byte| byte == b'\\');
    let mut path = pieces.next().unwrap_or_default().to_vec();
    for piece in pieces {
        let (octal, rest) = piece.split_at(3);
        path.push(octal.iter().fold(0, |byte, digit| byte * 8 + (digit - b'0')));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}
