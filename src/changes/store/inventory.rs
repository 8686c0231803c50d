//! All that is in the state directory, by the root that it belongs to, and the removal of what belongs to roots that are gone.

use std::collections::BTreeMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use foldhash::HashSet;
use rustix::io::Errno;

use super::by_path;
use super::identity::RootIdentity;
use super::location::{ScratchPlace, StoreKind, entries_of, state_dir};
use super::record::{self, RootRecord, RootRecords};
use crate::changes::hold::HeldFiles;
use crate::changes::trees::{remove_tree, walk_readable};
use crate::changes::trust::{KeptRecord, TrustRecords};
use crate::contain::door::{Dir, Root};
use crate::rules::guard::RememberedPath;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::{Escaped, Name};
use crate::sys::storage::{FileLock, STAGE, Wait};

const GUARD: &str = "guard";
const TRUST: &str = "trust";

/// Whose some stores are. The order is that of a listing.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Owner {
    Root {
        /// Where it was last seen.
        path: PathBuf,
        /// Whether it is no longer there. It may have been deleted or moved, or lie on a disk that is not mounted.
        is_gone: bool,
        /// The name of its record, since several directories may have been at one path.
        record: Option<String>,
    },
    /// A root of version 0.1.0, of which only the start of its stores' names is known.
    Unknown(String),
    Nobody,
}

/// One file or directory.
pub struct KeptThing {
    /// The directory that has all of its kind.
    pub kind: String,
    pub place: PathBuf,
    /// Whether it knows of commits or staged files that wait for a review.
    has_unreviewed: bool,
}

pub struct Inventory(pub BTreeMap<Owner, Vec<KeptThing>>);

impl Inventory {
    /// This changes nothing, so a store of version 0.1.0 stays as it is.
    pub fn take() -> Outcome<Self> {
        let state = state_dir()?;
        let records = record::all(&state);
        let mut by_owner = BTreeMap::<_, Vec<_>>::new();
        // Those that cannot be read are listed as nobody's.
        let repositories = TrustRecords::all().unwrap_or_default();
        for mut thing in things_in(&state) {
            let repository = repositories.iter().find(|it| it.files.contains(&thing.place));
            thing.has_unreviewed = repository.is_some_and(|it| it.has_unreviewed);
            let owner = match records.iter().find(|record| thing.name().starts_with(&record.name)) {
                Some(record) if thing.kind != "homes" => Owner::recorded(record),
                _ if let Some(repository) = repository => owner_of_repository(repository, &records),
                _ if thing.kind == GUARD => owner_of_memory(&thing.place, &records),
                _ => owner_by_path(&thing, &state),
            };
            by_owner.entry(owner).or_default().push(thing);
        }
        Ok(Self(by_owner))
    }

    /// Removes the stores of those `owners` that are still gone, and have none in use. Returns those owners.
    pub fn prune(owners: &[&Owner]) -> Outcome<Vec<Owner>> {
        // No root can find its stores meanwhile, so none comes to be used.
        let _records = RootRecords::lock(&state_dir()?)?;
        let mut pruned = Vec::new();
        for (owner, mut things) in Self::take()?.0 {
            if !owner.is_gone() || !owners.contains(&&owner) || things.iter().any(KeptThing::is_in_use) {
                continue;
            }
            // The record goes last, so that after a kill the rest is still known to be this root's.
            things.sort_by_key(|thing| thing.kind == record::DIR);
            for thing in things {
                let (dir, name) = thing.parent()?;
                remove_tree(&dir, name).or_failed(format_args!("cannot remove {}", Escaped::path(&thing.place)))?;
            }
            pruned.push(owner);
        }
        Ok(pruned)
    }
}

impl Owner {
    fn recorded(record: &RootRecord) -> Self {
        Self::Root {
            path: record.path.clone(),
            is_gone: record.in_place().is_none() && can_look_at(&record.path),
            record: Some(record.name.clone()),
        }
    }

    fn unrecorded(path: PathBuf, is_there: bool) -> Self {
        Self::Root {
            is_gone: !is_there && can_look_at(&path),
            record: None,
            path,
        }
    }

    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Root { is_gone: true, .. })
    }
}

/// A path that this user may not enter, or whose mount is dead, may still have its root.
fn can_look_at(path: &Path) -> bool {
    let error = path.symlink_metadata().err();
    error.is_none_or(|error| matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory))
}

fn things_in(state: &Path) -> Vec<KeptThing> {
    let mut things = Vec::new();
    for dir in entries_of(state) {
        let kind = Escaped::path(Path::new(dir.file_name().unwrap_or_default())).to_string();
        let mut places = Vec::from_iter(entries_of(&dir));
        // These have a directory for each user.
        if kind == GUARD || kind == TRUST {
            places = Vec::from_iter(places.iter().flat_map(|user| entries_of(user)));
        }
        places.retain(|place| !place.ends_with(STAGE));
        things.extend(places.into_iter().map(|place| KeptThing {
            kind: kind.clone(),
            place,
            has_unreviewed: false,
        }));
    }
    things.sort_by(|a, b| a.place.cmp(&b.place));
    things
}

