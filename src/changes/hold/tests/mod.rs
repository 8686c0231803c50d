//! Holding behind the real door, on a real directory and without a kernel.

mod accept;
mod conflicts;
mod directories;
mod files;
mod git;
mod model;
mod seals;
mod secrets;

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rustix::io::Errno;

use super::{HeldChange, HeldFiles, HeldPlaces, HeldReview, Holding};
use crate::changes::Conflict;
use crate::git::GitPlaces;
use crate::rules::guard::{RootSurvey, RuleGuard};
use crate::rules::{Preset, RootConfig, RootKind, RuleSet};
use crate::sys::path::{RelPath, Selection};
use crate::testing::TestDoor;
use crate::testing::{TempRoot, rel};

const SETTINGS: &str = ".vscode/settings.json";
const HOOK: &str = ".git/hooks/pre-commit";
const NOTHING: [&str; 0] = [];

/// A holding mount of a root, but for the kernel. The store lies beside the root.
struct Mount {
    holding: Holding,
    door: TestDoor,
    /// What the user's commands would see, from another process.
    review: HeldReview,
    store: PathBuf,
}

impl Mount {
    fn of(root: &TempRoot) -> Self {
        Self::protecting(root, &[])
    }

    /// With the user's own patterns for `--protect`.
    fn protecting(root: &TempRoot, patterns: &[&str]) -> Self {
        let pinned = Arc::new(root.open());
        let config = RootConfig {
            scope: TestDoor::limits(&pinned).scope,
            allowed: Default::default(),
            kind: RootKind::of(&pinned).unwrap(),
            survey: RootSurvey::with_user_configs(&pinned, None, Vec::new()).unwrap(),
            rule_set: RuleSet {
                hide: Vec::new(),
                protect: patterns.iter().map(|pattern| pattern.to_string()).collect(),
                preset: Preset::Agent,
            },
            own_files: Vec::new(),
        };
        let scope = config.scope.clone();
        let guard = RuleGuard::new(
            pinned.clone(),
            config.rules(true).unwrap(),
            config.survey.clone(),
            scope.clone(),
            None,
        )
        .unwrap();
        let store = root.beside("held");
        let places = HeldPlaces {
            store: HeldFiles::open_or_make(&store, root.path()).unwrap(),
            git: GitPlaces::default(),
            trust: None,
        };
        let holding = Holding::new(pinned, places, Arc::new(guard), scope, None, false).unwrap();
        holding.join().unwrap();
        let door = TestDoor::new(holding.shown_root(), holding.door_guard());
        let review = HeldReview::new(root.open(), HeldFiles::open(&store).unwrap(), config).unwrap();
        Self {
            holding,
            door,
            review,
            store,
        }
    }

    /// When another test starts git, the child has a copy of every descriptor until its `exec`. For that moment, a file
    /// that this test has closed is still open for writing.
    fn await_copied_descriptors(&self) {
        let store = self.holding.store();
        let start = Instant::now();
        for (_, entry) in store.entries_beneath(&RelPath::default()).unwrap() {
            while store.is_being_written(&entry) {
                assert!(start.elapsed() < Duration::from_secs(10), "a held file was left open");
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }

    /// The text that a caller finds at `path`.
    fn read(&self, path: &str) -> Option<String> {
        self.await_copied_descriptors();
        let view = self.holding.shown_root();
        let path = rel(path);
        let mut dir = view.dir().clone();
        // Each directory is looked up by itself, as the kernel does, since its removal may be held.
        for name in path.names().take(path.depth() - 1) {
            dir.find(name).unwrap()?;
            dir = dir.pin_dir(name).unwrap();
        }
        match dir.pin(path.names().next_back().unwrap()) {
            Err(Errno::NOENT) => None,
            file => Some(String::from_utf8(file.unwrap().read_all(1 << 20).unwrap()).unwrap()),
        }
    }

    fn mode(&self, path: &str) -> u32 {
        self.holding.shown_root().dir().inspect(&rel(path)).unwrap().1.mode
    }

    fn list(&self, dir: &str) -> Vec<String> {
        let names = self
            .holding
            .shown_root()
            .dir()
            .descend(&rel(dir))
            .unwrap()
            .names()
            .unwrap();
        let mut names: Vec<_> = names.iter().map(|(name, _)| text(name.as_name().bytes())).collect();
        names.sort();
        names
    }

    fn changes(&self) -> Vec<HeldChange> {
        self.await_copied_descriptors();
        self.review.changes(&Selection::default()).unwrap()
    }

    /// What a review lists: each path after `+` if it is new, `-` if it is removed, and otherwise `~`.
    fn waiting(&self) -> Vec<String> {
        let line = |change: &HeldChange| match (&change.old, &change.new) {
            (None, _) => format!("+{}", text(change.path.bytes())),
            (_, None) => format!("-{}", text(change.path.bytes())),
            _ => format!("~{}", text(change.path.bytes())),
        };
        self.changes().iter().map(line).collect()
    }

    fn change_at(&self, path: &str) -> HeldChange {
        let mut changes = self.changes().into_iter();
        changes.find(|change| change.path == rel(path)).unwrap()
    }

    fn drop_held(&self, path: &str) {
        let selected = Selection::new(vec![rel(path)]);
        let changes = self.review.changes(&selected).unwrap();
        self.review.drop_changes(&selected, &changes).unwrap();
    }

    fn entry_count(&self) -> usize {
        self.holding.store().entries_beneath(&RelPath::default()).unwrap().len()
    }

    fn file_count(&self) -> usize {
        fs::read_dir(self.store.join("files")).unwrap().count()
    }

    /// The store's file for `path`.
    fn stand_in(&self, path: &str) -> PathBuf {
        let entry = self.holding.store().entry(&rel(path)).unwrap().unwrap();
        self.store.join("files").join(entry.file.unwrap().to_string())
    }
}

fn text(bytes: &[u8]) -> String {
    String::from_utf8(bytes.into()).unwrap()
}

fn root_with(files: &[(&str, &str)]) -> TempRoot {
    let root = TempRoot::new();
    for (path, content) in files {
        root.write(path, content);
    }
    root
}

fn mode_on_host(root: &TempRoot, path: &str) -> u32 {
    fs::metadata(root.path().join(path)).unwrap().permissions().mode() & 0o7777
}

fn set_mode_on_host(root: &TempRoot, path: &str, mode: u32) {
    fs::set_permissions(root.path().join(path), fs::Permissions::from_mode(mode)).unwrap();
}

fn names_on_host(root: &TempRoot, dir: &str) -> Vec<String> {
    let entries = fs::read_dir(root.path().join(dir)).unwrap();
    let mut names: Vec<_> = entries.map(|it| text(it.unwrap().file_name().as_bytes())).collect();
    names.sort();
    names
}

fn errno_of<T>(outcome: crate::refusals::Result<T>) -> Option<Errno> {
    outcome.err().map(|error| error.errno())
}
