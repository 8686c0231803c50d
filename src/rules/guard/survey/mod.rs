//! Finds the places in a root that the host has pointed its own tools at: a hooks path, an include, the target of a link
//! `.env`. `preset::places` says how they are guarded.
//!
//! The tree is not scanned. A directory is looked at when the rules are asked about something beneath it, and what was
//! found there is confirmed again and again, so that it follows the host's edits.
//!
//! [`RootSurvey`] keeps the results. `repository`, `links` and `packages` each find one kind of place, through a `Reader`
//! that notes what it has read. `after_changes` surveys a root as it will be. Nothing in the root is written.

mod after_changes;
mod links;
mod packages;
mod reader;
mod repository;
mod root_path;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use parking_lot::RwLock;

pub use after_changes::{NewPlaces, PlannedFile};
pub use repository::paths_tried_for;
pub use root_path::guarded_location;

use super::memory::GuardMemory;
use crate::contain::door::Root;
use crate::git::config::UserFiles;
use crate::rules::{GuardedPlace, GuardedPlaces, PlaceRole, Site, in_package_dir};
use crate::sys::backing::Kind;
use crate::sys::failure::Outcome;
use crate::sys::path::{RelPath, ancestors};
use reader::{Dependency, HostFiles, Reader};

/// How old the knowledge may be by which a change is judged. What a caller writes this soon after the host has named a
/// place, it could as well have written just before.
const FOR_CHANGES: Duration = Duration::from_millis(1);
/// The same for a lookup or a read.
const FOR_LOOKS: Duration = Duration::from_millis(250);
/// How many directories are remembered as just looked at, or as having no places.
const MAX_REMEMBERED: usize = 8192;

pub struct RootSurvey {
    pub(super) files: HostFiles,
    /// What follows from the root's own path.
    location: Vec<GuardedPlace>,
    state: RwLock<State>,
}

/// One thing that is read to find places. Each path is an absolute one.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Subject {
    /// The configs and hooks of the repository that has its top, or its git directory, there.
    Repository(RelPath),
    Submodules(RelPath),
    /// The links and the `.envrc` in that directory.
    Links(RelPath),
    /// The links into package directories that callers have made.
    PackageLinks,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Look,
    Change,
}

#[derive(Default)]
struct State {
    surveys: HashMap<Subject, Surveyed>,
    /// Where the links lead that this process has let into package directories.
    admitted: Vec<(RelPath, Vec<GuardedPlace>)>,
    /// When each directory of the root was last looked at, for each purpose.
    visited: [HashMap<Vec<u8>, Instant>; 2],
    /// The sum of all that.
    places: Arc<GuardedPlaces>,
}

/// What was found for one subject.
struct Surveyed {
    places: Vec<GuardedPlace>,
    /// While these are as they were, so are the places.
    dependencies: Vec<Dependency>,
    /// A survey of many files is confirmed less often, so that it takes a small share of the time.
    resting_until: Instant,
}

impl RootSurvey {
    /// Reads nothing until the rules are asked. What must outlast the process is remembered beneath `state_dir`.
    pub fn open(root: &Root, state_dir: Option<&Path>) -> Outcome<Arc<Self>> {
        Self::with_user_configs(root, state_dir, UserFiles::from_environment().configs)
    }

    /// The same for a user whose git reads the config files `user_configs`.
    pub fn with_user_configs(root: &Root, state_dir: Option<&Path>, user_configs: Vec<PathBuf>) -> Outcome<Arc<Self>> {
        let files = HostFiles::new(root.real(), GuardMemory::new(root, state_dir), user_configs)?;
        Ok(Arc::new(Self::of(files)))
    }

    /// A site at which the preset also guards what this survey finds.
    pub fn site(self: &Arc<Self>) -> Site {
        Site {
            survey: Some(Arc::clone(self)),
            ..Site::default()
        }
    }

    fn of(files: HostFiles) -> Self {
        let place = |ending| GuardedPlace {
            path: RelPath::default(),
            role: PlaceRole::Like(ending),
        };
        let location = Vec::from_iter(root_path::guarded_endings(&files.root_path).map(place));
        let state = State {
            places: Arc::new(location.iter().collect()),
            ..State::default()
        };
        Self {
            files,
            location,
            state: RwLock::new(state),
        }
    }

