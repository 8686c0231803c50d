//! Where the stores of a root are: its held changes, its history, its scratch directories and its hosts.
//!
//! They belong to the directory, and not to its path. `roots` has a record of each directory that has any, and the names
//! of its stores start with the name of that record. So no store is moved when its root is, and whoever uses one goes on.

use std::path::{Path, PathBuf};

use nix::unistd::{Uid, User};
use serde::{Deserialize, Serialize};

use super::identity::RootIdentity;
use super::record::{self, RootRecord, RootRecords};
use super::{RootFile, by_path};
use crate::contain::door::Root;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, RelPath, exact_path, real_location};
use crate::sys::sha256;

/// A new kind goes into `ALL` too, or it does not follow a root that is copied.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoreKind {
    Held,
    Undo,
    Hosts,
    Scratch,
    Exposed,
}

/// The places of one root's stores. Each may be missing.
pub struct RootStores {
    state: PathBuf,
    record: RootRecord,
}

/// One store that exists.
pub struct FoundPlace {
    pub kind: StoreKind,
    pub place: PathBuf,
    /// What its name has after that of its root's record.
    pub(super) ending: String,
}

/// What a scratch directory stands in for. Its store has this in the file [`Self::FILE`].
#[derive(Serialize, Deserialize)]
pub struct ScratchPlace {
    #[serde(with = "exact_path")]
    pub root: PathBuf,
    pub path: RelPath,
}

pub(super) const HOSTS_ENDING: &str = ".toml";

impl StoreKind {
    pub(super) const ALL: [Self; 5] = [Self::Held, Self::Undo, Self::Hosts, Self::Scratch, Self::Exposed];

    /// The name of the directory that has all of this kind.
    pub const fn dir(self) -> &'static str {
        match self {
            Self::Held => "held",
            Self::Undo => "undo",
            Self::Hosts => "hosts",
            Self::Scratch => "scratch",
            Self::Exposed => "exposed",
        }
    }
}

impl ScratchPlace {
    pub const FILE: &str = "place.json";

    pub fn read(store: &Path) -> Option<Self> {
        serde_json::from_slice(&std::fs::read(store.join(Self::FILE)).ok()?).ok()
    }
}

impl RootStores {
    /// `None` if nothing has ever been kept for the directory that is at the real path `root`.
    pub fn find(root: &Path) -> Outcome<Option<Self>> {
        // Without a home there is no store either.
        let Ok(state) = state_dir() else { return Ok(None) };
        let Ok(root) = Root::open(root, false) else {
            return Ok(None);
        };
        if !state.join(record::DIR).exists() && by_path::stores_at(&state, root.path()).is_empty() {
            return Ok(None);
        }
        Self::look_up(state, &root, false)
    }

    /// Records `root` if it is new.
    pub fn of(root: &Root) -> Outcome<Self> {
        let found = Self::look_up(state_dir()?, root.real(), true)?;
        Ok(found.expect("a record is made if there is none"))
    }

    pub(super) fn look_up(state: PathBuf, root: &Root, must_exist: bool) -> Outcome<Option<Self>> {
        let identity = RootIdentity::of(root);
        let records = RootRecords::lock(&state)?;
        if let Some(record) = records.find(root.path(), &identity)? {
            return Ok(Some(Self { state, record }));
        }
        let mut adopted = by_path::stores_at(&state, root.path());
        adopted.retain(|store| !by_path::is_older_than(store, root));
        if adopted.is_empty() && !must_exist {
            return Ok(None);
        }
        let record = RootRecord::new(root.path(), identity);
        let stores = Self { state, record };
        // The record comes last. After a kill, the next look gives it the same name, and adopts the rest.
        for store in &adopted {
            stores.take(store)?;
        }
        records.save(&stores.record)?;
        Ok(Some(stores))
    }

    /// The nearest of `dir` and the directories above it for which the store at `place` exists.
    pub fn root_around(dir: &Path, place: impl Fn(&Self) -> PathBuf) -> Option<PathBuf> {
        let has_store = |root: &&Path| match Self::find(root) {
            Ok(stores) => stores.is_some_and(|stores| place(&stores).exists()),
            // Whoever goes on to use it then gets the error, and not the store of a directory further up.
            Err(_) => true,
        };
        dir.ancestors().find(has_store).map(Path::to_owned)
    }

    pub fn held(&self) -> PathBuf {
        self.place(StoreKind::Held, "")
    }

    pub fn undo(&self) -> PathBuf {
        self.place(StoreKind::Undo, "")
    }

    /// The hosts that the latest run has reached.
    pub fn hosts(&self) -> RootFile {
        self.file(StoreKind::Hosts, HOSTS_ENDING)
    }

