//! The files of the root that held changes point at, such as the target of a hook that is a link.
//!
//! They are ordinary files until those changes land, so any caller may have written them. A review therefore shows them
//! too, and the changes land only while they are as they were shown.

use foldhash::HashMap;
use rustix::io::{Errno, Result};

use super::record::{Content, LogStep, StoredRelPath};
use super::{HeldChange, HeldReview};
use crate::changes::diff::{ChangeKind, Contents, DiffEntry, Texts};
use crate::changes::plan::{Proof, Source, planned_file};
use crate::changes::{Item, SourceLayer};
use crate::rules::guard::NewPlaces;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::RelPath;

/// What the host's tools would come to run or obey through some held changes, besides the changes themselves.
pub struct ObeyedFiles<'a> {
    review: &'a HeldReview,
    places: NewPlaces,
    /// Sorted by path.
    files: Vec<ObeyedFile>,
}

struct ObeyedFile {
    item: Item,
    /// What it held when it was looked at.
    content: Content,
}

impl HeldReview {
    pub fn obeyed_through(&self, changes: &[HeldChange]) -> Result<ObeyedFiles<'_>> {
        let planned = changes.iter().map(|held| {
            let file = held.new.as_ref().map(|new| planned_file(new, self.source(held)));
            (held.path.clone(), file)
        });
        let places = self.host.guard.survey.after(planned.collect()).new_places();
        Ok(ObeyedFiles {
            review: self,
            files: self.files_at(&places)?,
            places,
        })
    }

    fn files_at(&self, places: &NewPlaces) -> Result<Vec<ObeyedFile>> {
        let mut files = Vec::new();
        for path in places.files().keys() {
            if let Some((object, stat)) = self.host.find(path)? {
                files.push(ObeyedFile {
                    item: Item::without_xattrs(SourceLayer::Root, path, &object, stat)?,
                    content: Content::of(&object, &stat),
                });
            }
        }
        Ok(files)
    }
}

impl ObeyedFiles<'_> {
    /// Each file as if it were new, which is how its whole content is shown.
    pub fn entries(&self) -> impl Iterator<Item = DiffEntry<'_>> {
        self.files.iter().map(|file| DiffEntry {
            status: ChangeKind::Added,
            path: &file.item.at,
            old: None,
            new: Some(&file.item),
            conflict: None,
        })
    }

    /// Records that the user has been shown them.
    pub fn mark_shown(&self) -> Result<()> {
        let shown = |it: &ObeyedFile| LogStep::Shown(StoredRelPath(it.item.at.clone()), Some(it.content.clone()));
        let steps = self.files.iter().map(shown).collect();
        self.review.entries.edit()?.log.commit(steps)
    }

    /// Those that `held diff` has shown as they are now. An error says why it could not show the content.
    pub(super) fn shown(&self) -> Result<HashMap<RelPath, std::result::Result<(), String>>> {
        let shown = self.review.store.table(|table| {
            let was_shown = |file: &&ObeyedFile| {
                let shown = table.shown.as_ref().and_then(|shown| shown.get(&file.item.at));
                shown.and_then(Option::as_ref) == Some(&file.content)
            };
            Vec::from_iter(self.files.iter().filter(was_shown).map(|file| &file.item))
        })?;
        let with_content = |item: &Item| (item.at.clone(), self.texts(None, Some(item)).map(drop));
        Ok(shown.into_iter().map(with_content).collect())
    }

    /// Call this once the changes have landed. No lock keeps callers from an ordinary file, so one may have written to it
    /// since the check.
    pub(super) fn confirm_unchanged(&self) -> Outcome {
        self.review.host.guard.survey.await_all_daemons();
        let now = self.review.files_at(&self.places);
        let now = now.or_failed("cannot read what the changes point at")?;
        let is_as_checked = |now: &&ObeyedFile| self.content_at(&now.item.at) == Some(&now.content);
        let Some(changed) = now.iter().find(|now| !is_as_checked(now)) else {
            return Ok(());
        };
        let path = &changed.item.at;
        let failure = Failure::failed(format!("{path} was written while the changes that point at it landed"));
        Err(failure.remedy("your tools now run or obey it, so read it before you use them"))
    }

    fn content_at(&self, path: &RelPath) -> Option<&Content> {
        let found = self.files.binary_search_by(|file| file.item.at.cmp(path));
        Some(&self.files[found.ok()?].content)
    }
}

impl Contents for ObeyedFiles<'_> {
    fn texts(&self, _: Option<&Item>, new: Option<&Item>) -> std::result::Result<Texts, String> {
        if new.is_some_and(Item::is_dir) {
            return Err("it cannot be listed".into());
        }
        if new.is_some_and(|new| self.review.host.guard.hides_hosts(&new.at, new.stat.kind())) {
            return Err("hidden".into());
        }
        Texts::read(None, new, |item, limit| {
            // A caller may have written to the file since it was looked at.
            let source = Source {
                proof: Proof::Sha256(self.content_at(&item.at).ok_or(Errno::NOENT)?.sha256.clone()),
                ..Source::of(self.review.host.root.dir(), item)
            };
            Source::read(Some(&source), item, limit)
        })
    }
}
