//! The changes that a mount with both `--overlay` and `--hold` has held. They wait in a store inside the overlay
//! directory, until `apply` hands them on to the root's.

use std::path::{Path, PathBuf};

use super::Overlay;
use super::store::HELD;
use crate::changes::diff::counted;
use crate::changes::hold::HeldFiles;
use crate::changes::hold::on_host::HeldReview;
use crate::changes::store::RootStores;
use crate::rules::RootConfig;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::{RelPath, Selection};

/// Where the overlay directory `dir` has its store.
pub fn held_dir(dir: &Path) -> PathBuf {
    dir.join(HELD)
}

impl Overlay {
    /// Whether a mount with `--hold` has used this overlay.
    pub(super) fn has_held(&self) -> bool {
        held_dir(self.store.path()).exists()
    }

    fn held_store(&self) -> Outcome<Option<HeldFiles>> {
        if !self.has_held() {
            return Ok(None);
        }
        HeldFiles::open(&held_dir(self.store.path())).map(Some)
    }

    pub fn held_paths(&self, selection: &Selection) -> Outcome<Vec<RelPath>> {
        let Some(store) = self.held_store()? else {
            return Ok(Vec::new());
        };
        let mut paths = store.changed_paths().or_failed("cannot read the held changes")?;
        paths.retain(|path| selection.has(path));
        Ok(paths)
    }

    /// A sentence on the selected changes that are held, if there are any.
    pub fn held_note(&self, selection: &Selection) -> Outcome<Option<String>> {
        let paths = self.held_paths(selection)?;
        Ok(paths.first().map(|first| {
            let count = counted(paths.len(), "change");
            format!("held besides: {count} to guarded files, such as {first}; after apply, rootbound held reviews that")
        }))
    }

    /// Moves the selected held changes to the root's store. Returns what to tell the user, if there were any. With
    /// `force` they replace those that wait there for the same paths.
    pub fn hand_on_held(&self, selection: &Selection, config: RootConfig, force: bool) -> Outcome<Option<String>> {
        let Some(own) = self.held_store()? else { return Ok(None) };
        if self.held_paths(selection)?.is_empty() {
            return Ok(None);
        }
        let root = self.root.path();
        let store = HeldFiles::open_or_make(&RootStores::of(&self.root)?.held(), root)?;
        let review = HeldReview::new(self.root.clone(), store, config)?;
        let left = review.take_over(&own, selection, force);
        if let Some(path) = left.or_failed("cannot hand on the held changes")?.first() {
            let message = format!("another change to {path} is held for the root already");
            let remedy = "accept or drop that with rootbound held and apply again, or replace it with --force";
            return Err(Failure::new(Exit::Findings, message).remedy(remedy));
        }
        let waiting = review.changes(&Selection::default())?.len();
        let how = review.how_to_review();
        Ok((waiting > 0).then(|| format!("held: {}; {how}", counted(waiting, "change"))))
    }

    /// Returns how many of the selected changes were held.
    pub fn discard_held(&self, selection: &Selection) -> Outcome<usize> {
        let Some(store) = self.held_store()? else { return Ok(0) };
        let count = self.held_paths(selection)?.len();
        store.forget(selection).or_failed("cannot drop the held changes")?;
        Ok(count)
    }
}