    /// The list of the secrets that a run has made committable.
    pub fn exposed(&self) -> RootFile {
        self.file(StoreKind::Exposed, ".json")
    }

    /// The one that stands in for `path` in the root.
    pub fn scratch(&self, path: &RelPath) -> PathBuf {
        self.place(StoreKind::Scratch, &scratch_ending(path))
    }

    fn place(&self, kind: StoreKind, ending: &str) -> PathBuf {
        self.file(kind, ending).path()
    }

    fn file(&self, kind: StoreKind, ending: &str) -> RootFile {
        RootFile {
            store: self.state.join(kind.dir()),
            name: format!("{}{ending}", self.record.name),
        }
    }

    /// Where the root was last seen.
    pub fn root(&self) -> &Path {
        &self.record.path
    }

    /// Whether it is still there.
    pub fn is_in_place(&self) -> bool {
        self.record.in_place().is_some()
    }

    /// Whether it has found its stores by itself, after a move from `path`.
    pub fn came_from(&self, path: &Path) -> bool {
        matches!(&self.record.earlier_path, Some(earlier) if earlier.0 == path)
    }

    /// Those of every root that has a readable record, the newest directory first.
    pub fn all() -> Outcome<Vec<Self>> {
        let state = state_dir()?;
        let with_state = |record| Self {
            state: state.clone(),
            record,
        };
        Ok(record::all(&state).into_iter().map(with_state).collect())
    }

    /// Whether the store at `place` is one of these.
    pub fn has(&self, place: &Path) -> bool {
        self.ending_of(place).is_some()
    }

    fn ending_of(&self, place: &Path) -> Option<String> {
        let ending = place.file_name()?.to_str()?.strip_prefix(&self.record.name)?;
        Some(ending.into())
    }

    /// Those that exist.
    pub fn found(&self) -> Vec<FoundPlace> {
        let mut found = Vec::new();
        for kind in StoreKind::ALL {
            for place in entries_of(&self.state.join(kind.dir())) {
                if let Some(ending) = self.ending_of(&place) {
                    found.push(FoundPlace { kind, place, ending });
                }
            }
        }
        found
    }

    /// Makes `store` this root's. False if the root has such a store already, which stays.
    pub fn take(&self, store: &FoundPlace) -> Outcome<bool> {
        let place = self.place(store.kind, &store.ending);
        if place.exists() {
            return Ok(false);
        }
        let what = format!("cannot move {}", Escaped::path(&store.place));
        std::fs::rename(&store.place, &place).or_failed(what)?;
        Ok(true)
    }
}

/// The stores of each directory that was last seen at `path`, is no longer there, and has any. The newest comes first.
pub fn former_stores(path: &Path) -> Outcome<Vec<Vec<FoundPlace>>> {
    // The directory that is there now gets to adopt its own first.
    RootStores::find(path)?;
    let recorded = RootStores::all()?.into_iter();
    let recorded = recorded.filter(|stores| stores.root() == path && !stores.is_in_place());
    let mut all = Vec::from_iter(recorded.map(|stores| stores.found()));
    all.push(by_path::stores_at(&state_dir()?, path));
    all.retain(|stores| !stores.is_empty());
    Ok(all)
}

/// The directory with all that rootbound keeps for this user. No mount shows it.
pub fn state_dir() -> Outcome<PathBuf> {
    let variable = |name| Some(PathBuf::from(std::env::var_os(name)?)).filter(|dir| dir.is_absolute());
    // A mount from fstab or by a service has no HOME.
    let home = || variable("HOME").or_else(|| Some(User::from_uid(Uid::effective()).ok()??.dir));
    let Some(state) = variable("XDG_STATE_HOME").or_else(|| Some(home()?.join(".local/state"))) else {
        let failure = Failure::bad_input("there is no home to keep held changes and kept homes in");
        return Err(failure.remedy("set XDG_STATE_HOME"));
    };
    real_location(&state.join("rootbound"))
}

/// The place of every store of held changes, whoever's it is.
pub fn all_held() -> Outcome<impl Iterator<Item = PathBuf>> {
    Ok(entries_of(&state_dir()?.join(StoreKind::Held.dir())))
}

pub(super) fn scratch_ending(path: &RelPath) -> String {
    format!("-{}", &sha256(path.bytes())[..24])
}

/// The start of a name, which is only for people.
pub(super) fn plain_name(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().as_encoded_bytes().iter();
    let plain = name.filter(|byte| byte.is_ascii_alphanumeric()).take(40);
    plain.map(|&byte| char::from(byte)).collect()
}

pub(super) fn entries_of(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}
