//! A directory that commands write without a mount of ours in between, and that lasts from one run to the next.
//!
//! It lies in the state directory, with a `version`, and its content in `files`. What is in `files` is the work of
//! commands, so nothing here reads it or follows a link in it.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use crate::changes::store::state_dir;
use crate::changes::trees;
use crate::contain::door::Root;
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::{Escaped, Name};

const FILES: &str = "files";
const VERSION: &str = "1\n";

pub struct KeptDir {
    pub path: PathBuf,
}

/// A kept directory that cannot be removed while this lives.
pub struct DirInUse {
    pub files: PathBuf,
    _lock: File,
}

impl KeptDir {
    /// `kind` is the directory that has all of its kind.
    pub fn at(kind: &str, name: impl AsRef<Path>) -> Outcome<Self> {
        let path = state_dir()?.join(kind).join(name);
        Ok(Self { path })
    }

    pub fn all(kind: &str) -> Outcome<Vec<Self>> {
        let dir = state_dir()?.join(kind);
        let entries = match fs::read_dir(&dir) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(Vec::new()),
            entries => entries.or_failed(format_args!("cannot list {}", Escaped::path(&dir)))?,
        };
        Ok(entries.flatten().map(|entry| Self { path: entry.path() }).collect())
    }

    pub fn files(&self) -> PathBuf {
        self.path.join(FILES)
    }

    pub fn is_in_use(&self) -> bool {
        File::open(&self.path).is_ok_and(|dir| dir.try_lock().is_err())
    }

    /// Makes it if it is new. `files` gets `mode`, whatever the last command has made of that.
    pub fn open(&self, mode: u32) -> Outcome<DirInUse> {
        let (files, what) = (self.files(), format!("cannot use {}", Escaped::path(&self.path)));
        let make = |dir: &Path| DirBuilder::new().recursive(true).mode(0o700).create(dir);
        let lock = make(&self.path)
            .and_then(|()| File::open(&self.path))
            .or_failed(&what)?;
        lock.lock_shared().or_failed(&what)?;
        if !self.has_version()? {
            fs::write(self.path.join("version"), VERSION).or_failed(&what)?;
        }
        let prepared = make(&files).and_then(|()| fs::set_permissions(&files, Permissions::from_mode(mode)));
        prepared.or_failed(&what)?;
        Ok(DirInUse { files, _lock: lock })
    }

    /// `what` names it for the user.
    pub fn remove(&self, what: &str) -> Outcome {
        let failed = format!("cannot remove {}", Escaped::path(&self.path));
        let lock = File::open(&self.path).or_failed(&failed)?;
        if lock.try_lock().is_err() {
            return Err(Failure::new(Exit::Busy, format!("{what} is in use")).remedy("end its runs first"));
        }
        self.has_version()?;
        // The version goes last, so that a removal which fails halfway leaves something that can be used or removed.
        let top = Root::open(&self.path, false)?;
        let emptied = Name::new(FILES.as_bytes()).and_then(|files| trees::remove_tree(top.dir(), files));
        emptied.or_failed(&failed)?;
        fs::remove_dir_all(&self.path).or_failed(failed)
    }

    /// False for one that is just being made. A version that is not known here is an error.
    fn has_version(&self) -> Outcome<bool> {
        match fs::read(self.path.join("version")).unwrap_or_default() {
            version if version.is_empty() || version == VERSION.as_bytes() => Ok(!version.is_empty()),
            _ => {
                let failure = Failure::bad_input(format!("{} has an unknown format", Escaped::path(&self.path)));
                Err(failure.remedy("use the rootbound that made it, or move it away"))
            }
        }
    }
}
