//! Treats the git directories that both an overlay and its root have as git would, and not file by file.
//!
//! *Ours* is what the overlay has, *theirs* what the host has, and the *base* what both had when they parted. The base is
//! known only for the repository at the top of the root, from its `snapshot`. For any other, the ledger says whether the
//! host has changed a file.
//!
//! [`GitSides`] holds the three. `moves` decides on the refs, and `refs`, `index`, `files` and `committed` edit the
//! [`Draft`] to match. None of those writes anything. Only `snapshot` does, in the overlay's own directory.

mod committed;
mod files;
mod index;
mod moves;
mod refs;
mod snapshot;
mod tables;

use std::collections::BTreeSet;

use rustix::io::{Errno, Result};

use super::Overlay;
use super::apply::ApplyChoices;
use super::changes::Scan;
use super::draft::Draft;
use crate::changes::diff::unreadable;
use crate::changes::{Change, Item, SourceLayer, read_item};
use crate::git::refs::{HEAD, RefTable, git_path};
use crate::git::{ObjectReader, Repository, dot_git_above};
use crate::sys::path::{RelPath, Selection, ancestors};

const GIT_DIR: &str = ".git";

/// One git directory, as each side has it.
struct GitSides<'a> {
    overlay: &'a Overlay,
    /// Where it is in the root.
    path: RelPath,
    host: Repository<'static>,
    upper: Repository<'static>,
    snapshot: Option<Repository<'static>>,
    base: Option<RefTable>,
    ours: RefTable,
    theirs: RefTable,
    uses_reftable: bool,
}

impl Overlay {
    /// Turns the changes in each git directory into those that lose nothing of either side. Returns those directories.
    pub(super) fn reconcile(
        &self,
        draft: &mut Draft,
        scan: &Scan,
        selection: &Selection,
        choices: &ApplyChoices,
    ) -> Vec<RelPath> {
        let mut git_dirs = self.shared_git_dirs(draft, scan);
        git_dirs.retain(|path| selection.touches(path));
        for path in &git_dirs {
            let sides = GitSides::read(self, path, draft);
            if let Err(errno) = sides.and_then(|sides| sides.reconcile(draft, selection, choices)) {
                draft.refusals.push((path.clone(), unreadable(errno)));
            }
        }
        // The overlay's git directories are cleared last. If `apply` is interrupted, they tell the next one what was committed.
        let selected = git_dirs.iter().filter(|path| selection.has(path));
        draft.settled.extend(selected.cloned());
        git_dirs
    }

    /// Those in which the upper layer has something. Inner ones come first.
    fn shared_git_dirs(&self, draft: &Draft, scan: &Scan) -> Vec<RelPath> {
        // A directory with any other name that looks like a repository is a test's data.
        let inside = draft.changes.keys().filter(|path| dot_git_above(path).is_some());
        let mut dirs = BTreeSet::from_iter(inside.flat_map(ancestors).filter(|dir| dot_git_above(dir).is_some()));
        dirs.extend([RelPath::default(), git_path(GIT_DIR)]);
        let is_shared = |path: &RelPath| {
            let keeps = |part, is_dir| {
                let is_alike = |new: &Item| new.is_dir() == is_dir && new.link.is_none();
                (draft.changes.get(&path.with(part))).is_none_or(|change| change.new.as_ref().is_some_and(is_alike))
            };
            // One that the overlay has deleted, or has made anew, is a change like any other. So is a half-landed clone.
            let is_replaced = scan.diverted.iter().any(|(dir, _)| path.starts_with(dir));
            self.hosts_repository(path).is_some()
                && self.upper.dir().descend(path).is_ok()
                && keeps(HEAD, false)
                && keeps("objects", true)
                && !is_replaced
                && !self.ledger.base(path).busy
        };
        dirs.into_iter().rev().filter(is_shared).collect()
    }

    fn hosts_repository(&self, git_dir: &RelPath) -> Option<Repository<'static>> {
        Repository::if_whole(self.root.dir().descend(git_dir).ok()?)
    }
}

impl<'a> GitSides<'a> {
    fn read(overlay: &'a Overlay, path: &RelPath, draft: &Draft) -> Result<Self> {
        let host = Repository::at(overlay.root.dir().descend(path)?);
        let upper = Repository::at(overlay.upper.dir().descend(path)?);
        let snapshot = match *path == git_path(GIT_DIR) {
            true => overlay.store.snapshot().map(Repository::at),
            false => None,
        };
        let mut sides = Self {
            base: snapshot.as_ref().map(Repository::refs).transpose()?,
            theirs: host.refs()?,
            uses_reftable: host.uses_reftable()?,
            ours: RefTable::default(),
            path: path.clone(),
            overlay,
            host,
            upper,
            snapshot,
        };
        sides.ours = sides.read_ours(draft)?;
        Ok(sides)
    }

    /// The refs that the overlay has written, and the others as it found them.
    fn read_ours(&self, draft: &Draft) -> Result<RefTable> {
        if self.uses_reftable {
            return Ok(self.as_overlaid().refs()?);
        }
        let found = self.base.as_ref().unwrap_or(&self.theirs);
        let packed = self.upper.packed_refs()?;
        let host_packed = self.host.packed_refs()?.unwrap_or_default();
        let mut ours = packed.clone().unwrap_or_else(|| found.clone());
        for (name, value) in &self.host.loose_refs()?.0 {
            let change = self.change(draft, name);
            let is_deleted = change.is_some_and(|change| !change.new.iter().any(|new| new.stat.is_regular()));
            let is_as_packed = ours.get(name).is_none_or(|ours| Some(ours) == host_packed.get(name));
            if is_deleted && packed.is_none() {
                ours.set(name, host_packed.get(name));
            } else if !is_deleted && is_as_packed && self.base.is_none() {
                ours.set(name, Some(value));
            }
        }
        ours.set(&git_path(HEAD), found.get(&git_path(HEAD)));
        ours.0.extend(self.upper.loose_refs()?.0);
        Ok(ours)
    }

    fn reconcile(&self, draft: &mut Draft, selection: &Selection, choices: &ApplyChoices) -> Result<()> {
        self.add_objects_only(draft);
        let moves = self.decide(draft, choices);
        self.land_index(draft, &moves, choices);
        self.land_other_files(draft, &moves);
        self.land_refs(draft, &moves, selection, choices)?;
        draft.mend_directories();
        self.leave_committed_files_out(draft, &moves);
        draft.mend_directories();
        Ok(())
    }

    /// The path in the root of what is at `inner` in the git directory.
    fn at(&self, inner: &RelPath) -> RelPath {
        self.path.concat(inner)
    }

    fn change<'d>(&self, draft: &'d Draft, inner: &RelPath) -> Option<&'d Change> {
        draft.changes.get(&self.at(inner))
    }

    /// The changes in this git directory, each by its path inside it.
    fn changed(&self, draft: &Draft) -> Vec<RelPath> {
        let inner = |path: RelPath| path.below(&self.path);
        draft.beneath(&self.path).into_iter().map(inner).collect()
    }

    /// What the host has at `inner`.
    fn host_item(&self, inner: &RelPath) -> Result<Option<Item>> {
        match self.host.git_dir().descend_to_parent(inner) {
            Ok((dir, name)) => read_item(Some(&dir), name, SourceLayer::Root, &self.at(inner)),
            Err(Errno::NOENT | Errno::NOTDIR) => Ok(None),
            Err(errno) => Err(errno),
        }
    }

    /// The objects of both sides.
    fn objects(&self) -> ObjectReader<'static> {
        self.upper.objects().or(self.host.objects())
    }
}
