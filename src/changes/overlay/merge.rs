//! `apply --merge`: joins what the host and the overlay have each changed in one text file.

use super::Overlay;
use super::bases::{BaseTexts, MAX_BASE};
use super::draft::Draft;
use crate::changes::merge::merge;
use crate::changes::{Change, Conflict, Item};
use crate::sys::path::Selection;

/// Both sides may have grown.
const MAX_SIDE: u64 = 4 * MAX_BASE;

/// Three versions of one file.
pub(super) struct ThreeTexts<'a> {
    pub base: &'a [u8],
    pub ours: Vec<u8>,
    pub theirs: Vec<u8>,
}

impl Overlay {
    /// Resolves each selected conflict in which the two sides have changed different lines.
    pub(super) fn merge(&self, draft: &mut Draft, selection: &Selection) {
        let bases = self.store.bases();
        let selected = draft.changes.values().filter(|change| selection.has(&change.path));
        let merged = selected.filter_map(|change| Some((change.path.clone(), self.merged(change, &bases)?)));
        for (path, item) in Vec::from_iter(merged) {
            let is_hosts = |old: &Item| self.is_same(old, &item);
            match draft.changes[&path].old.as_ref().is_some_and(is_hosts) {
                true => draft.leave_out(&path),
                false => draft.resolve(&path, Some(item)),
            }
            draft.settled.push(path);
        }
    }

    /// Whether `--merge` would resolve one of `changes`.
    pub fn can_merge_any<'a>(&self, mut changes: impl Iterator<Item = &'a Change>) -> bool {
        let bases = self.store.bases();
        changes.any(|change| self.merged(change, &bases).is_some())
    }

    fn merged(&self, change: &Change, bases: &BaseTexts) -> Option<Item> {
        let ThreeTexts { base, ours, theirs } = self.three_texts(change, bases)?;
        let text = merge(base, &ours, &theirs).filter(|merged| !merged.has_overlap)?.text;
        let mut item = change.old.as_ref()?.with_content(&change.path, &text);
        let ours = change.new.as_ref()?;
        // The host's mode stays, unless the overlay has changed it.
        if ours.stat.mode != self.ledger.base(&change.path).version?.mode & 0o7777 {
            item.stat.mode = ours.stat.mode;
        }
        Some(item)
    }

    /// `None` unless both sides have changed a text file whose base was kept.
    pub(super) fn three_texts<'a>(&self, change: &Change, bases: &'a BaseTexts) -> Option<ThreeTexts<'a>> {
        if change.conflict != Some(Conflict::Changed) {
            return None;
        }
        let base = bases.of(&self.ledger.base(&change.path).version?)?;
        let text = |item: &Option<Item>| {
            let file = item.as_ref().filter(|item| item.stat.is_regular())?;
            self.read(file, MAX_SIDE).ok().filter(|text| !text.contains(&0))
        };
        Some(ThreeTexts {
            base,
            ours: text(&change.new)?,
            theirs: text(&change.old)?,
        })
    }
}
