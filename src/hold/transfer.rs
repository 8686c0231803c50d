//! Moves held changes to another store: that of a root's new place, or that of the root beneath an overlay.

use std::path::{Path, PathBuf};

use rustix::fs::{FlockOperation, flock};
use rustix::io::Result;

use super::location::{store_of, stores_dir};
use super::log::HeldLog;
use super::record::{HeldEntry, HeldTable};
use super::review::is_selected;
use super::{HeldStore, Holding, content};
use crate::failure::{Context, Exit, Failure, Outcome};
use crate::path::{Escaped, RelPath};

/// Gives the root `new` the store that it had at the path `old`.
pub fn move_store(old: &Path, new: &Path) -> Outcome {
    let (from, to, shown) = (store_of(old)?, store_of(new)?, Escaped::path(old));
    if !from.exists() || from == to {
        let failure = Failure::bad_input(format!("nothing was held for another root {shown}"));
        return Err(failure.remedy("give the full path that the root had, without symlinks"));
    }
    let store = HeldStore::open(&from)?;
    let _unused = refuse_in_use(&store, old)?;
    if to.exists() {
        let present = HeldStore::open(&to)?;
        let _unused = refuse_in_use(&present, new)?;
        if present.has_changes().or_failed("cannot read the held changes")? {
            let failure = Failure::bad_input(format!("{} has held changes of its own", Escaped::path(new)));
            return Err(failure.remedy("accept or drop those first"));
        }
        std::fs::remove_dir_all(&to).or_failed(format_args!("cannot remove {}", Escaped::path(&to)))?;
    }
    // The directory's name decides whose store it is, so a kill between these two steps loses nothing.
    std::fs::rename(&from, &to).or_failed(format_args!("cannot move {}", Escaped::path(&from)))?;
    let renamed = store.table(|table: &HeldTable| HeldLog::replace(store.dir(), new, table));
    renamed.flatten().or_failed("cannot record the root's new place")
}

/// No mount joins the store while the result lives.
fn refuse_in_use(store: &HeldStore, root: &Path) -> Outcome<impl Sized + use<>> {
    let presence = store
        .files
        .object()
        .open_dir()
        .or_failed("cannot open the held changes")?;
    if flock(&presence, FlockOperation::NonBlockingLockExclusive).is_err() {
        let failure = Failure::new(
            Exit::Busy,
            format!("a mount of {} still holds changes", Escaped::path(root)),
        );
        return Err(failure.remedy("unmount it; rootbound status lists mounts"));
    }
    Ok(presence)
}

/// The roots that are gone from their place, and for which changes still wait.
pub fn lost_roots() -> Vec<PathBuf> {
    let dirs = stores_dir()
        .ok()
        .and_then(|dir| dir.read_dir().ok())
        .into_iter()
        .flatten()
        .flatten();
    let stores = dirs.filter_map(|dir| HeldStore::open(&dir.path()).ok());
    let lost = stores.filter(|store| !store.root().exists() && store.has_changes() == Ok(true));
    lost.map(|store| store.root()).collect()
}

impl Holding {
    /// Takes the `selected` changes out of `other`. Returns the paths that stay there, because another change waits at
    /// each of them here. With `force` those are replaced.
    pub fn take_over(&self, other: &HeldStore, selected: &[RelPath], force: bool) -> Result<Vec<RelPath>> {
        let (mut left, theirs) = (Vec::new(), other.write()?);
        for (path, entry) in other.entries_beneath(&RelPath::default())? {
            if !is_selected(selected, &path) {
                continue;
            }
            if !other.is_unchanged(&entry) && !self.adopt(other, &path, entry, force)? {
                left.push(path);
                continue;
            }
            theirs.put(&path, None)?;
        }
        drop(theirs);
        // What ties a worktree to its repository lands only now.
        self.tidy().map(|()| left)
    }

    /// False if another change is in the way.
    fn adopt(&self, other: &HeldStore, path: &RelPath, entry: HeldEntry, force: bool) -> Result<bool> {
        let writing = self.write()?;
        if let Some(own) = self.store.entry(path)?.filter(|own| !force && !self.is_unchanged(own)) {
            return Ok(self.store.content_of(&own)? == other.content_of(&entry)?);
        }
        match &entry.file {
            None => writing.put(path, Some(entry))?,
            Some(file) => {
                let (held, stat) = other.file(file)?;
                self.hold_as(path, entry.clone(), &mut |dir, name| {
                    content::copy(&held, &stat, dir, name)
                })?;
            }
        }
        self.touch_parent(path);
        Ok(true)
    }
}
