//! Gets an overlay directory ready, and mounts it with overlayfs, attached nowhere. The daemon then serves that mount.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{StatVfsMountFlags, fstatvfs};

use super::bases::MountRecorder;
use super::layers::{Layers, OverlayXattrs, SecondMount};
use super::manifest::Terms;
use super::space::{MAKE_ROOM, OverlayWrite};
use super::store::OverlayDir;
use super::{Overlay, leftovers, namespace};
use crate::changes::store::StoredPath;
use crate::changes::trees::walk_readable;
use crate::contain::door::Root;
use crate::rules::RootConfig;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::Escaped;

/// The root as seen through the overlay in `dir`, which is in use until the result is dropped. The process must
/// have one thread.
pub fn open(
    real: Root,
    dir: &Path,
    config: RootConfig,
    allow_link_to: &[PathBuf],
    may_mount_twice: bool,
) -> Outcome<Root> {
    let rules = config.rules(false)?;
    let own_files = config.own_files.iter().map(|(path, _)| OsStr::from_bytes(path.bytes()));
    let terms = Terms {
        rules: config.rule_set,
        own_files: own_files.map(|path| StoredPath(path.into())).collect(),
        allow_link_to: allow_link_to.iter().cloned().map(StoredPath).collect(),
    };
    let mut overlay = Overlay::new(OverlayDir::for_mount(dir, &real, terms)?, real)?;
    let shown = Escaped::path(overlay.store.path()).to_string();
    // overlayfs would mount all the same, and then fail to remove or replace a directory of the root.
    if !overlay.xattrs().are_supported(overlay.upper.dir().object()) {
        let failure = Failure::bad_input(format!("the filesystem of {shown} cannot keep extended attributes"));
        return Err(failure.remedy("put the overlay on another; a user's tmpfs takes Linux 6.6"));
    }
    leftovers::clear(&overlay.root, &overlay.upper, |_| false);
    overlay.merge_late_dirs();
    // A full disk must not stop the mount, since deleting files in the mount is a way to make room.
    let snapshot = overlay.take_snapshot(&rules).unless_full();
    let Overlay { store, ledger, .. } = &overlay;
    let recorder = MountRecorder::new(store.record(ledger)?, store.keep_bases(ledger));
    if let Err(error) = snapshot {
        tracing::warn!(
            "cannot copy git's refs and index into the overlay, so leave git alone on the host meanwhile: {error}"
        );
    }
    overlay.forget_origins();
    let xattrs = overlay.xattrs();
    let (top, lower) = namespace::mount(&overlay.root, &overlay.upper, &store.work()?, xattrs)?;
    // overlayfs falls back to a read-only mount when it cannot make its own directory in `work`.
    if fstatvfs(&top).is_ok_and(|info| info.f_flag.contains(StatVfsMountFlags::RDONLY)) {
        return Err(Failure::failed(format!("overlayfs cannot write to {shown}")).remedy(MAKE_ROOM));
    }
    let second_mount = match lower {
        Some(mount) if may_mount_twice => SecondMount::new(mount, &overlay.root),
        _ => None,
    };
    let upper = overlay.upper.dir().clone();
    Layers::new(overlay.root, second_mount, upper, xattrs, recorder).into_root(top)
}

impl Overlay {
    /// Removes the `origin` attribute, by which overlayfs gives a copied-up file the inode number of its original. If both
    /// come to show, as after the host has renamed the original, they would pass for one file. overlayfs finds originals
    /// only with privilege, so other overlays need no such step.
    fn forget_origins(&self) {
        if self.xattrs() != OverlayXattrs::Trusted {
            return;
        }
        walk_readable(self.upper.dir(), |found| {
            if !found.file_type.is_dir()
                && let Ok(copy) = found.dir.pin(found.name)
            {
                let _ = self.xattrs().clear(&copy, "origin");
            }
            true
        });
    }
}
