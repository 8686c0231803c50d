//! The side of an overlay that works inside a mount: the door's `Layer` hook, for a root that is an overlayfs mount.
//!
//! overlayfs expects that nobody else changes its layers, but the host goes on working in the root. If the host moves a file
//! out of the root, overlayfs goes on serving it under its old name. So whatever a name leads to is confirmed against the
//! layers themselves, which [`Layers`] holds open. And before anything of the root is copied up or deleted, its version goes
//! into the ledger. `directory` has the hook. Nothing here writes to the root.

mod directory;
mod links;
mod moves;
mod second_mount;
mod seen;
#[cfg(test)]
mod tests;
mod xattrs;

use std::os::fd::OwnedFd;
use std::sync::{Arc, Once};
use std::time::Duration;

use rustix::io::{Errno, Result};

pub use moves::MOVE_STAGE;
pub use second_mount::SecondMount;
pub use xattrs::OverlayXattrs;

use super::bases::MountRecorder;
use crate::contain::door::{Dir, Root};
use crate::sys::backing::{Kind, Stat};
use crate::sys::failure::Outcome;
use crate::sys::path::RelPath;
use directory::LayeredDir;
use links::LinkedCopies;
use seen::SeenFiles;

/// What overlayfs adds to the inode numbers of a lower layer that is on another filesystem.
const LOWER_BIT: u64 = 1 << 63;
/// What it adds instead if both filesystems have 32-bit numbers, as ext4 has.
const LOWER_BIT_OF_32: u64 = 1 << 33;
/// The longest tick of the kernel's clock.
const TICK: Duration = Duration::from_millis(10);

/// An overlay's two layers, opened directly and not through overlayfs. The lower one is the real root.
pub struct Layers {
    lower: Root,
    /// A second mount of the lower layer. Without it, confirming takes more system calls.
    second_mount: Option<SecondMount>,
    upper: Dir,
    xattrs: OverlayXattrs,
    recorder: MountRecorder,
    seen: SeenFiles,
    linked: LinkedCopies,
    loss_logged: Once,
}

/// The layer that an object of the overlay comes from. `salt` is mixed into the identity of a hard-linked file, so that
/// each of its names gets a node of its own: a change copies up only the name that it came by.
enum Backing {
    Upper,
    Lower { salt: u32 },
}

impl Layers {
    pub fn new(
        lower: Root,
        second_mount: Option<SecondMount>,
        upper: Dir,
        xattrs: OverlayXattrs,
        recorder: MountRecorder,
    ) -> Self {
        Self {
            lower,
            second_mount,
            upper,
            xattrs,
            recorder,
            seen: SeenFiles::default(),
            linked: LinkedCopies::default(),
            loss_logged: Once::new(),
        }
    }

    /// The root that `top` is, the top of a detached overlayfs mount of these layers.
    pub fn into_root(self, top: OwnedFd) -> Outcome<Root> {
        Root::overlay(top, Arc::new(LayeredDir::new(&Arc::new(self), RelPath::default())))
    }

    /// Fails once the upper layer has been deleted. overlayfs would go on with a mix of the root and what it remembers,
    /// and take writes that end up nowhere.
    fn check(&self) -> Result<()> {
        if self.upper.object().stat()?.nlink > 0 {
            return Ok(());
        }
        self.loss_logged.call_once(|| {
            tracing::error!(
                "the overlay directory was deleted, and its changes with it, so no name can be used; unmount and mount again"
            );
        });
        Err(Errno::IO)
    }

    /// Which layer has `shown`, which the overlay gave for `path`.
    fn backing(self: &Arc<Self>, path: &RelPath, shown: &Stat) -> Result<Backing> {
        // The quick case, in one system call: the real root has this very object at the same path.
        let real = self.second_mount.as_ref().and_then(|mount| mount.stat(path));
        if real.is_some_and(|real| is_shown(&real, shown) && !has_other_names(&real)) {
            self.seen.note_inside(shown);
            return Ok(Backing::Lower { salt: 0 });
        }
        let (parent, name) = path.split_last().ok_or(Errno::INVAL)?;
        LayeredDir::new(self, parent).backing(name, shown)
    }

