//! Lets a mount see into the directories that the host has filled since the overlay covered their names.
//!
//! overlayfs marks each new directory as opaque, to spare itself a look at the root. If the host later makes a directory of
//! the same name, all in it would count as deleted. Git does that by chance: an object's directory is named after the first
//! byte of its id, so the commit that a mount follows could be missing there.

use rustix::io::Result;

use super::Overlay;
use crate::changes::trees::walk_readable;
use crate::contain::door::{Descent, Visited, Writer};
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::RelPath;

impl Overlay {
    /// Merges each directory that the overlay has made with one that the host has made there since. Nothing may be mounted.
    pub(super) fn merge_late_dirs(&self) {
        let mut real = Descent::new(self.root.dir());
        // What cannot be merged stays as it is, and is a conflict for `apply`.
        walk_readable(self.upper.dir(), |found| {
            found.file_type.is_dir() && self.merge_if_late(found, &mut real) == Ok(true)
        });
    }

    /// For a directory of the upper layer. Returns whether the root's of the same path now shows through it.
    fn merge_if_late(&self, Visited { dir, name, path, .. }: Visited<'_>, real: &mut Descent) -> Result<bool> {
        let own = dir.pin_dir(name)?;
        let hosts = real.to(&path)?;
        if self.is_late(&path, &own.object().stat()?, &hosts.object().stat()?) {
            self.xattrs().clear(own.object(), "opaque")?;
        }
        Ok(self.xattrs().lower_path(&own, name, Some(&path.parent()))? == Some(path))
    }

    /// Whether the `hosts` directory at `path` came after the overlay's `own`, which therefore has not replaced it.
    fn is_late(&self, path: &RelPath, own: &Stat, hosts: &Stat) -> bool {
        // Had the overlay deleted the host's directory, the ledger would have its version. But a ledger can be lost in a crash,
        // so the birth times must not say otherwise.
        let is_older = hosts.btime.zip(own.btime).is_some_and(|(hosts, own)| hosts < own);
        self.ledger.base(path).version.is_none() && !is_older
    }

    /// Shows all the host's loose objects in `git_dir`, also in the directories that a `git gc` in the overlay has removed.
    /// An object too many does no harm.
    pub(super) fn uncover_objects(&self, git_dir: &RelPath) -> Result<()> {
        let Ok(objects) = self.upper.dir().descend(&git_dir.with("objects")) else {
            return Ok(());
        };
        for (entry, _) in objects.names()? {
            let entry = entry.as_name();
            if entry.bytes().len() != 2 {
                continue;
            }
            let stat = objects.stat(entry)?;
            if stat.is_whiteout() {
                Writer::in_dir(&objects).unlink(entry)?;
            } else if stat.kind() == Kind::Dir {
                let dir = objects.pin_dir(entry)?;
                self.xattrs().clear(dir.object(), "opaque")?;
            }
        }
        Ok(())
    }
}
