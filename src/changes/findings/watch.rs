//! Tells which secrets a command has exposed to git, even if it is killed.
//!
//! A command leaves a note before it changes anything, keeps that locked, and removes it when it has looked. Whoever finds a
//! note that nobody has locked looks in its place.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use rustix::fs::Timespec;
use serde::{Deserialize, Serialize};

use super::exposed::remember;
use crate::changes::store::{RootStores, Store, StoreKind, state_dir};
use crate::contain::door::Root;
use crate::rules::guard::RootSurvey;
use crate::rules::scan::{Finding, RepositoryWatch, cannot_tell};
use crate::rules::{Preset, RuleSet, Rules};
use crate::sys::failure::{Context, Outcome};
use crate::sys::storage::{FileLock, Wait, parse_versioned};

const VERSION: u32 = 1;
const ENDING: &str = ".watch";

#[derive(Serialize, Deserialize)]
struct WatchNote {
    version: u32,
    /// Seconds and nanoseconds.
    started: (i64, i64),
    cross_mounts: bool,
    rules: Vec<RuleSet>,
}

/// The repositories in and above a root, as they were before a command.
pub struct Watch {
    before: RepositoryWatch,
    note: Option<(PathBuf, FileLock)>,
}

impl Watch {
    /// `root` is a real path, and `rules` say what is hidden in it.
    pub fn start(root: &Path, cross_mounts: bool, rules: &[RuleSet]) -> Self {
        let before = RepositoryWatch::start(root, cross_mounts);
        let started = before.started();
        let note = WatchNote {
            version: VERSION,
            started: (started.tv_sec, started.tv_nsec),
            cross_mounts,
            rules: rules.iter().filter(|set| hides_anything(set)).cloned().collect(),
        };
        // Without a place for the note, all but a kill still works.
        let note = (!note.rules.is_empty()).then(|| leave(root, &note).ok()).flatten();
        Self { before, note }
    }

    pub fn root(&self) -> &Path {
        self.before.root()
    }

    /// What the command has brought about, going by `rules`. The secrets among that are remembered.
    pub fn look(&self, rules: &[RuleSet]) -> Vec<Finding> {
        look(&self.before, rules)
    }

    /// Call this once [`Self::look`] has run, or if the command has changed nothing that git would mind.
    pub fn end(&self) {
        if let Some((file, _)) = &self.note {
            let _ = std::fs::remove_file(file);
        }
    }
}

/// Looks in the place of the commands that were killed in the root of `stores`, which is at `root`.
pub(super) fn finish_abandoned(root: &Path, stores: &RootStores) -> Vec<Finding> {
    let mut findings = Vec::new();
    for place in notes_of(stores) {
        let Ok(Ok(_lock)) = File::open(&place).map(|file| FileLock::exclusive(file.into(), Wait::Never)) else {
            continue;
        };
        let Ok(text) = std::fs::read(&place) else { continue };
        let Ok(note) = parse_versioned::<WatchNote>(&text, VERSION) else {
            continue;
        };
        let (tv_sec, tv_nsec) = note.started;
        let before = RepositoryWatch::since(root, note.cross_mounts, Timespec { tv_sec, tv_nsec });
        findings.extend(look(&before, &note.rules));
        let _ = std::fs::remove_file(place);
    }
    findings
}

fn notes_of(stores: &RootStores) -> Vec<PathBuf> {
    let all = stores.exposed().path().with_file_name("").read_dir();
    let places = all.into_iter().flatten().flatten().map(|entry| entry.path());
    let is_note =
        |place: &PathBuf| stores.has(place) && place.as_os_str().as_encoded_bytes().ends_with(ENDING.as_bytes());
    places.filter(is_note).collect()
}

/// The note gets its name only once it is whole and locked.
fn leave(root: &Path, note: &WatchNote) -> Outcome<(PathBuf, FileLock)> {
    let what = "cannot note the start of a command";
    let root = Root::open(root, false)?;
    // The guard knows where the user can have no records.
    RootSurvey::open(&root, Some(&state_dir()?))?
        .memory()
        .make()
        .or_failed(what)?;
    let store = Store::open_or_make(&state_dir()?.join(StoreKind::Exposed.dir()), what)?;
    let random = crate::sys::random_hex::<8>().or_failed(what)?;
    let place = RootStores::of(&root)?.exposed().path().with_extension(random + ENDING);
    let mut file = tempfile::NamedTempFile::new_in(store.path()).or_failed(what)?;
    file.write_all(&serde_json::to_vec(note).or_failed(what)?)
        .or_failed(what)?;
    let lock = FileLock::exclusive(file.reopen().or_failed(what)?.into(), Wait::Never).or_failed(what)?;
    file.persist(&place).or_failed(what)?;
    Ok((place, lock))
}

fn hides_anything(set: &RuleSet) -> bool {
    set.preset != Preset::None || !set.hide.is_empty()
}

fn look(before: &RepositoryWatch, rules: &[RuleSet]) -> Vec<Finding> {
    let root = before.root();
    // The target of a link `.env` is a secret too.
    let survey = Root::open(root, false).and_then(|root| RootSurvey::open(&root, state_dir().ok().as_deref()));
    let site = survey.map(|survey| survey.site()).unwrap_or_default();
    let mut findings = Vec::new();
    for (index, set) in rules.iter().enumerate() {
        if !hides_anything(set) || rules[..index].contains(set) {
            continue;
        }
        let new = match Rules::new(set.clone(), site.clone()) {
            Ok(rules) => before.new_findings(&rules),
            Err(cause) => return vec![cannot_tell(&cause)],
        };
        findings.extend(new.findings);
        let remembered = remember(root, &new.exposed, &new.repositories);
        findings.extend(remembered.err().map(|failure| cannot_tell(&failure.message)));
    }
    findings
}
