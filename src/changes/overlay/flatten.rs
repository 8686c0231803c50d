//! Rewrites the opaque and the renamed directories of the upper layer as plain additions and deletions.
//!
//! What shows in such a *diverted* directory is not what the root has at its path. So one path in it cannot be applied or
//! discarded without changing others. `detach` turns a renamed directory into an opaque one, and `make_ordinary` turns an opaque
//! one into an ordinary one. No system call here changes what the overlay shows, so a kill may come after any.

use std::io;

use foldhash::HashMap;
use rustix::fs::RenameFlags;

use super::Overlay;
use super::changes::Scan;
use super::ledger::Recorder;
use super::space::OverlayWrite;
use crate::changes::plan::Policy;
use crate::changes::{Item, SourceLayer, read_item, trees};
use crate::contain::door::{Dir, Writer};
use crate::sys::backing::Identity;
use crate::sys::failure::Outcome;
use crate::sys::path::{Name, RelPath, Selection, Subtrees, ancestors};

impl Scan {
    /// Whether `selection` has to do with a renamed directory, at its old path or its new one.
    pub(super) fn has_renamed(&self, selection: &Selection) -> bool {
        self.renamed()
            .any(|(path, source)| selection.touches(path) || selection.touches(source))
    }

    fn renamed(&self) -> impl Iterator<Item = (&RelPath, &RelPath)> {
        let diverted = self.diverted.iter();
        diverted.filter_map(|(path, source)| Some((path, source.as_ref()?)))
    }
}

impl Overlay {
    /// Gives each renamed directory copies of all that shows in it, and then makes it opaque. Nothing depends on
    /// another path of the root afterwards. What is about to be `discarded` gets no copies.
    pub(super) fn detach(&self, scan: &Scan, policy: &Policy, discarded: &Subtrees) -> Outcome {
        let mut filling = Filling {
            overlay: self,
            policy,
            discarded,
            recorder: self.store.record(&self.ledger)?,
            copies: HashMap::default(),
        };
        let renamed = scan.renamed().map(|(path, source)| (path.clone(), source.clone()));
        let mut dirs = Vec::from_iter(renamed);
        let mut next = 0;
        while let Some((path, source)) = dirs.get(next) {
            let below = filling.fill(path, source);
            if below.is_err() {
                // The disk may be full, and half a copy would take the room that the user needs to go on.
                let _ = self.store.empty_stage();
            }
            let what = format!("cannot copy the renamed directory {path}");
            dirs.extend(below.or_unwritten(what)?);
            next += 1;
        }
        // Deepest first, since what shows through a directory depends on those above it.
        dirs.sort_by(|a, b| b.0.cmp(&a.0));
        for (path, _) in dirs.iter().filter(|(path, _)| !discarded.has(path)) {
            self.make_opaque(path).or_unwritten(preparing(path))?;
        }
        Ok(())
    }

    fn make_opaque(&self, path: &RelPath) -> rustix::io::Result<()> {
        let dir = self.upper.dir().descend(path)?;
        self.xattrs().set(dir.object(), "opaque", b"y")?;
        self.xattrs().clear(dir.object(), "redirect")
    }

    /// Gives opaque directories whiteouts for the root's names, after which they need not be opaque. Returns the
    /// directories that stay diverted: renamed ones, and those for which the disk has no room.
    pub(super) fn make_ordinary(&self, scan: &Scan) -> Outcome<Subtrees> {
        let mut staying: Subtrees = scan.renamed().map(|(path, _)| path.clone()).collect();
        // Deepest first, since the root shows through a directory as soon as none above it is opaque.
        let mut blocked = foldhash::HashSet::default();
        for (path, _) in scan.diverted.iter().rev() {
            if staying.has(path) {
                continue;
            }
            let made = match blocked.contains(path) {
                true => None,
                false => (self.make_dir_ordinary(path).unless_full()).or_unwritten(preparing(path))?,
            };
            if made.is_none() {
                blocked.extend(ancestors(path));
                staying.insert(path.clone());
            }
        }
        Ok(staying)
    }