    /// How many leading names of `path` the upper layer has, and the path in the real root that `path` shows. There is
    /// no such path if the upper layer covers it, with an opaque directory or with something that is no directory.
    fn trace(&self, path: &RelPath) -> Result<(usize, Option<RelPath>)> {
        let mut upper = self.upper.clone();
        let mut source = Some(RelPath::default());
        for (depth, name) in path.names().enumerate() {
            match upper.pin_dir(name) {
                Ok(dir) => {
                    source = self.xattrs.lower_path(&dir, name, source.as_ref())?;
                    upper = dir;
                }
                Err(Errno::NOENT) => {
                    let rest = path.names().skip(depth).collect();
                    return Ok((depth, source.map(|source| source.concat(&rest))));
                }
                Err(Errno::NOTDIR | Errno::LOOP) => return Ok((depth + 1, None)),
                Err(errno) => return Err(errno),
            }
        }
        Ok((path.depth(), source))
    }

    /// The path in the real root of the directory `path`, if the overlay has renamed that or one above it.
    fn renamed_from(&self, path: &RelPath) -> Option<RelPath> {
        let (_, source) = self.trace(path).ok()?;
        source.filter(|source| source != path)
    }

    /// Puts in the ledger the real root's version of `path`, and of each directory above it that the upper layer lacks.
    /// `shown` is what the overlay shows at `path`. It must be read first, so that a copy-up by another request cannot
    /// pass for the lower layer's version.
    fn record_versions(&self, path: &RelPath, shown: Option<Stat>) -> Result<()> {
        if let Some(shown) = &shown {
            self.seen.note_taken(shown);
        }
        // It was recorded when the upper layer got it. And `trace` could fail there, on a directory with the mode 000.
        if self.upper.inspect(path).is_ok() {
            return Ok(());
        }
        let (depth_in_upper, Some(mut source)) = self.trace(path)? else {
            return Ok(());
        };
        let mut shown = shown.map(|mut stat| {
            stat.identity.ino = self.real_number(&source, stat.identity.ino);
            stat
        });
        // From `path` upwards. The first round takes what was shown, and the others ask the real root.
        for _ in depth_in_upper..path.depth() {
            let real = || self.lower.dir().descend(&source)?.object().stat();
            if let Some(stat) = shown.take().or_else(|| real().ok()) {
                if stat.kind() != Kind::Dir && !stat.is_settled() {
                    // Where timestamps are coarse, a host edit right after the copy could keep this very time.
                    std::thread::sleep(TICK);
                }
                self.recorder.ledger.took(&source, &stat)?;
            }
            source.pop();
        }
        Ok(())
    }

    /// The inode number that the overlay shows as `shown`, for what the real root has at `source`.
    fn real_number(&self, source: &RelPath, shown: u64) -> u64 {
        // On a filesystem with 64-bit numbers, `LOWER_BIT_OF_32` may be part of the file's own number.
        let is_its_own = || matches!(self.lower.dir().inspect(source), Ok((_, real)) if real.identity.ino == shown);
        if shown & !u64::from(u32::MAX) == LOWER_BIT_OF_32 && !is_its_own() {
            return shown & !LOWER_BIT_OF_32;
        }
        shown & !LOWER_BIT
    }
}

fn has_other_names(real: &Stat) -> bool {
    real.kind() == Kind::File && real.nlink > 1
}

/// Whether `shown` in the overlay is `real` in the real root. A copy keeps its original's number, and if the host
/// renames the original, overlayfs shows the copy under both names. Only the birth time gives that away.
fn is_shown(real: &Stat, shown: &Stat) -> bool {
    let added = shown.identity.ino.wrapping_sub(real.identity.ino);
    [0, LOWER_BIT, LOWER_BIT_OF_32].contains(&added) && real.btime == shown.btime
}