    pub fn memory(&self) -> &GuardMemory {
        &self.files.memory
    }

    /// A path by way of the absolute `mount_point` is taken for one in the root. The daemon must not call its own mount.
    pub fn set_mount_point(&self, mount_point: RelPath) {
        self.files.mount_point.get_or_init(|| mount_point);
    }

    /// Call this before the rules are asked about a change at `path`.
    pub fn before_change(&self, path: &RelPath) {
        self.look_above(path, Purpose::Change);
    }

    /// Waits until what any daemon has surveyed in this root is too old to judge a change by, so that each looks again.
    /// Hold a turn meanwhile that keeps other daemons from making names, or one could make a hook before it has looked.
    pub fn await_all_daemons(&self) {
        std::thread::sleep(2 * FOR_CHANGES);
        self.state.write().visited = Default::default();
    }

    /// Surveys each directory above `path` that has not just been surveyed, and returns all places that are known.
    fn look_above(&self, path: &RelPath, purpose: Purpose) -> Arc<GuardedPlaces> {
        let now = Instant::now();
        let bytes = path.bytes();
        let parent = &bytes[..memchr::memrchr(b'/', bytes).unwrap_or(0)];
        {
            let state = self.state.read();
            if state.is_fresh(parent, purpose, now) {
                return Arc::clone(&state.places);
            }
        }
        let mut dir = RelPath::default();
        for name in path.names() {
            if !self.state.read().is_fresh(dir.bytes(), purpose, now) {
                let subjects = self.subjects_in(&dir, purpose);
                let mut state = self.state.write();
                for subject in subjects {
                    self.confirm(&mut state, subject);
                }
                state.note_visit(&dir, purpose, now);
            }
            dir.push(name);
        }
        Arc::clone(&self.state.read().places)
    }

    /// What there is to read in the directory `dir` of the root.
    fn subjects_in(&self, dir: &RelPath, purpose: Purpose) -> Vec<Subject> {
        let absolute = self.files.absolute(dir);
        let has = |dir: &RelPath, name| self.files.stat(&dir.with(name)).is_ok();
        let of_work_tree =
            |top: &RelPath| [Subject::Repository, Subject::Submodules, Subject::Links].map(|it| it(top.clone()));
        if dir.is_root() {
            let mut subjects = Vec::from(of_work_tree(&absolute));
            subjects.push(Subject::PackageLinks);
            // The root may be a part of a work tree, even the directory of its hooks.
            for above in ancestors(&absolute).filter(|above| has(above, ".git")) {
                subjects.extend(of_work_tree(&above));
            }
            return subjects;
        }
        // The repository's own survey has all that matters in there.
        if dir.names().any(|name| name.bytes() == b".git") {
            return Vec::new();
        }
        // What was found here before may be gone now.
        let was_surveyed = |subject| self.state.read().surveys.contains_key(&subject);
        if has(&absolute, ".git") || was_surveyed(Subject::Submodules(absolute.clone())) {
            return of_work_tree(&absolute).into();
        }
        if dir.bytes().ends_with(b".git") {
            return vec![Subject::Repository(absolute)];
        }
        // Listing every directory would be a scan. These two names are the ones that are often found deep in a tree.
        let is_worth_listing = purpose == Purpose::Look
            && !in_package_dir(dir)
            && (has(&absolute, ".env") || has(&absolute, ".envrc") || was_surveyed(Subject::Links(absolute.clone())));
        Vec::from_iter(is_worth_listing.then_some(Subject::Links(absolute)))
    }