    fn make_dir_ordinary(&self, path: &RelPath) -> rustix::io::Result<()> {
        let dir = self.upper.dir().descend(path)?;
        self.cover(path, &dir)?;
        // A kill in `make_opaque` can leave a redirect, which would count again once the directory is not opaque.
        self.xattrs().clear(dir.object(), "redirect")?;
        self.xattrs().clear(dir.object(), "opaque")
    }

    /// Makes a whiteout in `upper` for all that only the root has in the directory `path`.
    pub(super) fn cover(&self, path: &RelPath, upper: &Dir) -> rustix::io::Result<()> {
        let Some(real) = self.source_dir(Some(path))? else {
            return Ok(());
        };
        for (entry, _) in real.names()? {
            if upper.find(entry.as_name())?.is_none() {
                trees::make_whiteout(upper, entry.as_name())?;
            }
        }
        Ok(())
    }
}

pub fn preparing(path: &RelPath) -> String {
    format!("cannot prepare {path} in the overlay")
}

/// One run of copying what shows in renamed directories.
struct Filling<'a> {
    overlay: &'a Overlay,
    policy: &'a Policy,
    discarded: &'a Subtrees,
    recorder: Recorder,
    /// For each file of the root with several names, the path of its first copy.
    copies: HashMap<Identity, RelPath>,
}

impl Filling<'_> {
    /// Copies into the upper directory `path` what shows there from `source`. Returns the directories among that.
    fn fill(&mut self, path: &RelPath, source: &RelPath) -> io::Result<Vec<(RelPath, RelPath)>> {
        let upper = self.overlay.upper.dir().descend(path)?;
        let mut dirs = Vec::new();
        let Some(lower) = self.overlay.source_dir(Some(source))? else {
            return Ok(dirs);
        };
        // A version that could not be recorded makes a conflict, which loses nothing.
        self.recorder.took(source, &lower.object().stat()?).unless_full()?;
        for (entry, _) in lower.names()? {
            let entry = entry.as_name();
            let to = path.join(entry);
            let Some(item) = read_item(Some(&lower), entry, SourceLayer::Root, &source.join(entry))? else {
                continue;
            };
            if let Some(own) = read_item(Some(&upper), entry, SourceLayer::Upper, &to)? {
                // It may be the copy that an interrupted run has made.
                if has_other_names(&item) && own.stat.mtime == item.stat.mtime && self.overlay.is_same(&item, &own) {
                    self.copies.entry(item.stat.identity).or_insert(to);
                }
                continue;
            }
            self.recorder.took(&item.at, &item.stat).unless_full()?;
            if self.discarded.has(&to) {
                continue;
            }
            // The copy would be an ordinary file of the overlay, and no later check could tell where it came from.
            if self.policy.would_reveal(&item, &to) {
                let hidden = &item.at;
                return Err(io::Error::other(format!("it shows the hidden {hidden}; discard it")));
            }
            self.add(&item, &upper, entry, &to)?;
            dirs.extend(item.is_dir().then_some((to, item.at)));
        }
        Ok(dirs)
    }

    /// Makes `name` in `upper`, which has the path `to`, a copy of `item` or a link to its first copy.
    fn add(&mut self, item: &Item, upper: &Dir, name: Name<'_>, to: &RelPath) -> io::Result<()> {
        // Rules go by path. If either name is under a rule, a hard link would let the other name get around it.
        let is_free = |first: &&RelPath| !self.policy.is_ruled(first) && !self.policy.is_ruled(to);
        if let Some(first) = self.copies.get(&item.stat.identity).filter(is_free) {
            return Ok(Writer::in_dir(upper).link(name, &trees::inspect(self.overlay.upper.dir(), first)?.0)?);
        }
        let stage = self.overlay.copy_to_stage(item, item.stat.mode)?;
        Writer::in_dir(self.overlay.store.dir()).rename(stage, upper, name, RenameFlags::NOREPLACE)?;
        if has_other_names(item) {
            self.copies.insert(item.stat.identity, to.clone());
        }
        Ok(())
    }
}

fn has_other_names(item: &Item) -> bool {
    !item.is_dir() && item.stat.nlink > 1
}
