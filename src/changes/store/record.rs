//! The directory `roots`, with a file for each root that has stores: which directory that is, and where it was last seen.

use std::cmp::Reverse;
use std::fs::{DirBuilder, File};
use std::io::{self, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, fchown};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::identity::RootIdentity;
use super::location::{entries_of, plain_name};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, exact_path};
use crate::sys::sha256;

const DIR: &str = "roots";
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
    earlier_path: Option<EarlierPath>,
    identity: RootIdentity,
}

#[derive(Serialize, Deserialize)]
struct EarlierPath(#[serde(with = "exact_path")] PathBuf);

/// All that a later format must keep.
#[derive(Deserialize)]
struct RecordVersion {
    version: u32,
}

/// No other process looks up or records a root while this lives.
pub struct RootRecords {
    dir: PathBuf,
    _lock: File,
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

    pub fn is_in_place(&self) -> bool {
        self.in_place().is_some()
    }

    /// The directory as it is now, if it is where it was last seen.
    fn in_place(&self) -> Option<RootIdentity> {
        RootIdentity::at(&self.path).filter(|there| there.may_be(&self.identity))
    }

    pub fn came_from(&self, path: &Path) -> bool {
        self.earlier_path.as_ref().is_some_and(|earlier| earlier.0 == path)
    }
}

impl RootRecords {
    pub fn lock(state: &Path) -> Outcome<Self> {
        let dir = state.join(DIR);
        let lock = || {
            DirBuilder::new().recursive(true).mode(0o700).create(&dir)?;
            let lock = File::open(&dir)?;
            give_to_owner_of(&lock, state);
            lock.lock().map(|()| lock)
        };
        match lock().or_failed(format_args!("cannot use {}", Escaped::path(&dir))) {
            Ok(_lock) => Ok(Self { dir, _lock }),
            Err(failure) => Err(failure.remedy("set XDG_STATE_HOME to a directory that you can write")),
        }
    }

    /// The record of the directory `now`, which is at `path`. If that has moved, the record follows it.
    pub fn find(&self, path: &Path, now: &RootIdentity) -> Outcome<Option<RootRecord>> {
        let inode = now.inode.to_string();
        let names = names_in(&self.dir).filter(|name| name.split('-').nth(1) == Some(&inode));
        let mut records = names.map(|name| read(&self.dir, name)).collect::<Outcome<Vec<_>>>()?;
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
                    record.earlier_path = Some(EarlierPath(earlier));
                    self.save(&record)?;
                    return Ok(Some(record));
                }
            }
        }
        Ok(None)
    }

    pub fn save(&self, record: &RootRecord) -> Outcome {
        let file = file_of(&self.dir, &record.name);
        let write = || {
            let mut new = tempfile::NamedTempFile::new_in(&self.dir)?;
            new.write_all(&serde_json::to_vec(record)?)?;
            give_to_owner_of(new.as_file(), &self.dir);
            // A record that a power cut has emptied would keep its root from all of its stores.
            new.as_file().sync_data()?;
            new.persist(&file)?;
            Ok(())
        };
        let written: io::Result<()> = write();
        written
            .or_failed(format_args!("cannot write {}", Escaped::path(&file)))
            .map_err(|failure| failure.remedy("make room there, or set XDG_STATE_HOME to another place"))
    }
}

pub fn has_any(state: &Path) -> bool {
    state.join(DIR).exists()
}

/// Those that can be read, the newest directory first.
pub fn all(state: &Path) -> Vec<RootRecord> {
    let dir = state.join(DIR);
    let mut records = Vec::from_iter(names_in(&dir).filter_map(|name| read(&dir, name).ok()));
    records.sort_by_key(|record| Reverse(record.identity.birth));
    records
}

fn names_in(dir: &Path) -> impl Iterator<Item = String> + use<> {
    entries_of(dir).filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned()))
}

fn file_of(dir: &Path, name: &str) -> PathBuf {
    dir.join(format!("{name}.json"))
}

/// One that is damaged or too new is left as it is.
fn read(dir: &Path, name: String) -> Outcome<RootRecord> {
    let file = file_of(dir, &name);
    let what = format!(
        "cannot use {}, which says whose stores are named {name}",
        Escaped::path(&file)
    );
    let text = std::fs::read(&file).or_failed(&what)?;
    let damaged = |error| {
        let failure = Failure::bad_input(format!("{what}: it is damaged ({error})"));
        failure.remedy("restore it from a backup, or move it away")
    };
    let RecordVersion { version } = serde_json::from_slice(&text).map_err(damaged)?;
    if version != VERSION {
        let failure = Failure::bad_input(format!("{what}: it has format {version}"));
        return Err(failure.remedy("use the newer rootbound that wrote it"));
    }
    let record = serde_json::from_slice(&text).map_err(damaged)?;
    Ok(RootRecord { name, ..record })
}

/// A review by root must not lock the owner of the stores out.
fn give_to_owner_of(file: &File, dir: &Path) {
    if let (true, Ok(owner)) = (rustix::process::geteuid().is_root(), dir.metadata()) {
        let _ = fchown(file, Some(owner.uid()), None);
    }
}
