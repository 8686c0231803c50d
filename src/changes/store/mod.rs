//! What rootbound keeps outside a root: held changes, history, overlays, homes, scratch directories, hosts, exposed
//! secrets and volumes.
//!
//! Each lies in a [`Store`]: a private directory with a format number and a lock. Its files are replaced in one step, or
//! are a [`Log`] that only grows. What they mean is up to the feature that owns the store. [`RootStores`] says where the
//! stores of a root are. It goes by the [`RootIdentity`] of the directory, and not by its path.
//!
//! One small file for each root is a [`RootFile`], of a [`StoreKind`] of its own. `changes/exposed.rs` is an example.
//!
//! An [`Inventory`] lists all stores by their roots, for `rootbound stores`.
//!
//! Nothing here changes a root. A store that is damaged or too new is refused, and left as it is.

mod by_path;
mod identity;
mod inventory;
mod location;
mod log;
mod record;
mod root_file;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use rustix::io::{Errno, Result};
use rustix::thread::CapabilitySet;
use serde::{Deserialize, Serialize};

pub use identity::RootIdentity;
pub use inventory::{Inventory, KeptThing, Owner};
pub use location::{FoundPlace, RootStores, ScratchPlace, StoreKind, all_held, former_stores, state_dir};
pub use log::{Log, json_line, whole_records};
pub use root_file::RootFile;

use crate::changes::trees::remove_tree;
use crate::contain::door::{Dir, Object, Root, Writer};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, Name, exact_path, real_directory};
use crate::sys::privilege::effective_capabilities;
use crate::sys::storage::{self, FileLock, STAGE, Wait};

/// The file with the format's number, in a store that has no JSON document to hold it.
pub const VERSION_FILE: &str = "version";
/// The remedy when a store cannot be made.
pub const CHOOSE_STATE_HOME: &str = "set XDG_STATE_HOME to a directory that you can write";

/// A pinned directory that no other user can write to.
#[derive(Clone)]
pub struct Store {
    top: Root,
    /// What messages call it.
    role: &'static str,
}

/// A path in JSON: a string if it is UTF-8, and otherwise an array of bytes.
#[derive(PartialEq, Serialize, Deserialize)]
pub struct StoredPath(#[serde(with = "exact_path")] pub PathBuf);

impl Store {
    /// Opens a store in the state directory.
    pub fn open(path: &Path) -> Outcome<Self> {
        let store = Self::pin(path, "store")?;
        // A privileged daemon gives its store to the root's owner, and root may review what any user holds.
        if !rustix::process::geteuid().is_root() && !effective_capabilities().contains(CapabilitySet::CHOWN) {
            store.require_own()?;
        }
        store.require_closed()?;
        Ok(store)
    }

    /// The same, and makes it if it is new. `what` starts the message if that fails.
    pub fn open_or_make(path: &Path, what: &str) -> Outcome<Self> {
        storage::make_private_dir(path).or_failed(what)?;
        Self::open(path)
    }

    /// For a directory that the user has named as a `role`. The caller checks who can write to it. `path` may not end in a
    /// symlink.
    pub fn pin(path: &Path, role: &'static str) -> Outcome<Self> {
        let top = Root::open(&real_directory(path, role)?, false)?;
        Ok(Self { top, role })
    }

    /// Its owner decides what it holds, which this user might then apply or mount.
    pub fn require_own(&self) -> Outcome {
        let owner = self.top.stat().uid;
        if owner == rustix::process::geteuid().as_raw() {
            return Ok(());
        }
        let shown = Escaped::path(self.path());
        let failure = Failure::bad_input(format!("the {} {shown} belongs to user {owner}", self.role));
        Err(failure.remedy("use it as that user, or choose a directory of your own"))
    }

    /// So does whoever else can write to it.
    pub fn require_closed(&self) -> Outcome {
        if self.top.stat().mode & 0o022 == 0 {
            return Ok(());
        }
        let shown = Escaped::path(self.path());
        let failure = Failure::bad_input(format!("other users can write to the {} {shown}", self.role));
        Err(failure.remedy(format_args!("if you trust what it holds: chmod 700 {shown}")))
    }

    pub fn path(&self) -> &Path {
        self.top.path()
    }

    pub fn dir(&self) -> &Dir {
        self.top.dir()
    }

    /// Locks the whole store against other threads and processes.
    pub fn lock(&self, wait: Wait) -> Result<FileLock> {
        FileLock::exclusive(self.dir().object().open_dir()?, wait)
    }

    /// Keeps others from locking it, but not from doing the same.
    pub fn lock_shared(&self) -> Result<FileLock> {
        FileLock::shared(self.dir().object().open_dir()?, Wait::Forever)
    }

    /// The content of the regular file `part`, or `None` if it is missing. `EFBIG` if it has more than `limit` bytes.
    pub fn read(&self, part: &str, limit: u64) -> Result<Option<Vec<u8>>> {
        match self.dir().pin(Name::new(part.as_bytes())?) {
            Err(Errno::NOENT) => Ok(None),
            file => file?.read_all(limit).map(Some),
        }
    }

    /// Replaces the file `part` in one step. The caller holds the lock.
    pub fn replace(&self, part: &str, content: &[u8]) -> Result<()> {
        self.replace_by_way_of(name(STAGE), part, content).map(drop)
    }

    /// The same, for a store that has its own name for what is being written. Returns the file, open for writing.
    pub fn replace_by_way_of(&self, stage: Name<'_>, part: &str, content: &[u8]) -> Result<Object> {
        let dir = self.dir().object();
        let file = storage::replace(dir, stage, Name::new(part.as_bytes())?, content)?;
        Ok(Object::new(file, dir.filesystem(), true))
    }

    /// What [`VERSION_FILE`] says, escaped. `None` for a store that is just being made, or whose maker was killed.
    pub fn version(&self) -> Option<String> {
        match self.read(VERSION_FILE, 100) {
            Ok(text) => text
                .filter(|text| !text.is_empty())
                .map(|text| Escaped(text.trim_ascii()).to_string()),
            // It must not pass for a new store, which would get another version.
            Err(errno) => Some(errno.to_string()),
        }
    }

    /// This needs no lock: all who write it at once write the same, and an empty file counts as none.
    pub fn write_version(&self, version: &str) -> std::io::Result<()> {
        std::fs::write(self.path().join(VERSION_FILE), format!("{version}\n"))
    }

    /// Gives it and its `parts` to `uid`, for a daemon that will act as that user. The directories above it stay closed.
    pub fn give_to(&self, uid: u32, parts: &[&Object]) -> Result<()> {
        let give = |object: &Object| Writer::on(object).chown(Some(uid), None);
        give(self.dir().object())?;
        parts.iter().copied().try_for_each(give)
    }

    /// Removes it with all that it holds. The version goes last, so that a failure leaves what can be used or removed again.
    pub fn remove(self) -> std::io::Result<()> {
        let mut names = self.dir().names()?;
        names.sort_by_key(|(part, _)| part.as_name() == name(VERSION_FILE));
        for (part, _) in names {
            remove_tree(self.dir(), part.as_name())?;
        }
        std::fs::remove_dir(self.path())
    }
}

/// A name that is fixed in the source.
pub fn name(text: &str) -> Name<'_> {
    Name::new(text.as_bytes()).expect("a fixed name is one component")
}
