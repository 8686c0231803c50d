//! Work on the upper layer. No step here changes what the overlay shows, other than at a discarded path, so any
//! of them may be the last.

use std::io;

use foldhash::HashSet;
use rustix::fs::{FileType, RenameFlags};
use rustix::io::Errno;

use super::changes::{Scan, SourceLayer, read_item};
use super::judge::Judge;
use super::ledger::{Base, Ledger, Recorder, Version};
use super::store::{STAGE, name};
use super::{Overlay, Selection};
use crate::access::{Dir, Unguarded, Visit, walk};
use crate::config::Config;
use crate::failure::{Context, Failure, Outcome};
use crate::overlayfs::{OverlayXattrs, VersionLog};
use crate::path::{Escaped, Name, RelPath};
use crate::tree::Kind;

impl Overlay {
    /// Rewrites renamed and replaced directories as plain additions and deletions. Each path of the upper layer then
    /// stands by itself, and none depends on another path of the root. `doomed` is about to be discarded.
    pub(super) fn flatten(&self, scan: &Scan, judge: &Judge<'_>, doomed: &[RelPath]) -> Outcome {
        let (recorder, xattrs) = (self.store.record(&self.ledger)?, self.store.manifest.xattrs);
        let what = |path: &RelPath| format!("cannot prepare {} in the overlay", Escaped(path.bytes()));
        // There are three steps. Each diverted directory gets copies of all that shows in it. Then it is made opaque,
        // and loses its redirect. Last it gets whiteouts for the root's names, after which it need not be opaque.
        let mut dirs = scan.diverted.clone();
        let mut next = 0;
        while let Some((path, source)) = dirs.get(next).cloned() {
            let wanted = |path: &RelPath| !doomed.iter().any(|doomed| path.starts_with(doomed));
            if let Some(source) = source {
                let below = self.fill(&path, &source, &recorder, judge, wanted);
                dirs.extend(below.or_failed(what(&path))?);
            }
            next += 1;
        }
        // Deepest first, since what shows through a directory depends on those above it.
        dirs.sort_by(|a, b| b.0.cmp(&a.0));
        for (path, _) in &dirs {
            let seal = |dir: Dir| {
                xattrs
                    .set(dir.object(), "opaque", b"y")
                    .and_then(|()| xattrs.clear(dir.object(), "redirect"))
            };
            self.upper.dir().descend(path).and_then(seal).or_failed(what(path))?;
        }
        for (path, _) in &dirs {
            let unseal = |dir: Dir| {
                self.cover(path, &dir)
                    .and_then(|()| xattrs.clear(dir.object(), "opaque"))
            };
            self.upper.dir().descend(path).and_then(unseal).or_failed(what(path))?;
        }
        Ok(())
    }

    /// Copies into the upper directory `path` what shows there from `source`. Returns the directories among that.
    fn fill(
        &self,
        path: &RelPath,
        source: &RelPath,
        recorder: &Recorder,
        judge: &Judge<'_>,
        wanted: impl Fn(&RelPath) -> bool,
    ) -> io::Result<Vec<(RelPath, Option<RelPath>)>> {
        let (upper, mut dirs) = (self.upper.dir().descend(path)?, Vec::new());
        let Some(lower) = self.source_dir(Some(source))? else {
            return Ok(dirs);
        };
        recorder.took(source, &lower.object().stat()?)?;
        for (entry, _) in lower.names()? {
            let (entry, to) = (entry.as_name(), path.join(entry.as_name()));
            let item = read_item(Some(&lower), entry, SourceLayer::Root, &source.join(entry))?;
            let (Some(item), None) = (item, upper.find(entry)?) else {
                continue;
            };
            recorder.took(&item.at, &item.stat)?;
            if !wanted(&to) {
                continue;
            }
            // The copy would be an ordinary file of the overlay, and no later check could tell where it came from.
            if judge.would_reveal(&item, &to) {
                return Err(io::Error::other(format!(
                    "it shows the hidden {}; discard it",
                    Escaped(item.at.bytes())
                )));
            }
            let stage = self.empty_stage()?;
            self.copy(&item, self.store.dir(), stage, item.stat.mode)?;
            self.store.dir().rename(stage, &upper, entry, RenameFlags::NOREPLACE)?;
            dirs.extend(item.is_dir().then_some((to, Some(item.at))));
        }
        Ok(dirs)
    }