    /// Reads `subject` again, unless nothing has changed that it was read from.
    fn confirm(&self, state: &mut State, subject: Subject) {
        let now = Instant::now();
        if let Some(survey) = state.surveys.get_mut(&subject) {
            if now < survey.resting_until {
                return;
            }
            let holds = |dependency: &Dependency| dependency.holds(&self.files);
            if survey.dependencies.iter().all(holds) {
                survey.resting_until = now + subject.rest(survey.dependencies.len(), 0);
                return;
            }
        }
        let reader = subject.read(&self.files);
        let before = state.surveys.remove(&subject).map(|it| it.places).unwrap_or_default();
        let mut places = reader.places;
        // Otherwise a caller could lift a guard by making a directory unreadable for a moment.
        if reader.is_incomplete {
            let missed = Vec::from_iter(before.iter().filter(|place| !places.contains(place)).cloned());
            places.extend(missed);
        }
        let has_changed = places != before;
        let survey = Surveyed {
            resting_until: now + subject.rest(reader.dependencies.len(), reader.names_listed),
            dependencies: reader.dependencies,
            places,
        };
        if state.surveys.len() % MAX_REMEMBERED == MAX_REMEMBERED - 1 {
            state.surveys.retain(|_, survey| !survey.places.is_empty());
        }
        state.surveys.insert(subject, survey);
        if has_changed {
            self.sum_up(state);
        }
    }

    /// Makes the table that the rules ask, from all that has been found.
    fn sum_up(&self, state: &mut State) {
        let surveyed = state.surveys.values().flat_map(|survey| &survey.places);
        let admitted = state.admitted.iter().flat_map(|(_, places)| places);
        state.places = Arc::new(self.location.iter().chain(surveyed).chain(admitted).collect());
    }

    /// What git has checked out in a new clone is not the host's, so the link at `path` guards nothing.
    pub fn disregard_link(&self, path: &RelPath) {
        if let Ok((_, stat)) = self.files.root.dir().inspect(path) {
            self.files.disregarded_links.lock().insert(stat.identity);
        }
        let mut state = self.state.write();
        // It may have been followed in the instant since it was made.
        for (subject, survey) in &mut state.surveys {
            if matches!(subject, Subject::Links(dir) if self.files.absolute(path).starts_with(dir)) {
                survey.dependencies.push(Dependency::Unsettled);
                survey.resting_until = Instant::now();
            }
        }
        state.visited = Default::default();
    }

    /// All places that are known, once the directories above the `kind` of thing at `path` have been looked at.
    pub fn places_around(&self, path: &RelPath, kind: Kind) -> Arc<GuardedPlaces> {
        // A link with a guarded name has come into view, in a directory that may not have been listed.
        if kind == Kind::Link && links::rule_of(path).is_some() {
            let absolute = self.files.absolute(path);
            if self.files.stat(&absolute).is_ok_and(|stat| stat.kind() == Kind::Link) {
                self.confirm(&mut self.state.write(), Subject::Links(absolute.parent()));
            }
        }
        self.look_above(path, Purpose::Look)
    }
}

impl Subject {
    fn read<'a>(&self, files: &'a HostFiles) -> Reader<'a> {
        let mut reader = Reader::new(files);
        match self {
            Self::Repository(top) => repository::survey(&mut reader, top),
            Self::Submodules(top) => repository::survey_submodules(&mut reader, top),
            Self::Links(dir) => links::survey(&mut reader, dir),
            Self::PackageLinks => packages::survey(&mut reader),
        }
        reader
    }

    /// For how long a survey of that size is taken on trust.
    fn rest(&self, dependencies: usize, names_listed: usize) -> Duration {
        match self {
            // `await_all_daemons` would have to wait for this long too.
            Self::Repository(_) => Duration::ZERO,
            _ => Duration::from_micros(100 * dependencies as u64 + 20 * names_listed as u64),
        }
    }
}

impl State {
    fn is_fresh(&self, dir: &[u8], purpose: Purpose, now: Instant) -> bool {
        let limit = match purpose {
            Purpose::Look => FOR_LOOKS,
            Purpose::Change => FOR_CHANGES,
        };
        let visit = self.visited[purpose as usize].get(dir);
        visit.is_some_and(|&visit| now.saturating_duration_since(visit) < limit)
    }

    fn note_visit(&mut self, dir: &RelPath, purpose: Purpose, now: Instant) {
        // A directory is no fresher than the oldest of those above it.
        let above = &dir.bytes()[..memchr::memrchr(b'/', dir.bytes()).unwrap_or(0)];
        let visited = &mut self.visited[purpose as usize];
        let time = match visited.get(above) {
            Some(&time) if !dir.is_root() => time.min(now),
            _ => now,
        };
        if visited.len() >= MAX_REMEMBERED {
            visited.clear();
        }
        visited.insert(dir.bytes().into(), time);
    }
}
