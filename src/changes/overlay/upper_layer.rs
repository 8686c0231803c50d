//! Takes things out of the upper layer: what the user discards, and what the root has too.
//!
//! A kill may come between any two system calls here. So none changes what the overlay shows, other than at a discarded path.

#[cfg(test)]
mod tests;

use std::io;

use foldhash::HashSet;
use rustix::fs::RenameFlags;
use rustix::io::Errno;

use super::flatten::preparing;
use super::ledger::{Base, Ledger};
use super::space::OverlayWrite;
use super::{Overlay, leftovers};
use crate::changes::{Item, SourceLayer, read_item, trees};
use crate::contain::door::Writer;
use crate::rules::RootConfig;
use crate::sys::backing::{Kind, Version};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{RelPath, Selection, Subtrees};

impl Overlay {
    /// Takes out of the upper layer what the root has too, so that later changes on the host show, and drops
    /// the versions that no longer matter.
    pub(super) fn tidy(&mut self) -> Outcome {
        self.ledger = self.store.ledger()?;
        let scan = self.scan();
        let diverted = self.make_ordinary(&scan)?;
        let mut ledger = Ledger::default();
        let pending = scan.changes.iter().filter_map(|change| change.new.as_ref());
        let linked: HashSet<_> = pending
            .filter(|new| !new.is_dir() && new.stat.nlink > 1)
            .map(|new| new.stat.identity)
            .collect();
        // In reverse order, a directory comes after what it holds, and may be empty by then.
        for (item, real) in scan.same.iter().rev() {
            // Another name of this file that is still to be applied must find this one, to be linked to it. And in an opaque
            // or renamed directory, the root's file would not show in place of this one.
            let must_stay = (real.is_some() && linked.contains(&item.stat.identity)) || diverted.has(&item.at);
            let version = if must_stay {
                real.as_ref().map(Version::of)
            } else {
                match self.remove_from_upper(item) {
                    Ok(()) => continue,
                    // The directory still holds changes, so it stays, and needs a version to be compared with later.
                    Err(Errno::NOTEMPTY) => real.map(|_| Version::of(&item.stat)),
                    Err(errno) => {
                        let path = &item.at;
                        return Err(errno).or_failed(format_args!("cannot tidy {path} in the overlay"));
                    }
                }
            };
            ledger.0.insert(item.at.clone(), Base { version, busy: false });
        }
        // What is still to land keeps the version that it started from, and so does what could not be compared.
        for change in &scan.changes {
            ledger.0.insert(change.path.clone(), self.ledger.base(&change.path));
        }
        let unread: Subtrees = scan.unreadable.iter().map(|(top, _)| top.clone()).collect();
        ledger
            .0
            .extend(self.ledger.0.extract_if(.., |path, _| unread.has(path)));
        self.ledger = ledger;
        self.store.keep_bases(&self.ledger);
        self.store.record(&self.ledger).map(drop)
    }

    fn remove_from_upper(&self, item: &Item) -> rustix::io::Result<()> {
        let (dir, name) = self.upper.dir().descend_to_parent(&item.at)?;
        if item.is_dir() {
            Writer::in_dir(&dir).remove_dir(name)
        } else {
            Writer::in_dir(&dir).unlink(name)
        }
    }

    /// Drops the changes at and beneath the selected paths, and returns how many there were.
    pub fn discard(&mut self, selection: &Selection, config: &RootConfig) -> Outcome<usize> {
        let mut scan = self.scan();
        let count = scan.changes.iter().filter(|change| selection.has(&change.path)).count();
        // Nothing can come back beneath a path that the overlay has turned into a file or a link.
        let mut above = scan.changes.iter().filter(|change| selection.is_beneath(&change.path));
        if let Some(file) = above.find(|change| change.new.as_ref().is_some_and(|new| !new.is_dir())) {
            let file = &file.path;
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
                self.remove_from_upper(file).or_failed(preparing(&file.at))?;
            }
            let discarded = selection.paths().iter().cloned().collect();
            self.detach(&scan, &self.policy(config)?, &discarded)?;
            scan = self.scan();
        }
        let diverted = self.make_ordinary(&scan)?;
        for path in selection.paths() {
            // The root's version cannot show through a directory above that had to stay opaque.
            if let Some(top) = diverted.tops_above(path).find(|top| !selection.has(top)) {
                return Err(Errno::NOSPC).or_unwritten(preparing(top));
            }
            self.uncover(path).or_unwritten(format_args!("cannot discard {path}"))?;
        }
        self.tidy()?;
        Ok(count)
    }

    /// Lets the root show at `path`.
    pub(super) fn uncover(&self, path: &RelPath) -> io::Result<()> {
        let mut upper = self.upper.dir().clone();
        if path.is_root() {
            for (entry, _) in upper.names()? {
                trees::remove_tree(&upper, entry.as_name())?;
            }
            return Ok(());
        }
        let mut at = RelPath::default();
        for entry in path.names() {
            let Some(stat) = upper.find(entry)? else { break };
            let stage = self.store.empty_stage()?;
            let real = self.source_dir(Some(&at))?;
            at.push(entry);
            if at == *path {
                // One rename takes the whole subtree out of the upper layer. It is deleted from the stage afterwards.
                Writer::in_dir(&upper).rename(entry, self.store.dir(), stage, RenameFlags::NOREPLACE)?;
                break;
            }
            if stat.kind() != Kind::Dir {
                // A directory above `path` is deleted. It comes back with a whiteout for each name, so that all else in it stays
                // deleted. It is put together in the stage, and takes the place of its own whiteout in one step.
                let item = read_item(real.as_ref(), entry, SourceLayer::Root, &at)?;
                let item = match item {
                    Some(item) if item.is_dir() && stat.is_whiteout() => item,
                    _ => break,
                };
                self.copy_to_stage(&item, item.stat.mode)?;
                self.cover(&at, &self.store.dir().pin_dir(stage)?)?;
                Writer::in_dir(self.store.dir()).rename(stage, &upper, entry, RenameFlags::EXCHANGE)?;
            }
            upper = upper.pin_dir(entry)?;
        }
        self.store.empty_stage()?;
        Ok(())
    }
}