    /// Makes a whiteout in `upper` for all that only the root has in the directory `path`.
    fn cover(&self, path: &RelPath, upper: &Dir) -> rustix::io::Result<()> {
        let Some(real) = self.source_dir(Some(path))? else {
            return Ok(());
        };
        for (entry, _) in real.names()? {
            if upper.find(entry.as_name())?.is_none() {
                upper.make_whiteout(entry.as_name())?;
            }
        }
        Ok(())
    }

    /// Takes out of a flat upper layer what the root has too, so that later changes on the host show, and drops
    /// the versions that no longer matter.
    pub(super) fn tidy(&mut self) -> Outcome {
        self.ledger = self.store.ledger()?;
        let (scan, mut ledger) = (self.scan(), Ledger::default());
        let pending = scan.changes.iter().filter_map(|change| change.new.as_ref());
        let linked: HashSet<_> = pending
            .filter(|new| !new.is_dir() && new.stat.nlink > 1)
            .map(|new| new.stat.identity)
            .collect();
        // In reverse order, a directory comes after what it holds, and may be empty by then.
        for (item, real) in scan.same.iter().rev() {
            // A name that is still to land must find this one, to be linked to it.
            if real.is_some() && linked.contains(&item.stat.identity) {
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
        let is_unread = |path: &RelPath| scan.unreadable.iter().any(|(top, _)| path.starts_with(top));
        ledger.0.extend(
            self.ledger
                .0
                .iter()
                .filter(|(path, _)| is_unread(path))
                .map(|(path, base)| (path.clone(), *base)),
        );
        self.ledger = ledger;
        self.store.record(&self.ledger).map(drop)
    }

    /// Drops the changes at and beneath the selected paths, and returns how many there were.
    pub fn discard(&mut self, selection: &Selection) -> Outcome<usize> {
        let scan = self.scan();
        // Nothing can come back beneath a path that the overlay has turned into a file or a link.
        for path in &selection.0 {
            let replaced = |change: &&super::PathChange| {
                change.path != *path
                    && path.starts_with(&change.path)
                    && change.new.as_ref().is_some_and(|new| !new.is_dir())
            };
            if let Some(above) = scan.changes.iter().find(replaced) {
                let (path, above) = (Escaped(path.bytes()), Escaped(above.path.bytes()));
                let failure =
                    Failure::bad_input(format!("{path} cannot come back, as {above} is no directory any more"));
                return Err(failure.remedy(format_args!("discard {above} instead")));
            }
        }
        self.flatten(&scan, &Judge::new(self, &Config::resolve(&[])?)?, &selection.0)?;
        for path in &selection.0 {
            self.uncover(path)
                .or_failed(format_args!("cannot discard {}", Escaped(path.bytes())))?;
        }
        self.tidy()?;
        Ok(scan.changes.iter().filter(|change| selection.has(&change.path)).count())
    }

    /// Lets the root show at `path`.
    fn uncover(&self, path: &RelPath) -> io::Result<()> {
        let (mut upper, mut at) = (self.upper.dir().clone(), RelPath::default());
        if path.is_root() {
            return Ok(upper
                .names()?
                .iter()
                .try_for_each(|(entry, _)| upper.remove_tree(entry.as_name()))?);
        }
        for entry in path.names() {
            let Some(stat) = upper.find(entry)? else { break };
            let (stage, real) = (self.empty_stage()?, self.source_dir(Some(&at))?);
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
        Ok(self.empty_stage().map(drop)?)
    }

    /// Clears the name under which things are put together in the overlay directory, and returns it.
    fn empty_stage(&self) -> rustix::io::Result<Name<'static>> {
        self.store.dir().remove_tree(name(STAGE)).map(|()| name(STAGE))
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
