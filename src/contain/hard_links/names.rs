//! Counts the names that a file has in the root. A name that is counted twice would hide one that is outside.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use foldhash::HashMap;
use rustix::io::{Errno, Result};

use super::HardLinks;
use crate::contain::door::{Dir, Listing, Object};
use crate::sys::backing::{Flag, Identity, SharedFlags, Stat};
use crate::sys::path::{Name, NameBuf, RelPath};

/// The names of one file that were found.
pub(super) struct FoundNames {
    /// The file's, from before any name was looked at.
    pub stat: Stat,
    /// Those among the held files come first.
    pub free: Vec<FreeName>,
    pub guarded: Vec<RelPath>,
}

pub(super) struct FreeName {
    /// `None` among the held files.
    dir: Option<RelPath>,
    pub name: NameBuf,
}

/// While this lives, other daemons do not trust a link count.
pub(super) struct Unlinking<'a>(&'a SharedFlags);

impl FoundNames {
    pub fn are_all_found(&self) -> bool {
        self.free.len() + self.guarded.len() >= self.stat.nlink as usize
    }

    pub fn are_all_free(&self) -> bool {
        self.guarded.is_empty() && self.are_all_found()
    }
}

impl HardLinks {
    /// Looks for `file` at each of the `candidates`. The caller has the serial lock, so mounts can only remove names
    /// meanwhile. Each name that is found was therefore there when the link count was read.
    pub(super) fn count_names(&self, file: &Object, candidates: impl Iterator<Item = RelPath>) -> Result<FoundNames> {
        let stat = file.stat()?;
        self.await_unlinks()?;
        let mut found = FoundNames {
            stat,
            free: Vec::new(),
            guarded: Vec::new(),
        };
        for (dir, names) in self.by_directory(&stat, candidates) {
            for name in self.without_other_spellings(&dir, names) {
                let path = dir.join(name.as_name());
                if (self.is_guarded)(&path, &stat) {
                    found.guarded.push(path);
                } else {
                    let dir = Some(dir.clone());
                    found.free.push(FreeName { dir, name });
                }
            }
        }
        if let Some(held_files) = &self.held_files
            && !found.are_all_found()
        {
            let names = names_in(held_files, &stat)?;
            found.free.splice(..0, names.map(|name| FreeName { dir: None, name }));
        }
        Ok(found)
    }

    /// The candidates that do lead to `file`. They are grouped by the directory itself and not by its path, since a bind
    /// mount, or a filesystem that ignores case, gives one directory several paths.
    fn by_directory(
        &self,
        file: &Stat,
        candidates: impl Iterator<Item = RelPath>,
    ) -> impl Iterator<Item = (RelPath, BTreeSet<NameBuf>)> {
        let mut dirs = HashMap::<Identity, (RelPath, BTreeSet<NameBuf>)>::default();
        for path in BTreeSet::from_iter(candidates) {
            let Some((parent, name)) = path.split_last() else {
                continue;
            };
            let Ok(dir) = self.root.dir().descend(&parent) else {
                continue;
            };
            if let Ok(above) = dir.object().stat()
                && let Ok(found) = dir.stat(name)
                && found.identity == file.identity
                // A file that is mounted on a name is no link there.
                && found.mount_id == above.mount_id
            {
                let (_, names) = dirs.entry(above.identity).or_insert((parent, BTreeSet::new()));
                names.insert(name.to_buf());
            }
        }
        dirs.into_values()
    }

    /// Where case is ignored, a caller can look one name up as `f` and as `F`. A listing has it only once.
    fn without_other_spellings(&self, dir: &RelPath, names: BTreeSet<NameBuf>) -> Vec<NameBuf> {
        if names.len() == 1 {
            return Vec::from_iter(names);
        }
        let listing = self.root.dir().descend(dir).and_then(|dir| dir.names());
        let listed = listing.unwrap_or_default().into_iter().map(|(name, _)| name);
        Vec::from_iter(BTreeSet::from_iter(listed.filter(|name| names.contains(name))))
    }

    pub(super) fn directory_of(&self, name: &FreeName) -> Result<Dir> {
        match &name.dir {
            Some(path) => self.root.dir().descend(path),
            None => self.held_files.clone().ok_or(Errno::NOENT),
        }
    }

    /// For a file whose link count has just been read as 1: whether that link is the name by which `file` was pinned, and
    /// is in the root or among the held files. Otherwise a caller could open a file, remove its name in the root, and
    /// then change what is left, which is the outside file alone.
    pub(super) fn has_kept_its_name(&self, file: &Object) -> Result<bool> {
        self.await_unlinks()?;
        let Ok(location) = file.location() else {
            return Ok(false);
        };
        let is_beneath = |dir: &[u8]| Path::new(OsStr::from_bytes(&location)).starts_with(OsStr::from_bytes(dir));
        let is_held = |files: &Dir| files.object().location().is_ok_and(|dir| is_beneath(&dir));
        let is_here = is_beneath(self.root.path().as_os_str().as_bytes()) || self.held_files.iter().any(is_held);
        Ok(is_here && !location.ends_with(b" (deleted)"))
    }

    /// `unlink` lowers the link count a moment before the name goes. A daemon that looked just then would find one link
    /// and one name, and take an outside file for the root's own. So whoever removes one of several names says so.
    pub(super) fn announce_unlink(&self) -> Unlinking<'_> {
        self.flags.raise(Flag::Unlinking);
        Unlinking(&self.flags)
    }

    /// Call this between reading a link count and looking at the names.
    fn await_unlinks(&self) -> Result<()> {
        let is_over = || (!self.flags.is_raised_by_other(Flag::Unlinking)).then_some(());
        self.flags.wait_for(Flag::Unlinking, is_over)
    }
}

impl Drop for Unlinking<'_> {
    fn drop(&mut self) {
        self.0.lower(Flag::Unlinking);
    }
}

/// The names of `file` in `dir`.
fn names_in(dir: &Dir, file: &Stat) -> Result<impl Iterator<Item = NameBuf>> {
    let mut names = BTreeSet::new();
    Listing::open(dir.object())?.read(0, usize::MAX, |entry| {
        if entry.ino == file.identity.ino
            && let Ok(name) = Name::new(entry.name)
            && dir.stat(name).is_ok_and(|found| found.identity == file.identity)
        {
            names.insert(name.to_buf());
        }
        Ok::<_, Errno>(true)
    })?;
    Ok(names.into_iter())
}
