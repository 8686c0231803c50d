//! What is kept for a root in one small file. The files of one kind, for all roots, share a [`Store`].

use std::path::PathBuf;

use super::{Store, name};
use crate::contain::door::Writer;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::Escaped;
use crate::sys::storage::Wait;

pub struct RootFile {
    pub(super) store: PathBuf,
    pub(super) name: String,
}

impl RootFile {
    pub fn path(&self) -> PathBuf {
        self.store.join(&self.name)
    }

    pub fn read(&self) -> Outcome<Option<Vec<u8>>> {
        if self.path().try_exists().is_ok_and(|exists| !exists) {
            return Ok(None);
        }
        let content = Store::open(&self.store)?.read(&self.name, u64::MAX);
        content.or_failed(format_args!("cannot read {}", Escaped::path(&self.path())))
    }

    /// Gives it the `content`, or removes it if there is none. `content` runs under the lock, since two runs may end at
    /// once. `subject` names what is recorded, for errors.
    pub fn replace(&self, subject: &str, content: impl FnOnce() -> Outcome<Option<Vec<u8>>>) -> Outcome {
        let what = format!("cannot record {subject} in {}/", Escaped::path(&self.store));
        let store = Store::open_or_make(&self.store, &what)?;
        let _lock = store.lock(Wait::Forever).or_failed(&what)?;
        match content()? {
            Some(content) => store.replace(&self.name, &content).or_failed(what),
            None => Writer::in_dir(store.dir()).unlink(name(&self.name)).or_failed(what),
        }
    }
}
