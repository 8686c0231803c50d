//! One side of a change: how it is read, and how another like it is made.

use std::sync::Arc;

use rustix::fs::FileType;
use rustix::io::{Errno, Result};

use crate::changes::trees;
use crate::contain::door::{Dir, Object, Writer, Xattrs, is_acl};
use crate::sys::backing::{Kind, Stat, sparse};
use crate::sys::path::{Name, RelPath};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SourceLayer {
    /// An overlay's upper layer, the store of held changes, or what `--undo` has kept.
    Upper,
    Root,
}

/// One thing in a layer, as it was when it was scanned.
#[derive(Clone)]
pub struct Item {
    pub layer: SourceLayer,
    /// Its path in that layer. Beneath a renamed directory, that is not the path at which the overlay shows it.
    pub at: RelPath,
    pub stat: Stat,
    pub link: Option<Vec<u8>>,
    pub xattrs: Xattrs,
    /// Set if it lies in no layer, because `apply` has made it up, as in a merge. This is its content.
    pub made: Option<Arc<[u8]>>,
}

/// Reads `name` in `dir`, which lies at `at` in `layer`. `None` if either is missing.
pub fn read_item(dir: Option<&Dir>, name: Name<'_>, layer: SourceLayer, at: &RelPath) -> Result<Option<Item>> {
    match dir.map(|dir| dir.pin(name)) {
        None | Some(Err(Errno::NOENT)) => Ok(None),
        Some(object) => Item::of(layer, at, &object?).map(Some),
    }
}

/// Whether any process has the file open or mapped for writing. An error if that cannot be told.
pub fn has_writers(object: &Object) -> Result<bool> {
    let stat = object.stat()?;
    if !stat.is_regular() {
        return Ok(false);
    }
    crate::sys::has_writers(&object.open(&stat)?)
}

impl Item {
    /// One that has nothing but its metadata.
    pub fn new(layer: SourceLayer, at: &RelPath, stat: Stat) -> Self {
        Self {
            layer,
            at: at.clone(),
            stat,
            link: None,
            xattrs: Xattrs::new(),
            made: None,
        }
    }

    pub fn of(layer: SourceLayer, at: &RelPath, object: &Object) -> Result<Self> {
        let mut item = Self::without_xattrs(layer, at, object, object.stat()?)?;
        if item.link.is_none() {
            item.xattrs = object.xattrs()?;
        }
        Ok(item)
    }

    /// For a held change. No review shows extended attributes, so none land.
    pub fn without_xattrs(layer: SourceLayer, at: &RelPath, object: &Object, stat: Stat) -> Result<Self> {
        let mut item = Self::new(layer, at, stat);
        if stat.kind() == Kind::Link {
            item.link = Some(object.read_link()?);
        }
        Ok(item)
    }

    /// A new file or directory at `path`, with the type, mode and owner of this one.
    pub fn with_content(&self, path: &RelPath, content: &[u8]) -> Self {
        let mut stat = self.stat;
        stat.size = content.len() as u64;
        stat.nlink = 1;
        stat.mtime = rustix::time::clock_gettime(rustix::time::ClockId::Realtime);
        Self {
            layer: SourceLayer::Upper,
            at: path.clone(),
            made: Some(content.into()),
            stat,
            ..self.clone()
        }
    }

    pub fn is_dir(&self) -> bool {
        self.stat.kind() == Kind::Dir
    }

    pub fn acls(&self) -> Xattrs {
        self.xattrs.iter().filter(|(name, _)| is_acl(name)).cloned().collect()
    }

    /// Owners count only for someone who `can_chown`.
    pub fn has_owner_and_acls_of(&self, other: &Self, can_chown: bool) -> bool {
        let is_same_owner = (self.stat.uid, self.stat.gid) == (other.stat.uid, other.stat.gid);
        (is_same_owner || !can_chown) && self.acls() == other.acls()
    }

    /// Whether all but the content and the times is the same.
    pub fn has_attributes_of(&self, other: &Self, can_chown: bool) -> bool {
        self.stat.file_type == other.stat.file_type
            && self.stat.mode == other.stat.mode
            && self.xattrs == other.xattrs
            && self.has_owner_and_acls_of(other, can_chown)
    }

    pub fn type_name(&self) -> &'static str {
        match self.stat.file_type {
            FileType::RegularFile => "file",
            FileType::Directory => "directory",
            FileType::Symlink => "symlink",
            FileType::Fifo => "fifo",
            FileType::Socket => "socket",
            _ => "device",
        }
    }

    pub fn has_content(&self) -> bool {
        self.stat.is_regular() || self.link.is_some()
    }

    /// Makes `name` in `dir` with this type and content. Only its owner can use it as yet, and a directory stays empty.
    /// `open` gives the regular file to copy.
    pub fn make_like(&self, dir: &Dir, name: Name<'_>, open: impl FnOnce() -> Result<Object>) -> Result<Object> {
        let fill = |copy: &Object| match &self.made {
            Some(content) => copy.write_all(content),
            None => sparse::copy(open()?, copy, self.stat.size),
        };
        let link = || self.link.clone().ok_or(Errno::INVAL);
        trees::make(dir, name, self.stat.file_type, link, fill)
    }

    pub fn give_attributes(&self, to: &Object, mode: u32, with_owner: bool) -> Result<()> {
        self.give_access(to, mode, with_owner)?;
        Writer::on(to).copy_times(&self.stat)
    }

    /// All attributes but the times. The owner comes first, since changing it can clear bits of the mode.
    pub fn give_access(&self, to: &Object, mode: u32, with_owner: bool) -> Result<()> {
        if with_owner {
            Writer::on(to).chown(Some(self.stat.uid), Some(self.stat.gid))?;
        }
        if self.link.is_none() {
            Writer::on(to).set_xattrs(&self.xattrs)?;
            Writer::on(to).chmod(mode)?;
        }
        Ok(())
    }
}
