//! Takes things out of the upper layer. No step here changes what the overlay shows, other than at a discarded path, so any
//! of them may be the last.

use std::io;

use foldhash::HashSet;
use rustix::fs::{FileType, RenameFlags};
use rustix::io::Errno;

use super::flatten::preparing;
use super::ledger::{Base, Ledger};
use super::space::OverlayWrite;
use super::{Overlay, leftovers};
use crate::changes::diff::{SourceLayer, read_item};
use crate::changes::overlay::layers::OverlayXattrs;
use crate::changes::trees;
use crate::contain::door::{Dir, Unguarded, Visit, walk};
use crate::rules::RootConfig;
use crate::sys::backing::{Kind, Version};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, Name, RelPath, Selection, Subtrees};

impl Overlay {
    /// Takes out of the upper layer what the root has too, so that later changes on the host show, and drops
    /// the versions that no longer matter.
    pub(super) fn tidy(&mut self) -> Outcome {
        self.ledger = self.store.ledger()?;
        let (scan, mut ledger) = (self.scan(), Ledger::default());
        let diverted = self.unseal(&scan)?;
        let pending = scan.changes.iter().filter_map(|change| change.new.as_ref());
        let linked: HashSet<_> = pending
            .filter(|new| !new.is_dir() && new.stat.nlink > 1)
            .map(|new| new.stat.identity)
            .collect();
        // In reverse order, a directory comes after what it holds, and may be empty by then.
        for (item, real) in scan.same.iter().rev() {
            // A name that is still to land must find this one, to be linked to it. And in a diverted directory, the
            // root's would not show in its place.
            if (real.is_some() && linked.contains(&item.stat.identity)) || diverted.has(&item.at) {
                ledger.0.insert(
                    item.at.clone(),
                    Base {
                        version: real.as_ref().map(Version::of),
                        busy: false,
                    },
                );
                continue;
            }
            let remove = |(dir, entry): (Dir, Name<'_>)| {
                if item.is_dir() {
                    dir.remove_dir(entry)
                } else {
                    dir.unlink(entry)
                }
            };
            match self.upper.dir().descend_to_parent(&item.at).and_then(remove) {
                // The directory still holds changes, so it stays, and needs a version to be compared with later.
                Err(Errno::NOTEMPTY) => {
                    let version = real.map(|_| Version::of(&item.stat));
                    ledger.0.insert(item.at.clone(), Base { version, busy: false });
                }
                removed => {
                    removed.or_failed(format_args!("cannot tidy {} in the overlay", Escaped(item.at.bytes())))?
                }
            }
        }
        // What is still to land keeps the version that it started from, and so does what could not be compared.
        for change in &scan.changes {
            ledger.0.insert(change.path.clone(), self.ledger.base(&change.path));
        }
        let unread: Subtrees = scan.unreadable.iter().map(|(top, _)| top.clone()).collect();
        ledger.0.extend(
            self.ledger
                .0
                .iter()
                .filter(|(path, _)| unread.has(path))
                .map(|(path, base)| (path.clone(), *base)),
        );
        self.ledger = ledger;
        self.store.keep_bases(&self.ledger);
        self.store.record(&self.ledger).map(drop)
    }

    /// Drops the changes at and beneath the selected paths, and returns how many there were.
    pub fn discard(&mut self, selection: &Selection, config: &RootConfig) -> Outcome<usize> {
        let mut scan = self.scan();
        let count = scan.changes.iter().filter(|change| selection.has(&change.path)).count();
        // Nothing can come back beneath a path that the overlay has turned into a file or a link.
        let mut above = scan.changes.iter().filter(|change| selection.is_beneath(&change.path));
        if let Some(file) = above.find(|change| change.new.as_ref().is_some_and(|new| !new.is_dir())) {
            let file = Escaped(file.path.bytes());
            let failure = Failure::bad_input(format!(
                "nothing in {file} can come back, as it is no directory any more"
            ));
            return Err(failure.remedy(format_args!("discard {file} instead")));
        }
        leftovers::clear(&self.root, &self.upper, |git_dir| selection.has(git_dir));
        if scan.has_renamed(selection) {
            // The files go first, since the copies of a renamed directory may need their room.
            let selected = scan.changes.iter().filter(|change| selection.has(&change.path));
            let own = selected.filter_map(|change| change.new.as_ref().filter(|new| new.layer == SourceLayer::Upper));
            for file in own.filter(|new| new.stat.is_regular()) {
                let found = self.upper.dir().descend_to_parent(&file.at);
                found
                    .and_then(|(dir, entry)| dir.unlink(entry))
                    .or_failed(preparing(&file.at))?;
            }
            let doomed = selection.paths().iter().cloned().collect();
            self.detach(&scan, &self.policy(config)?, &doomed)?;
            scan = self.scan();
        }
        let diverted = self.unseal(&scan)?;
        for path in selection.paths() {
            // The root's version cannot show through a directory above that had to stay opaque.
            if let Some(top) = diverted.tops_above(path).find(|top| !selection.has(top)) {
                return Err(Errno::NOSPC).or_unwritten(preparing(top));
            }
            self.uncover(path)
                .or_unwritten(format_args!("cannot discard {}", Escaped(path.bytes())))?;
        }
        self.tidy()?;
        Ok(count)
    }

    /// Lets the root show at `path`.
    pub(super) fn uncover(&self, path: &RelPath) -> io::Result<()> {
        let (mut upper, mut at) = (self.upper.dir().clone(), RelPath::default());
        if path.is_root() {
            return Ok(upper
                .names()?
                .iter()
                .try_for_each(|(entry, _)| trees::remove_tree(&upper, entry.as_name()))?);
        }
        for entry in path.names() {
            let Some(stat) = upper.find(entry)? else { break };
            let (stage, real) = (self.store.empty_stage()?, self.source_dir(Some(&at))?);
            at.push(entry);
            if at == *path {
                // One rename takes the whole subtree out of the upper layer. It is deleted from the stage afterwards.
                upper.rename(entry, self.store.dir(), stage, RenameFlags::NOREPLACE)?;
                break;
            }
            if stat.kind() != Kind::Dir {
                // The directory comes back, and all else in it stays deleted.
                let item = read_item(real.as_ref(), entry, SourceLayer::Root, &at)?;
                let Some(item) = item.filter(|item| item.is_dir() && stat.is_whiteout()) else {
                    break;
                };
                self.copy(&item, self.store.dir(), stage, item.stat.mode)?;
                self.cover(&at, &self.store.dir().pin_dir(stage)?)?;
                self.store.dir().rename(stage, &upper, entry, RenameFlags::EXCHANGE)?;
            }
            upper = upper.pin_dir(entry)?;
        }
        Ok(self.store.empty_stage().map(drop)?)
    }
}

/// Removes the `origin` attribute, by which overlayfs gives a copied-up file the inode number of its original. The two
/// would pass for one file even once both show: after the host has renamed the original, or a move was half discarded.
/// overlayfs finds originals only with privilege, so other overlays need no such step.
pub(super) fn forget_origins(upper: &Dir, xattrs: OverlayXattrs) {
    if xattrs == OverlayXattrs::Trusted {
        let Ok(()) = walk(upper, |visit| {
            if let Visit::Entry {
                dir, name, file_type, ..
            } = visit
                && file_type != FileType::Directory
            {
                let _ = dir.pin(name).and_then(|copy| xattrs.clear(&copy, "origin"));
            }
            Ok::<_, std::convert::Infallible>(())
        });
    }
}
