//! What the host's tools would obey once some changes have landed.
//!
//! A link, a `.git` file or a config that lands can point at files that were ordinary ones until then, so that any caller
//! may have written them. `held accept` and `undo` therefore survey the root as it will be, before they write.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use foldhash::HashSet;
use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use super::reader::Reader;
use super::repository::linked_worktrees;
use super::{Purpose, RootSurvey, Subject};
use crate::rules::{GuardedPlace, PlaceRole, ruling_by_name};
use crate::sys::backing::Kind;
use crate::sys::path::{RelPath, ancestors};

/// What some paths of the root will have. `None` stands for a removal.
pub type PlannedChanges = BTreeMap<RelPath, Option<PlannedFile>>;

pub struct PlannedFile {
    pub file_type: FileType,
    pub link: Option<Vec<u8>>,
    /// Gives the content of a regular file. Few are ever read.
    pub read: Box<dyn Fn() -> Result<Vec<u8>> + Send + Sync>,
}

/// The places that some changes would add to a root.
pub struct NewPlaces {
    future: Arc<RootSurvey>,
    places: HashSet<GuardedPlace>,
    /// False if one of the changes could not be understood, so that there may be more.
    pub is_complete: bool,
    /// The config that could not be understood, if that is why.
    pub bad_config: Option<RelPath>,
}

impl RootSurvey {
    /// A survey of the same root, as it will be after `changes`.
    pub fn after(&self, mut changes: PlannedChanges) -> Arc<Self> {
        // The new files need their directories, which are taken to be like the root.
        let added = changes.iter().filter(|(_, file)| file.is_some());
        for parent in directories_above(added.map(|(path, _)| path)) {
            changes.entry(parent).or_insert(Some(PlannedFile {
                file_type: FileType::Directory,
                link: None,
                read: Box::new(|| Err(Errno::ISDIR)),
            }));
        }
        let future = Self::of(self.files.after(changes));
        // A change may point at a place that does not lie beneath it, and asking about that would not find it.
        for subject in future.subjects_of_changes() {
            future.confirm(&mut future.state.write(), subject);
        }
        Arc::new(future)
    }

    /// What this survey, which [`Self::after`] has made, finds only because of its changes.
    pub fn new_places(self: Arc<Self>) -> NewPlaces {
        let present = self.files.after(PlannedChanges::default());
        let mut before = HashSet::default();
        let mut places = HashSet::default();
        let mut is_complete = true;
        let mut bad_config = None;
        for subject in self.subjects_of_changes() {
            let [old, new] = [&present, &self.files].map(|files| subject.read(files));
            is_complete &= old.is_incomplete || !new.is_incomplete;
            if !old.is_incomplete {
                bad_config = bad_config.or(new.bad_config.and_then(|path| self.files.in_root(&path)));
            }
            before.extend(old.places);
            places.extend(new.places);
        }
        places.retain(|place| !before.contains(place));
        NewPlaces {
            future: self,
            places,
            is_complete,
            bad_config,
        }
    }

    /// All that a change may bear on: what lies above it, and the worktrees that share a config with that.
    fn subjects_of_changes(&self) -> HashSet<Subject> {
        let mut subjects = HashSet::default();
        let dirs = directories_above(self.files.planned.keys());
        for (path, file) in &self.files.planned {
            let Some((dir, name)) = path.split_last() else { continue };
            if name.bytes() == b".envrc" || file.as_ref().is_some_and(|file| file.link.is_some()) {
                subjects.insert(Subject::Links(self.files.absolute(&dir)));
            }
        }
        let mut worktrees = Vec::new();
        for dir in dirs.iter().map(|dir| self.files.absolute(dir)) {
            for git_dir in [dir.with(".git"), dir] {
                let tops = linked_worktrees(&mut Reader::new(&self.files), &git_dir);
                worktrees.extend(tops.iter().filter_map(|top| self.files.in_root(top)));
            }
        }
        for dir in dirs.iter().chain(&worktrees) {
            subjects.extend(self.subjects_in(dir, Purpose::Look));
        }
        subjects
    }
}

fn directories_above<'a>(paths: impl Iterator<Item = &'a RelPath>) -> BTreeSet<RelPath> {
    let mut dirs = BTreeSet::new();
    for path in paths {
        let new = Vec::from_iter(ancestors(path).take_while(|dir| !dirs.contains(dir)));
        dirs.extend(new);
    }
    dirs
}

impl NewPlaces {
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The files and links that lie at those places now, and that no change replaces. A directory is among them only if
    /// it cannot be read.
    pub fn files(&self) -> BTreeMap<RelPath, Kind> {
        let files = &self.future.files;
        let mut found = BTreeMap::new();
        for place in &self.places {
            let top = files.absolute(&place.path);
            let mut unread = Vec::from_iter(Reader::new(files).kind_at(&top).map(|kind| (RelPath::default(), kind)));
            while let Some((below, kind)) = unread.pop() {
                let path = place.path.concat(&below);
                if kind != Kind::Dir {
                    if !files.planned.contains_key(&path) && is_obeyed(place, &below, kind) {
                        found.insert(path, kind);
                    }
                } else if matches!(place.role, PlaceRole::Obeyed(_) | PlaceRole::Like(_)) {
                    let mut reader = Reader::new(files);
                    let names = reader.list(&top.concat(&below));
                    unread.extend(names.iter().map(|(name, kind)| (below.join(name.as_name()), *kind)));
                    if reader.is_incomplete {
                        found.insert(path, kind);
                    }
                }
            }
        }
        found
    }
}

/// Whether `place` gives a new meaning to the `kind` of thing at the path `below` it.
fn is_obeyed(place: &GuardedPlace, below: &RelPath, kind: Kind) -> bool {
    match &place.role {
        PlaceRole::Obeyed(_) | PlaceRole::NoRepository => true,
        PlaceRole::Like(other) => {
            let [own, borrowed] = [&place.path, other].map(|top| ruling_by_name(&top.concat(below), kind));
            borrowed.is_some() && borrowed != own
        }
        // Where a link on the way leads is a place of its own.
        PlaceRole::Way(_)
        | PlaceRole::WayIntoPackages
        | PlaceRole::HooksOfAnyRepository
        | PlaceRole::ProgramOfAnyRepository => false,
    }
}
