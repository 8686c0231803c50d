//! Notices when a held file is no longer what its callers left, as after a power cut or a bad restore.
//!
//! The daemon does not see every write, but it sees each open. So a file gets a *seal* in the log, its size and digest, once
//! nobody can write to it, and loses that before anyone can again. A file that differs from its seal is *damaged*. No mount
//! shows it, and it never lands.

use rustix::fs::FileType;
use rustix::io::Result;

use super::HeldFiles;
use super::record::{Content, FileId, HeldEntry, LogStep, Seal};
use crate::changes::has_writers;
use crate::contain::door::Object;
use crate::sys::backing::Stat;
use crate::sys::path::RelPath;

/// Of a larger file, which no diff shows, only the size is recorded.
const MAX_DIGESTED: u64 = 16 << 20;

impl Seal {
    fn of(object: &Object, stat: &Stat) -> Self {
        let content = (stat.size <= MAX_DIGESTED).then(|| Content::of(object, stat));
        Self {
            is_link: stat.file_type == FileType::Symlink,
            size: stat.size,
            sha256: content.filter(Content::is_known).map(|content| content.sha256),
        }
    }

    /// A caller may have taken away the right to read the file, or have given it back.
    fn agrees_with(&self, other: &Self) -> bool {
        let digests = self.sha256.as_ref().zip(other.sha256.as_ref());
        self.is_link == other.is_link && self.size == other.size && digests.is_none_or(|(one, other)| one == other)
    }
}

impl HeldFiles {
    pub(super) fn is_being_written(&self, entry: &HeldEntry) -> bool {
        let file = entry.file.as_ref().and_then(|id| self.file(id).ok());
        file.is_some_and(|(object, _)| has_writers(&object) == Ok(true))
    }

    pub(super) fn is_damaged(&self, entry: &HeldEntry) -> bool {
        let Some(id) = entry.file.as_ref().filter(|id| self.differs_from_seal(id)) else {
            return false;
        };
        // A caller may have unsealed it and written to it since the seal was read. So look again under the store's lock,
        // without which no seal comes or goes.
        let _writing = self.write();
        // One mount may also have sealed it just as a caller of another was opening it for writing.
        self.differs_from_seal(id) && !self.is_being_written(entry)
    }

    fn differs_from_seal(&self, id: &FileId) -> bool {
        let (Some(seal), Ok((object, stat))) = (self.seal_of(id), self.file(id)) else {
            return false;
        };
        // A file with a second name can be written under that, without losing its seal. So the seal says nothing.
        if stat.nlink > 1 || self.found_intact.lock().get(id) == Some(&stat.stamp()) {
            return false;
        }
        let is_intact = seal.agrees_with(&Seal::of(&object, &stat));
        if is_intact && stat.is_settled() {
            self.found_intact.lock().put(id.clone(), stat.stamp());
        }
        !is_intact
    }

    pub(super) fn seal_of(&self, id: &FileId) -> Option<Seal> {
        self.table(|table| table.seals.get(id).cloned()).ok()?
    }

    /// Seals the file, unless it has another name. False if it is open for writing. No request may be about to open it.
    pub(super) fn seal(&self, id: &FileId) -> Result<bool> {
        let writing = self.write()?;
        let (object, stat) = self.file(id)?;
        if has_writers(&object)? {
            return Ok(false);
        }
        if stat.nlink == 1 {
            writing.commit(vec![LogStep::Seal(id.clone(), Seal::of(&object, &stat))])?;
        }
        Ok(true)
    }

    /// Call this before a caller can change the file's content, or give it another name.
    pub(super) fn unseal(&self, id: &FileId) -> Result<()> {
        if self.seal_of(id).is_none() {
            return Ok(());
        }
        self.write()?.commit(vec![LogStep::Unseal(id.clone())])
    }

    /// Seals what has no seal yet. No mount may be using the store.
    pub(super) fn seal_the_rest(&self) -> Result<()> {
        let mut steps = Vec::new();
        for (_, entry) in self.entries_beneath(&RelPath::default())? {
            let Some(id) = entry.file.filter(|id| self.seal_of(id).is_none()) else {
                continue;
            };
            let (object, stat) = self.file(&id)?;
            if stat.nlink == 1 {
                steps.push(LogStep::Seal(id, Seal::of(&object, &stat)));
            }
        }
        self.write()?.commit(steps)
    }
}
