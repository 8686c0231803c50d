//! The files of the root that held changes point at, such as the target of a hook that is a link.
//!
//! They are ordinary files until those changes land, so any caller may have written them. A review therefore shows them
//! too, and the changes land only while they are as they were shown.

use rustix::io::{Errno, Result};

use super::record::{Content, LogStep, StoredRelPath};
use super::review::item;
use super::{HeldChange, Holding, Obstacle};
use crate::changes::diff::{ChangeKind, Contents, DiffEntry, Item, SourceLayer, Texts};
use crate::rules::guard::{MAX_CONFIG, NewPlaces, PlannedFile};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, RelPath};
use crate::sys::sha256;

/// What the host's tools would come to run or obey through some held changes, besides the changes themselves.
pub struct ObeyedFiles<'a> {
    holding: &'a Holding,
    places: NewPlaces,
    /// Sorted by path.
    files: Vec<ObeyedFile>,
}

struct ObeyedFile {
    item: Item,
    /// What it held when it was looked at.
    content: Content,
}

impl Holding {
    pub fn obeyed_through(&self, changes: &[HeldChange]) -> Result<ObeyedFiles<'_>> {
        let planned = changes.iter().map(|it| (it.path.clone(), self.planned(it)));
        let places = self.guard.survey().after(planned.collect()).new_places();
        Ok(ObeyedFiles {
            holding: self,
            files: self.files_at(&places)?,
            places,
        })
    }

    fn planned(&self, change: &HeldChange) -> Option<PlannedFile> {
        let new = change.new.as_ref()?;
        let files = self.store.files.clone();
        let file = change.entry.as_ref().and_then(|entry| entry.file.clone());
        let content = change.content.clone().unwrap_or_default();
        let read = move || {
            let held = files.pin(file.as_ref().ok_or(Errno::NOENT)?.name())?;
            content.confirm(held.read_all(MAX_CONFIG)?)
        };
        Some(PlannedFile {
            stat: new.stat,
            link: new.link.clone(),
            read: Box::new(read),
        })
    }

    fn files_at(&self, places: &NewPlaces) -> Result<Vec<ObeyedFile>> {
        let mut files = Vec::new();
        for path in places.files().keys() {
            if let Some(found) = self.on_host(path)? {
                files.push(ObeyedFile {
                    item: item(SourceLayer::Root, path, &found)?,
                    content: Content::of(&found.0, &found.1),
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
        self.holding.write()?.commit(self.files.iter().map(shown).collect())
    }

    pub fn obstacles(&self) -> Result<Vec<(RelPath, Obstacle)>> {
        let shown = self.holding.store.table(|table| table.shown.clone())?;
        let shown = shown.unwrap_or_default();
        let mut obstacles = Vec::new();
        if !self.places.is_complete {
            let why = "a config or a directory cannot be read, so it is not known what the changes point at";
            obstacles.push((RelPath::default(), Obstacle::NeedsForce(why.into())));
        }
        for ObeyedFile { item, content } in &self.files {
            let with_reason = |why: &str| format!("your tools would come to run or obey it, and {why}");
            let obstacle = if shown.get(&item.at).and_then(Option::as_ref) != Some(content) {
                Obstacle::Refused(with_reason(
                    "rootbound held diff has not shown it as it is now; look at that",
                ))
            } else if item.is_being_written(&self.holding.root) {
                Obstacle::Refused(with_reason("it is open for writing; end that process"))
            } else if let Err(why) = self.texts(None, Some(item)) {
                Obstacle::NeedsForce(with_reason(&format!("no diff can show it: {why}")))
            } else {
                continue;
            };
            obstacles.push((item.at.clone(), obstacle));
        }
        Ok(obstacles)
    }

    /// Call this once the changes have landed. No lock keeps callers from an ordinary file, so one may have written to it
    /// since the check.
    pub(super) fn confirm_unchanged(&self) -> Outcome {
        self.holding.guard.survey().await_all_daemons();
        let now = self.holding.files_at(&self.places);
        let now = now.map_err(|errno| Failure::failed(format!("cannot read what the changes point at: {errno}")))?;
        let is_as_checked = |now: &&ObeyedFile| self.content_at(&now.item.at) == Some(&now.content);
        let Some(changed) = now.iter().find(|now| !is_as_checked(now)) else {
            return Ok(());
        };
        let path = Escaped(changed.item.at.bytes());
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
        if new.is_some_and(|new| self.holding.guard.hides_hosts(&new.at, new.stat.kind())) {
            return Err("hidden".into());
        }
        Texts::read(None, new, |item, limit| {
            let (object, _) = self.holding.on_host(&item.at)?.ok_or(Errno::STALE)?;
            let text = item.link.clone().map_or_else(|| object.read_all(limit), Ok)?;
            self.content_at(&item.at).ok_or(Errno::NOENT)?.confirm(text)
        })
    }

    fn has_owners(&self) -> bool {
        false
    }
}

impl Content {
    /// `text`, if it is this content. A caller may have written to the file since it was looked at.
    fn confirm(&self, text: Vec<u8>) -> Result<Vec<u8>> {
        if self.sha256 == sha256(&text) {
            Ok(text)
        } else {
            Err(Errno::STALE)
        }
    }
}
