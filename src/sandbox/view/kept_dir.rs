//! A directory that commands write without a mount of ours in between, and that lasts from one run to the next.
//!
//! It lies in the state directory, with a `version`, and its content in `files`. What is in `files` is the work of
//! commands, so nothing here reads it or follows a link in it.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::io::Errno;

use crate::changes::store::{Store, state_dir};
use crate::sys::failure::{Context, Exit, Failure, Outcome};
use crate::sys::path::Escaped;
use crate::sys::storage::{FileLock, Wait, make_private_dir};

const FILES: &str = "files";
const VERSION: &str = "1";

pub struct KeptDir {
    pub path: PathBuf,
}

/// A kept directory that cannot be removed while this lives.
pub struct DirInUse {
    pub files: PathBuf,
    _lock: FileLock,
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
        Store::open(&self.path).is_ok_and(|store| store.lock(Wait::Never).is_err())
    }

    /// Makes it if it is new. `files` gets `mode`, whatever the last command has made of that.
    pub fn open(&self, mode: u32) -> Outcome<DirInUse> {
        let what = format!("cannot use {}", Escaped::path(&self.path));
        let store = Store::open_or_make(&self.path, &what)?;
        let _lock = store.lock_shared().or_failed(&what)?;
        if !has_version(&store)? {
            store.write_version(VERSION).or_failed(&what)?;
        }
        let files = self.files();
        make_private_dir(&files).or_failed(&what)?;
        fs::set_permissions(&files, Permissions::from_mode(mode)).or_failed(&what)?;
        Ok(DirInUse { files, _lock })
    }

    /// `subject` names it for the user.
    pub fn remove(&self, subject: &str) -> Outcome {
        let what = format!("cannot remove {}", Escaped::path(&self.path));
        let store = Store::open(&self.path)?;
        let _lock = match store.lock(Wait::Never) {
            Err(Errno::BUSY) => {
                return Err(Failure::new(Exit::Busy, format!("{subject} is in use")).remedy("end its runs first"));
            }
            locked => locked.or_failed(&what)?,
        };
        has_version(&store)?;
        store.remove().or_failed(what)
    }
}

/// False for one that is just being made. A version that is not known here is an error.
fn has_version(store: &Store) -> Outcome<bool> {
    match store.version() {
        Some(version) if version != VERSION => {
            let failure = Failure::bad_input(format!("{} has an unknown format", Escaped::path(store.path())));
            Err(failure.remedy("use the rootbound that made it, or move it away"))
        }
        version => Ok(version.is_some()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::TempRoot;

    fn kept(root: &TempRoot) -> KeptDir {
        let path = root.beside("home");
        KeptDir { path }
    }

    #[test]
    fn each_run_finds_the_files_of_the_last_with_the_mode_put_back() {
        let root = TempRoot::new();
        let files = kept(&root).open(0o755).unwrap().files;
        fs::write(files.join("file"), "text").unwrap();
        fs::set_permissions(&files, Permissions::from_mode(0o000)).unwrap();
        kept(&root).open(0o755).unwrap();
        assert_eq!(files.metadata().unwrap().permissions().mode() & 0o777, 0o755);
        assert_eq!(fs::read(files.join("file")).unwrap(), b"text");
    }

    #[test]
    fn it_is_removed_only_after_its_last_run() {
        let root = TempRoot::new();
        let runs = [kept(&root).open(0o700).unwrap(), kept(&root).open(0o700).unwrap()];
        for run in runs {
            assert!(kept(&root).is_in_use());
            assert_eq!(kept(&root).remove("it").unwrap_err().exit, Exit::Busy);
            run._lock.release();
        }
        kept(&root).remove("it").unwrap();
        assert!(!root.beside("home").exists());
    }

    #[test]
    fn one_of_an_unknown_format_is_neither_used_nor_removed() {
        let root = TempRoot::new();
        kept(&root).open(0o700).unwrap()._lock.release();
        fs::write(root.beside("home/version"), "2\n").unwrap();
        assert!(kept(&root).remove("it").unwrap_err().message.contains("unknown format"));
        assert!(
            kept(&root)
                .open(0o700)
                .err()
                .unwrap()
                .message
                .contains("unknown format")
        );
    }
}
