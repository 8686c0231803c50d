//! The directory `roots`, with a file for each root that has stores: which directory that is, and where it was last seen.

use std::cmp::Reverse;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;
use serde::{Deserialize, Serialize};

use super::identity::RootIdentity;
use super::location::{entries_of, plain_name};
use super::{CHOOSE_STATE_HOME, Store, StoredPath};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, exact_path};
use crate::sys::sha256;
use crate::sys::storage::{FileLock, FormatError, Wait, parse_versioned};

pub const DIR: &str = "roots";
const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct RootRecord {
    version: u32,
    /// Of its file, without `.json`. It has the inode number, so that finding a root reads no other root's record.
    #[serde(skip)]
    pub name: String,
    #[serde(with = "exact_path")]
    pub path: PathBuf,
    /// Where it was before that.
    pub earlier_path: Option<StoredPath>,
    pub identity: RootIdentity,
}

/// No other process looks up or records a root while this lives.
pub struct RootRecords {
    store: Store,
    _lock: FileLock,
}

impl RootRecord {
    pub fn new(path: &Path, identity: RootIdentity) -> Self {
        let digest = sha256(format!("{} {identity:?}", Escaped::path(path)).as_bytes());
        Self {
            version: VERSION,
            name: format!("{}-{}-{}", plain_name(path), identity.inode, &digest[..16]),
            path: path.into(),
            earlier_path: None,
            identity,
        }
    }

    /// The directory as it is now, if it is where it was last seen.
    pub fn in_place(&self) -> Option<RootIdentity> {
        RootIdentity::at(&self.path).filter(|there| there.may_be(&self.identity))
    }
}

impl RootRecords {
    pub fn lock(state: &Path) -> Outcome<Self> {
        let dir = state.join(DIR);
        let what = format!("cannot use {}", Escaped::path(&dir));
        let store = Store::open_or_make(&dir, &what).map_err(|failure| failure.or_remedy(CHOOSE_STATE_HOME))?;
        // Root may be the first to look, in another user's state directory. That must not lock the user out.
        if rustix::process::geteuid().is_root()
            && let Ok(owner) = state.metadata()
        {
            let _ = store.give_to(owner.uid(), &[]);
        }
        let _lock = store.lock(Wait::Forever).or_failed(what)?;
        Ok(Self { store, _lock })
    }

    /// The record of the directory `now`, which is at `path`. If that has moved, the record follows it.
    pub fn find(&self, path: &Path, now: &RootIdentity) -> Outcome<Option<RootRecord>> {
        let inode = now.inode.to_string();
        let names = names_in(&self.store).filter(|name| name.split('-').nth(1) == Some(&inode));
        let mut records = names.map(|name| read(&self.store, name)).collect::<Outcome<Vec<_>>>()?;
        let is_here = |record: &RootRecord| record.path == path && record.identity.may_be(now);
        if let Some(index) = records.iter().position(is_here) {
            return Ok(Some(records.swap_remove(index)));
        }
        for mut record in records.into_iter().filter(|record| record.identity.is_surely(now)) {
            match record.in_place() {
                // A bind mount shows one directory at two paths.
                Some(there) if there.device == now.device => return Ok(Some(record)),
                // A snapshot, or the copy of a disk, has the numbers and times of the directory that it was made from.
                Some(_) => {}
                None => {
                    let earlier = std::mem::replace(&mut record.path, path.into());
                    record.earlier_path = Some(StoredPath(earlier));
                    self.save(&record)?;
                    return Ok(Some(record));
                }
            }
        }
        Ok(None)
    }

    pub fn save(&self, record: &RootRecord) -> Outcome {
        let file = format!("{}.json", record.name);
        let what = format!("cannot write {}", Escaped::path(&self.store.path().join(&file)));
        let text = serde_json::to_vec(record).or_failed(&what)?;
        let written = self.store.replace(&file, &text).or_failed(what);
        written.map_err(|failure| failure.remedy("make room there, or set XDG_STATE_HOME to another place"))
    }
}

/// Those that can be read, the newest directory first.
pub fn all(state: &Path) -> Vec<RootRecord> {
    let Ok(store) = Store::open(&state.join(DIR)) else {
        return Vec::new();
    };
    let mut records = Vec::from_iter(names_in(&store).filter_map(|name| read(&store, name).ok()));
    records.sort_by_key(|record| Reverse(record.identity.birth));
    records
}

fn names_in(store: &Store) -> impl Iterator<Item = String> + use<> {
    entries_of(store.path()).filter_map(|file| Some(file.file_name()?.to_str()?.strip_suffix(".json")?.to_owned()))
}

/// One that is damaged or too new is left as it is.
fn read(store: &Store, name: String) -> Outcome<RootRecord> {
    let file = format!("{name}.json");
    let shown = Escaped::path(&store.path().join(&file)).to_string();
    let what = format!("cannot use {shown}, which says whose stores are named {name}");
    let text = store.read(&file, u64::MAX).and_then(|text| text.ok_or(Errno::NOENT));
    match parse_versioned(&text.or_failed(&what)?, VERSION) {
        Ok(record) => Ok(RootRecord { name, ..record }),
        Err(FormatError::Unknown(version)) => {
            let failure = Failure::bad_input(format!("{what}: it has format {version}"));
            Err(failure.remedy("use the newer rootbound that wrote it"))
        }
        Err(FormatError::Damaged(error)) => {
            let failure = Failure::bad_input(format!("{what}: it is damaged ({error})"));
            Err(failure.remedy("restore it from a backup, or move it away"))
        }
    }
}
