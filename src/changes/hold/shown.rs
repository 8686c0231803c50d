//! Remembers what the user has been shown, so that nothing else lands, and what they have said no to.

use rustix::io::Result;

use super::record::{HeldTable, LogStep, StoredRelPath};
use super::review::find;
use super::{HeldChange, HeldFiles, HeldReview};
use crate::sys::path::Selection;

impl HeldReview {
    /// From now on, nothing that is `selected` lands unless `diff` has shown it. Call this before showing anything.
    pub fn begin_review(&self, selected: &Selection) -> Result<()> {
        let writing = self.entries.edit()?.log;
        let mut steps = self.store.forget_review(selected)?;
        steps.push(LogStep::Reviewing(true));
        writing.commit(steps)
    }

    /// From now on, nothing lands unless it has been listed. `changes` are all that is `selected`.
    pub fn mark_listed(&self, selected: &Selection, changes: &[HeldChange]) -> Result<()> {
        let writing = self.entries.edit()?.log;
        let steps = self.store.table(|table| {
            let mut listed = table.listed.clone().unwrap_or_default();
            listed.retain(|path, _| !selected.has(path));
            listed.extend(changes.iter().map(|it| (it.path.clone(), it.content.clone())));
            // A script may ask every second.
            if table.listed.as_ref() == Some(&listed) {
                return Vec::new();
            }
            vec![LogStep::listed(&listed)]
        })?;
        writing.commit(steps)
    }

    /// Those of `changes` to which the user has not said no as they are now.
    pub fn new_among(&self, mut changes: Vec<HeldChange>) -> Result<Vec<HeldChange>> {
        self.store.table(|table| {
            changes.retain(|change| table.declined.get(&change.path) != Some(&change.content));
            changes
        })
    }

    /// The user has been asked about `changes`, and leaves them waiting.
    pub fn decline(&self, changes: &[HeldChange]) -> Result<()> {
        let writing = self.entries.edit()?.log;
        let mut declined = self.store.table(|table| table.declined.clone())?;
        declined.extend(changes.iter().map(|it| (it.path.clone(), it.content.clone())));
        // An installer that removes a hook and writes it again has brought nothing new. So an answer is forgotten only
        // here, and not whenever its entry goes.
        let waiting = self.list(&Selection::default())?;
        declined.retain(|path, _| find(&waiting, path).is_ok());
        writing.commit(vec![LogStep::declined(&declined)])
    }

    /// Call this when the user has accepted or dropped everything.
    pub fn end_review(&self) -> Result<()> {
        self.entries.edit()?.log.commit(vec![LogStep::Reviewing(false)])
    }
}

impl HeldFiles {
    /// The steps that take back what has been shown of the `selected` paths.
    pub(super) fn forget_review(&self, selected: &Selection) -> Result<Vec<LogStep>> {
        self.table(|table| {
            let seen = table.shown.iter().chain(&table.listed).flat_map(|seen| seen.keys());
            seen.filter(|path| selected.has(path))
                .map(|path| LogStep::Unshown(StoredRelPath(path.clone())))
                .collect()
        })
    }
}

impl HeldTable {
    /// Once the user has looked, a caller that is still at work must not slip anything else in.
    pub(super) fn why_unseen(&self, change: &HeldChange) -> Option<&'static str> {
        // A list shows no content, so it does not make up for a `diff` that is out of date.
        let (seen, why) = match (&self.shown, &self.listed) {
            (Some(shown), _) => (
                shown,
                "it has changed since rootbound held diff showed it, or was not shown; look again",
            ),
            (None, Some(listed)) => (
                listed,
                "it has changed since rootbound held listed it, or was not listed; look at it with rootbound held diff",
            ),
            (None, None) => return None,
        };
        (seen.get(&change.path) != Some(&change.content)).then_some(why)
    }
}
