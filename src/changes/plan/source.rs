//! Where the content of a change lies, and how it is known to be the content that was checked.

use std::sync::Arc;

use rustix::io::{Errno, Result};

use crate::changes::{Item, trees};
use crate::contain::door::{Dir, Object};
use crate::rules::guard::{MAX_CONFIG, PlannedFile};
use crate::sys::backing::{Stat, Version};
use crate::sys::path::RelPath;
use crate::sys::{sha256, sha256_of_file};

/// The file at `path` beneath `dir`. Each method gives `ESTALE` if it no longer matches `proof`.
#[derive(Clone)]
pub struct Source {
    /// A plan may have a great many sources, so they share this.
    pub dir: Arc<Dir>,
    pub path: RelPath,
    pub proof: Proof,
}

#[derive(Clone)]
pub enum Proof {
    Version(Box<Version>),
    /// For a file that a caller may have open. A write through a mapping changes no metadata, so only a digest tells.
    Sha256(String),
    /// Nobody else can write to it.
    Private,
}

impl Source {
    /// `item`, which was read beneath `dir`.
    pub fn of(dir: &Dir, item: &Item) -> Self {
        Self {
            dir: Arc::new(dir.clone()),
            path: item.at.clone(),
            proof: Proof::Version(Box::new(Version::of(&item.stat))),
        }
    }

    pub fn pin(&self) -> Result<(Object, Stat)> {
        self.confirmed(trees::inspect(&self.dir, &self.path)?)
    }

    fn confirmed(&self, (object, stat): (Object, Stat)) -> Result<(Object, Stat)> {
        match &self.proof {
            Proof::Version(version) if !version.is(&stat) => Err(Errno::STALE),
            _ => Ok((object, stat)),
        }
    }

    pub fn open(&self) -> Result<Object> {
        let opened = trees::open_file(&self.dir, &self.path);
        // Another file than the one that was checked is the better reason.
        let opened = opened.map_err(|errno| self.pin().err().unwrap_or(errno))?;
        Ok(self.confirmed(opened)?.0)
    }

    /// The content of `item`, or its text if it is a link. `EFBIG` if that has more than `limit` bytes.
    pub fn read(source: Option<&Self>, item: &Item, limit: u64) -> Result<Vec<u8>> {
        if let Some(text) = item.link.as_deref().or(item.made.as_deref()) {
            return Ok(text.into());
        }
        Self::read_start(source, item.stat.size, limit)
    }

    fn read_start(source: Option<&Self>, size: u64, limit: u64) -> Result<Vec<u8>> {
        if size > limit {
            return Err(Errno::FBIG);
        }
        // A file that was being written when it was kept may have grown. Only as much as the item says would land.
        let source = source.ok_or(Errno::NOENT)?;
        let text = source.open()?.read_start(size as usize)?;
        match &source.proof {
            Proof::Sha256(expected) if *expected != sha256(&text) => Err(Errno::STALE),
            _ => Ok(text),
        }
    }

    /// Call this after copying the file, since somebody may have written to it meanwhile.
    pub(super) fn confirm_copy(&self, copy: &Object) -> Result<()> {
        match &self.proof {
            Proof::Version(_) => self.pin().map(drop),
            Proof::Sha256(expected) => {
                let stat = copy.stat()?;
                let digest = sha256_of_file(copy.open(&stat)?, stat.size)?;
                if digest == *expected { Ok(()) } else { Err(Errno::STALE) }
            }
            Proof::Private => Ok(()),
        }
    }
}

/// `new`, as a survey of the future root reads it.
pub fn planned_file(new: &Item, source: Option<Source>) -> PlannedFile {
    // A plan may have a great many files, so this holds on to no more than it needs.
    let size = new.stat.size;
    PlannedFile {
        file_type: new.stat.file_type,
        link: new.link.clone(),
        read: match new.made.clone() {
            Some(text) => Box::new(move || Ok(text.to_vec())),
            None => Box::new(move || Source::read_start(source.as_ref(), size, MAX_CONFIG)),
        },
    }
}
