//! Keeps a change from reaching the names that a file has outside the root (promise 1).
//!
//! uv and pnpm hard-link a project's packages to a store outside it. Before such a file is changed, a copy takes its place
//! under its *free* names: those in the root that no rule guards. The original keeps all others. A file that has only free
//! names is the root's *own*, and is changed in place.
//!
//! No system call tells where a file's names are. But the link count tells how many there are, so a file is the root's own
//! if that many free names are found. `names` counts them, with the hints of `scan`. Whatever goes wrong there makes the
//! count too low, and so leads to a copy. `copy` makes that, and `requests` is how a mount's requests come here.

mod copy;
mod names;
mod requests;
mod scan;
#[cfg(test)]
mod tests;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

pub use requests::MountLinks;

use crate::contain::door::{Dir, Object, Root};
use crate::refusals::{Error, Reason, Result};
use crate::sys::backing::{SharedFlags, Stat};
use crate::sys::path::RelPath;
use copy::Replacement;
use scan::Scans;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum HardLinkPolicy {
    /// Change a copy, which takes the file's place in the root.
    #[default]
    Copy,
    /// Change the file itself, under all its names.
    Share,
}

type IsGuarded = Box<dyn Fn(&RelPath, &Stat) -> bool + Send + Sync>;

pub struct HardLinks {
    /// As the host has it.
    root: Root,
    /// With `--hold`, the directory of the held files. The mount shows those, so a name there is free.
    held_files: Option<Dir>,
    is_guarded: IsGuarded,
    flags: SharedFlags,
    /// One file is looked into at a time, under this lock. It is taken before any lock of the door's.
    scans: Mutex<Scans>,
}

/// What [`HardLinks::separate`] has found or done.
pub enum Separation<Lock> {
    /// All its names are free. It is pinned by one in the root, if it has one, since `--undo` sees no change to held files.
    Own(Object, Stat),
    /// Its names in the root are all guarded, or the change is meant for such a one.
    Foreign,
    Copied {
        copy: Object,
        stat: Stat,
        /// The guarded paths, at which the original has stayed.
        guarded: Vec<RelPath>,
        /// Still held, so that no request sees the copy before the caller has dealt with it.
        lock: Lock,
    },
}

impl HardLinks {
    pub fn new(root: Root, held_files: Option<Dir>, is_guarded: IsGuarded) -> rustix::io::Result<Self> {
        Ok(Self {
            flags: SharedFlags::new(root.dir().open_with_ancestors()?),
            scans: Mutex::default(),
            root,
            held_files,
            is_guarded,
        })
    }

    /// Puts a copy of `file` under its free names, if it has others too. `ESTALE` if the host gets in between.
    ///
    /// `known` gives paths at which the file is likely to be, and can save a scan. `lock` must take the serial lock, so
    /// that no mount renames or links anything. It is not held during the scan or the copying, which may take long.
    pub fn separate<Lock>(
        &self,
        file: &Object,
        known: impl Fn() -> Vec<RelPath>,
        lock: impl Fn() -> Result<Lock>,
    ) -> Result<Separation<Lock>> {
        let mut scans = self.scans.lock();
        let count = |hints: &[RelPath]| {
            let lock = lock()?;
            let candidates = known().into_iter().chain(hints.iter().cloned());
            Ok::<_, Error>((self.count_names(file, candidates)?, lock))
        };

        let (mut names, mut counted) = count(&[])?;
        // The change is meant for a guarded name, and must leave the free ones alone.
        let is_only_known_as_guarded = names.free.is_empty() && !names.guarded.is_empty();
        if is_only_known_as_guarded {
            return Ok(Separation::Foreign);
        }
        let mut hints = Vec::new();
        if !names.are_all_found() {
            drop(counted);
            hints = scans.paths_of(&self.root, &names.stat, &known());
            (names, counted) = count(&hints)?;
        }
        let Some(last) = names.free.last() else {
            // Another file may just have taken its last name, as a second mount's copy does. Then the kernel finds that one.
            return match names.guarded.is_empty() {
                true => Err(Error::STALE),
                false => Ok(Separation::Foreign),
            };
        };
        if names.are_all_free() {
            let pinned = self
                .directory_of(last)
                .and_then(|dir| dir.inspect(&last.name.as_name().into()));
            return match pinned {
                Ok((object, stat)) if stat.identity == names.stat.identity => Ok(Separation::Own(object, stat)),
                _ => Err(Error::STALE),
            };
        }

        let refuse = |reason: Reason| Error::from(reason.at(known().into_iter().next().unwrap_or_default()));
        let not_copied = |errno| match errno {
            rustix::io::Errno::STALE => Error::STALE,
            rustix::io::Errno::BUSY => refuse(Reason::LinkedFileInUse),
            errno => refuse(Reason::LinkedFileNotCopied(errno)),
        };
        let beside = self.directory_of(last).map_err(not_copied)?;
        drop(counted);
        let replacement = Replacement::make(file, &beside).map_err(not_copied)?;

        // Callers have gone on meanwhile, and may have moved the names or made more.
        let (names, lock) = count(&hints)?;
        let _unlinking = self.announce_unlink();
        let mut placed = Err(rustix::io::Errno::STALE);
        for name in &names.free {
            let dir = self.directory_of(name);
            placed = dir.and_then(|dir| replacement.put_at(&dir, name.name.as_name()));
            if placed.is_err() {
                break;
            }
        }
        let (copy, stat) = placed.map_err(not_copied)?;
        Ok(Separation::Copied {
            copy,
            stat,
            guarded: names.guarded,
            lock,
        })
    }
}