fn owner_of_memory(file: &Path, records: &[RootRecord]) -> Owner {
    let Some(about) = RememberedPath::read(file) else {
        return Owner::Nobody;
    };
    let is_root = |identity: &RootIdentity| about.is_in_root(identity.inode, identity.birth);
    if let Some(record) = records.iter().find(|record| is_root(&record.identity)) {
        return Owner::recorded(record);
    }
    let is_there = |dir: &&Path| Root::open(dir, false).is_ok_and(|root| is_root(&RootIdentity::by_birth(&root)));
    match about.path.ancestors().find(is_there) {
        Some(root) => Owner::unrecorded(root.into(), true),
        None => Owner::unrecorded(about.likely_root().into(), false),
    }
}

/// A repository may be reached through several roots, and outlive each. It is listed with one that shares its fate.
fn owner_of_repository(repository: &KeptRecord, records: &[RootRecord]) -> Owner {
    let git_dir = &repository.git_dir;
    // It is not known to have moved with its root until a run has used it again.
    let has_taken_it_along = |record: &&RootRecord| {
        let earlier = record.earlier_path.as_ref();
        !repository.is_in_place && earlier.is_some_and(|earlier| git_dir.starts_with(&earlier.0))
    };
    let is_around = |record: &&RootRecord| {
        git_dir.starts_with(&record.path) && record.in_place().is_some() == repository.is_in_place
    };
    let nearest = || records.iter().filter(is_around).max_by_key(|record| &record.path);
    match records.iter().find(has_taken_it_along).or_else(nearest) {
        Some(record) => Owner::recorded(record),
        None => {
            let top = git_dir.parent().filter(|_| git_dir.ends_with(".git"));
            Owner::unrecorded(top.unwrap_or(git_dir).into(), repository.is_in_place)
        }
    }
}

/// For a store that has no record.
fn owner_by_path(thing: &KeptThing, state: &Path) -> Owner {
    let name = thing.name();
    let name = name.strip_suffix(".toml").unwrap_or(&name);
    let scratch = entries_of(&state.join(StoreKind::Scratch.dir())).filter_map(|place| ScratchPlace::read(&place));
    let held = HeldFiles::open(&state.join(StoreKind::Held.dir()).join(name)).map(|held| held.root());
    // A history does not name its root, but another store of that root may.
    for root in held.into_iter().chain(scratch.map(|place| place.root)) {
        let stores = by_path::stores_at(state, &root);
        if let Some(store) = stores.iter().find(|store| store.place == thing.place) {
            let is_there = Root::open(&root, false).is_ok_and(|there| !by_path::is_older_than(store, &there));
            return Owner::unrecorded(root, is_there);
        }
    }
    match StoreKind::ALL.iter().any(|kind| kind.dir() == thing.kind) {
        true => Owner::Unknown(name.into()),
        false => Owner::Nobody,
    }
}

impl KeptThing {
    fn name(&self) -> String {
        self.place.file_name().unwrap_or_default().to_string_lossy().into()
    }

    fn parent(&self) -> Outcome<(Dir, Name<'_>)> {
        let dir = Root::open(self.place.parent().unwrap_or(&self.place), false)?;
        let name = Name::new(self.place.file_name().unwrap_or_default().as_encoded_bytes());
        Ok((dir.dir().clone(), name.or_failed("cannot read a store's name")?))
    }

    /// How many held changes wait in it. `None` if it cannot be read, or is of another kind.
    pub fn waiting(&self) -> Option<usize> {
        let store = self.is_held().then(|| HeldFiles::open(&self.place))?;
        Some(store.ok()?.changed_paths().ok()?.len())
    }

    /// Whether removing it may lose work, or the knowledge that some has not been reviewed.
    pub fn may_await_review(&self) -> bool {
        self.has_unreviewed || (self.is_held() && self.waiting() != Some(0))
    }

    fn is_held(&self) -> bool {
        self.kind == StoreKind::Held.dir()
    }

    /// The room that it takes on the disk, as far as it can be read.
    pub fn bytes(&self) -> u64 {
        let Ok((dir, name)) = self.parent() else { return 0 };
        let mut blocks = dir.stat(name).map_or(0, |stat| stat.blocks);
        let mut linked = HashSet::default();
        if let Ok(top) = dir.pin_dir(name) {
            walk_readable(&top, |found| {
                if let Ok(stat) = found.dir.stat(found.name)
                    && (stat.nlink == 1 || linked.insert(stat.identity))
                {
                    blocks += stat.blocks;
                }
                true
            });
        }
        blocks * 512
    }

    /// Whoever uses a store has a lock on its directory, or on one that lies right in that.
    pub fn is_in_use(&self) -> bool {
        let Ok(top) = Root::open(&self.place, false) else {
            return false;
        };
        let is_locked = |dir: &Dir| {
            let lock = dir
                .object()
                .open_dir()
                .and_then(|dir| FileLock::exclusive(dir, Wait::Never));
            lock.err() == Some(Errno::BUSY)
        };
        let names = top.dir().names().unwrap_or_default().into_iter();
        let mut inside = names.filter_map(|(name, _)| top.dir().pin_dir(name.as_name()).ok());
        is_locked(top.dir()) || inside.any(|dir| is_locked(&dir))
    }
}
