//! Moves held changes to another store: that of a root which is another directory now, or that of the root beneath
//! an overlay.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustix::io::Result;

use super::record::{HeldEntry, LogStep};
use super::{HeldFiles, HeldReview};
use crate::changes::store::{FoundPlace, RootStores, Store, StoreKind, all_held, former_stores};
use crate::changes::trees;
use crate::contain::door::Root;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::{Escaped, RelPath, Selection};
use crate::sys::storage::FileLock;

/// Gives the root `new` the stores that it had at the path `old`, where it cannot find them by itself: it was copied to
/// another filesystem, or was restored from a backup. Returns those that it has not got, since it has its own.
pub fn move_stores(old: &Path, new: &Path) -> Outcome<Vec<PathBuf>> {
    let own = RootStores::of(&Root::open(new, false)?)?;
    // Whatever else was at that path is another project.
    if own.came_from(old) {
        return Ok(Vec::new());
    }
    let stores = stores_left_at(old, &own)?;
    let mut left = Vec::new();
    for store in stores {
        let _unused = match store.kind {
            StoreKind::Held => Some(make_way_for(&store, old, &own)?),
            _ => None,
        };
        if store.kind == StoreKind::Undo {
            remove_if_unused(&own.undo());
        }
        if !own.take(&store)? {
            left.push(store.place);
        }
    }
    Ok(left)
}

/// Those of the directory that `own` most likely was. Its held changes come first.
fn stores_left_at(old: &Path, own: &RootStores) -> Outcome<Vec<FoundPlace>> {
    let mut former = former_stores(old)?;
    former.sort_by_key(|stores| !stores.iter().any(is_held_with_changes));
    if let Some(stores) = former.into_iter().next() {
        return Ok(stores);
    }
    // The root is a copy of a directory that is still there. That keeps its history, which fits no other files.
    let mut stores = RootStores::find(old)?.map(|it| it.found()).unwrap_or_default();
    stores.retain(|store| store.kind == StoreKind::Held && !own.has(&store.place));
    if stores.is_empty() {
        let failure = Failure::bad_input(format!("nothing was held for another root {}", Escaped::path(old)));
        return Err(failure.remedy("give the full path that the root had, without symlinks"));
    }
    Ok(stores)
}

/// Removes the empty store of `own`, so that `held` can take its place. No mount joins that while the result lives.
fn make_way_for(held: &FoundPlace, old: &Path, own: &RootStores) -> Outcome<FileLock> {
    let unused = refuse_in_use(&HeldFiles::open(&held.place)?, old)?;
    let place = own.held();
    if place.exists() {
        let present = HeldFiles::open(&place)?;
        let _unused = refuse_in_use(&present, own.root())?;
        if present.has_changes().or_failed("cannot read the held changes")? {
            let failure = Failure::bad_input(format!("{} has held changes of its own", Escaped::path(own.root())));
            return Err(failure.remedy("accept or drop those first"));
        }
        present
            .remove()
            .or_failed(format_args!("cannot remove {}", Escaped::path(&place)))?;
    }
    Ok(unused)
}

/// A run that has changed nothing leaves a history without a directory in it.
fn remove_if_unused(history: &Path) {
    if let Ok(store) = Store::open(history)
        && store.version().is_some()
        && store
            .dir()
            .names()
            .is_ok_and(|names| names.iter().all(|(_, kind)| !kind.is_dir()))
    {
        let _ = store.remove();
    }
}

fn is_held_with_changes(store: &FoundPlace) -> bool {
    store.kind == StoreKind::Held && has_changes(&store.place)
}

fn has_changes(store: &Path) -> bool {
    HeldFiles::open(store).is_ok_and(|store| store.has_changes() == Ok(true))
}

/// No mount joins the store while the result lives.
fn refuse_in_use(store: &HeldFiles, root: &Path) -> Outcome<FileLock> {
    let unused = store.lock_if_unused().or_failed("cannot open the held changes")?;
    unused.ok_or_else(|| {
        let message = format!("a mount of {} still holds changes", Escaped::path(root));
        Failure::new(Exit::Busy, message).remedy("unmount it; rootbound status lists mounts")
    })
}

/// The paths that a directory has left, while changes still wait for it. `root` might be any of those directories.
pub fn lost_roots(root: &Path) -> Outcome<BTreeSet<PathBuf>> {
    let own = RootStores::find(root)?;
    let recorded = RootStores::all()?;
    let mut paths = BTreeSet::new();
    for place in all_held()?.filter(|place| has_changes(place)) {
        match recorded.iter().find(|stores| stores.has(&place)) {
            Some(stores) => paths.insert(stores.root().to_owned()),
            None => paths.insert(HeldFiles::open(&place)?.root()),
        };
    }
    let is_lost = |path: &PathBuf| {
        let former = former_stores(path).unwrap_or_default();
        former.iter().flatten().any(is_held_with_changes)
    };
    paths.retain(|path| is_lost(path) && !own.as_ref().is_some_and(|own| own.came_from(path)));
    Ok(paths)
}

impl HeldReview {
    /// Takes the `selected` changes out of `other`. Returns the paths that stay there, because another change waits at
    /// each of them here. With `force` those are replaced.
    pub fn take_over(&self, other: &HeldFiles, selected: &Selection, force: bool) -> Result<Vec<RelPath>> {
        let theirs = other.write()?;
        let mut left = Vec::new();
        for (path, entry) in other.entries_beneath(&RelPath::default())? {
            if !selected.has(&path) {
                continue;
            }
            if !other.is_unchanged(&entry) && !self.adopt(other, &path, entry, force)? {
                left.push(path);
                continue;
            }
            theirs.put(&path, None)?;
        }
        drop(theirs);
        // The files that link a worktree to its repository need no review, but can land only now that it is in the root.
        self.holding.tidy().map(|()| left)
    }

    /// False if another change is in the way.
    fn adopt(&self, other: &HeldFiles, path: &RelPath, entry: HeldEntry, force: bool) -> Result<bool> {
        let editing = self.entries.edit()?;
        if let Some(own) = self.store.entry(path)?
            && !force
            && !self.store.is_unchanged(&own)
        {
            let own = self.store.content_of(&own);
            return Ok(own.is_ok() && own == other.content_of(&entry));
        }
        match &entry.file {
            None => editing.log.put(path, Some(entry))?,
            Some(file) => {
                let (held, stat) = other.file(file)?;
                let copy = editing.hold_as(path, entry.clone(), &mut |dir, name| {
                    trees::copy_file(&held, &stat, dir, name).map(drop)
                })?;
                // The copy of a damaged file is damaged too.
                if let Some(seal) = other.seal_of(file) {
                    editing.log.commit(vec![LogStep::Seal(copy, seal)])?;
                }
            }
        }
        self.host.touch_parent(path);
        Ok(true)
    }
}
