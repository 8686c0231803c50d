//! Lets a mount see into the directories that the host has filled since the overlay covered their names.
//!
//! overlayfs marks each new directory as opaque, to spare itself a look at the root. If the host later makes a directory of
//! the same name, all in it would count as deleted. Git does that by chance: an object's directory is named after the first
//! byte of its id, so the commit that a mount follows could be missing there.

use rustix::io::Result;

use super::Overlay;
use super::store::name;
use crate::contain::door::Unguarded;
use crate::sys::backing::{Kind, Stat};
use crate::sys::path::RelPath;

impl Overlay {
    /// Merges each directory that the overlay has made with one that the host has made there since. Nothing may be mounted.
    pub(super) fn merge_late_dirs(&self) {
        let mut pending = vec![RelPath::default()];
        while let Some(path) = pending.pop() {
            // What cannot be merged stays as it is, and is a conflict for `apply`.
            pending.extend(self.merge_late_dirs_in(&path).unwrap_or_default());
        }
    }

    /// Returns the directories in `parent` that are merged with the root's of the same path.
    fn merge_late_dirs_in(&self, parent: &RelPath) -> Result<Vec<RelPath>> {
        let upper = self.upper.dir().descend(parent)?;
        let real = self.root.dir().descend(parent)?;
        let xattrs = self.store.manifest.xattrs;
        let mut merged = Vec::new();
        for (entry, file_type) in upper.names()? {
            let entry = entry.as_name();
            if file_type.is_file() {
                continue;
            }
            let (Ok(own), Ok(hosts)) = (upper.pin_dir(entry), real.pin_dir(entry)) else {
                continue;
            };
            let path = parent.join(entry);
            if self.is_late(&path, &own.object().stat()?, &hosts.object().stat()?) {
                xattrs.clear(own.object(), "opaque")?;
            }
            if xattrs.source(&own, entry, Some(parent))?.as_ref() == Some(&path) {
                merged.push(path);
            }
        }
        Ok(merged)
    }

    /// Whether the `hosts` directory at `path` came after the overlay's `own`, which therefore has not replaced it.
    fn is_late(&self, path: &RelPath, own: &Stat, hosts: &Stat) -> bool {
        // A ledger that was lost has no version either, so the birth times must agree.
        let is_older = hosts.btime.zip(own.btime).is_some_and(|(hosts, own)| hosts < own);
        self.ledger.base(path).version.is_none() && !is_older
    }

    /// Shows all the host's loose objects in `git_dir`, also in the directories that a `git gc` in the overlay has removed.
    /// An object too many does no harm.
    pub(super) fn uncover_objects(&self, git_dir: &RelPath) -> Result<()> {
        let Ok(objects) = self.upper.dir().descend(&git_dir.join(name("objects"))) else {
            return Ok(());
        };
        for (entry, _) in objects.names()? {
            let entry = entry.as_name();
            if entry.bytes().len() != 2 {
                continue;
            }
            let stat = objects.stat(entry)?;
            if stat.is_whiteout() {
                objects.unlink(entry)?;
            } else if stat.kind() == Kind::Dir {
                let dir = objects.pin_dir(entry)?;
                self.store.manifest.xattrs.clear(dir.object(), "opaque")?;
            }
        }
        Ok(())
    }
}
