//! The files of a run's directory in which many threads put small things, so that those need no file each.

use std::sync::OnceLock;

use parking_lot::Mutex;
use rustix::fs::OFlags;
use rustix::io::Result;

use super::extents::{BLOCKS, EXTENTS};
use super::kept::AFTER;
use super::left::LEFT;
use crate::changes::store::name;
use crate::contain::door::{Dir, Object, Writer};

pub struct Packs {
    pub left: Pack,
    pub after: Pack,
    pub blocks: Pack,
    pub extents: Pack,
}

/// A file that is made when it is first needed. Each thread gets a part of it, and fills that without a lock.
pub struct Pack {
    dir: Dir,
    name: &'static str,
    file: OnceLock<Object>,
    end: Mutex<u64>,
}

impl Packs {
    pub fn new(dir: &Dir) -> Self {
        let pack = |name| Pack {
            dir: dir.clone(),
            name,
            file: OnceLock::new(),
            end: Mutex::new(0),
        };
        Self {
            left: pack(LEFT),
            after: pack(AFTER),
            blocks: pack(BLOCKS),
            extents: pack(EXTENTS),
        }
    }
}

impl Pack {
    pub fn file(&self) -> Result<&Object> {
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let _only_one_makes_it = self.end.lock();
        match self.file.get() {
            Some(file) => Ok(file),
            None => {
                let file = Writer::in_dir(&self.dir).create(name(self.name), OFlags::WRONLY, 0o600)?;
                Ok(self.file.get_or_init(|| file))
            }
        }
    }

    /// The offset of `bytes` that nobody else gets. It is a multiple of `alignment`.
    pub fn allot(&self, bytes: u64, alignment: u64) -> u64 {
        let mut end = self.end.lock();
        let start = end.next_multiple_of(alignment);
        *end = start + bytes;
        start
    }
}
