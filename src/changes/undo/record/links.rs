//! Keeps a file that loses its name by a hard link, which takes no room and no time.
//!
//! Someone may still be able to write to such a file: it may be open, or have another name. Then a copy is safer. But deleting
//! must not be refused, nor take long, so only the first of those files in a run get one.

use foldhash::HashMap;
use rustix::io::Result;

use super::content::{AtRisk, copy, reading, replace_by_copy};
use super::log::ObjectKey;
use super::reserve::Asker;
use super::room::Room;
use super::run::RunWriter;
use super::store::named;
use crate::contain::door::{Object, Writer};
use crate::sys;
use crate::sys::backing::Stat;

/// How much a mount copies that a link could keep.
const SPARE_COPIES: u64 = 64 << 20;

/// A kept file that is the original, until [`RunWriter::make_private`] has looked at it.
pub struct LinkedFile {
    file: u64,
    original: Object,
    stat: Stat,
}

#[derive(Default)]
pub(super) struct Links {
    copied: u64,
    /// The kept files that someone may still write to, with their numbers.
    shared: HashMap<ObjectKey, u64>,
}

impl LinkedFile {
    pub(super) fn new(file: u64, original: Object, stat: &Stat) -> Self {
        let stat = *stat;
        Self { file, original, stat }
    }

    /// For an original that is open for reading: whether nobody else can reach it, so that it is private already.
    pub(super) fn is_only_descriptor(&self) -> bool {
        self.original.stat().is_ok_and(|now| now.nlink == 1) && sys::is_only_descriptor(&self.original) == Ok(true)
    }
}

impl RunWriter {
    /// Keeps the regular file `object`, whose name is `at_risk`. Returns the number of the kept file, and whether that is a
    /// link. `None` if it has to be copied after all, as to another filesystem.
    pub(super) fn keep_without_limit(&mut self, object: &Object, stat: &Stat, at_risk: AtRisk) -> Option<(u64, bool)> {
        let start = self.position();
        let bytes = stat.blocks.saturating_mul(512);
        let lives_on = at_risk == AtRisk::RecordedName || stat.nlink > 1;
        if lives_on && self.may_copy(bytes) {
            if let Ok(file) = self.new_file(bytes, Room::Optional)
                && copy(object, stat, &self.dir, named(file).as_name()).is_ok()
            {
                return Some((file, false));
            }
            self.go_back(start);
        }
        let file = self.new_file(bytes, Room::Linked).ok()?;
        let link = || Writer::in_dir(&self.dir).link(named(file).as_name(), object);
        if self.with_reserve(link).is_err() {
            self.go_back(start);
            return None;
        }
        Some((file, true))
    }

    /// Call this once the original has lost its name. If anyone can still write to it, a copy takes its place if it may.
    pub(super) fn make_private(&mut self, LinkedFile { file, original, stat }: LinkedFile) {
        let has_one_name = original.stat().is_ok_and(|now| now.nlink == 1);
        let is_unused = || sys::is_only_descriptor(&original.open(&stat)?);
        if has_one_name && reading(&original, &stat, is_unused) == Ok(true) {
            return;
        }
        let may_copy = has_one_name && self.may_copy(stat.blocks.saturating_mul(512));
        if !may_copy || replace_by_copy(&self.dir, file, &original, &stat).is_err() {
            self.links.shared.insert(ObjectKey::of(&stat), file);
        }
    }

    /// Call this before a part of `object` is overwritten. If a link is all that keeps it, it is copied now.
    pub(super) fn unshare(&mut self, object: &Object, stat: &Stat, room: Room) -> Result<()> {
        let key = ObjectKey::of(stat);
        if let Some(&file) = self.links.shared.get(&key) {
            let start = self.position();
            self.claim(stat.blocks.saturating_mul(512), room)?;
            replace_by_copy(&self.dir, file, object, stat).inspect_err(|_| self.go_back(start))?;
            self.links.shared.remove(&key);
        }
        Ok(())
    }

    fn may_copy(&mut self, bytes: u64) -> bool {
        let total = self.links.copied.saturating_add(bytes);
        // A command may remove a guarded file. Its other name need not be guarded, so a link might come to hold a caller's text.
        let may_copy = self.asker == Asker::Command || total <= SPARE_COPIES.min(self.limit / 8);
        if may_copy {
            self.links.copied = total;
        }
        may_copy
    }
}
