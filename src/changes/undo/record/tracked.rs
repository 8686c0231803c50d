//! What the keeper remembers of each object that the run has made or changed since its last checkpoint.
//!
//! Each object has a lock of its own, so a write to one file holds up no writer of another. Whoever needs the lock of the
//! log too takes that one first.

use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::Mutex;

use rustix::io::Result;

use super::left::LeftNote;
use super::log::{ObjectKey, SeenObject};
use super::pack::Packs;
use super::range_stretch::RangeStretch;
use super::run::RunWriter;
use super::whole_stretch::{Unstored, WholeStretch};
use super::write::SeenFile;
use crate::contain::door::Edit;
use crate::sys::backing::{Stat, Version};

#[derive(Default)]
pub struct TrackedObjects(Mutex<HashMap<ObjectKey, Arc<Mutex<Tracked>>>>);

#[derive(Default)]
pub struct Tracked {
    /// How the run left it. Any difference from this is another's edit.
    pub left: Option<Version>,
    /// Whether its attributes need no more keeping.
    pub has_attributes: bool,
    pub stretch: Stretch,
    /// The number of the note that says how it was left, which each write brings up to date.
    pub note: Option<u64>,
    /// How often somebody else has edited it since the checkpoint.
    pub edits_by_others: u8,
    /// Set by a change to its name or its attributes. The next write then waits for the lock of the log, and so for the end
    /// of that change.
    pub is_paused: bool,
}

/// The run's writes to a file since somebody else last edited it.
#[derive(Default)]
pub enum Stretch {
    /// There have been none, so the next write has to keep what it destroys.
    #[default]
    None,
    /// The same, but the file was kept when it lost another of its names. So it may lose this one too.
    Unlinked,
    /// rootbound itself has made the file and fills it, without reporting each write. That lasts until it closes the file.
    Filling,
    /// All that the file held is kept, or the run has made it.
    Whole(WholeStretch),
    Ranges(Box<RangeStretch>),
}

impl TrackedObjects {
    pub fn get(&self, key: ObjectKey) -> Option<Arc<Mutex<Tracked>>> {
        self.0.lock().get(&key).cloned()
    }

    /// This and the next two are only for whoever has the lock of the log.
    pub fn get_or_add(&self, key: ObjectKey) -> Arc<Mutex<Tracked>> {
        self.0.lock().entry(key).or_default().clone()
    }

    pub fn remove(&self, key: ObjectKey) -> Option<Arc<Mutex<Tracked>>> {
        self.0.lock().remove(&key)
    }

    pub fn remove_all(&self) -> impl Iterator<Item = (ObjectKey, Arc<Mutex<Tracked>>)> + use<> {
        std::mem::take(&mut *self.0.lock()).into_iter()
    }
}

impl Tracked {
    /// Whether no change to it can lose any content.
    pub fn has_content(&self) -> bool {
        matches!(self.stretch, Stretch::Unlinked | Stretch::Filling | Stretch::Whole(_))
    }

    /// Whether `edit` overwrites nothing that is still to be kept.
    pub fn covers(&self, file: &SeenFile<'_>, edit: &Edit<'_>) -> bool {
        match &self.stretch {
            Stretch::Ranges(ranges) => ranges.covers(file, edit),
            _ => self.has_content(),
        }
    }

    /// Gives up the image of its content. Returns it if it is to be stored.
    pub fn take_image(&mut self, run: &mut RunWriter, packs: &Packs) -> Option<Unstored> {
        match &mut self.stretch {
            Stretch::Whole(whole) => whole.take_image(run, &packs.after),
            _ => None,
        }
    }

    /// Brings its note up to date. Before a write, `may_grow_to` is the largest size that this can give the file.
    pub fn write_note(&self, packs: &Packs, key: ObjectKey, may_grow_to: Option<u64>) -> Result<()> {
        let (Some(number), Some(mut version)) = (self.note, self.left) else {
            return Ok(());
        };
        version.size = may_grow_to.unwrap_or(version.size);
        let (digest, packed_at) = match &self.stretch {
            Stretch::Whole(whole) => (whole.digest, whole.packed_at()),
            Stretch::Ranges(ranges) => (ranges.digest, None),
            Stretch::None | Stretch::Unlinked | Stretch::Filling => (None, None),
        };
        let note = LeftNote {
            after: SeenObject { birth: key.1, version },
            is_under_way: may_grow_to.is_some(),
            is_of_ranges: matches!(self.stretch, Stretch::Ranges(_)),
            digest,
            packed_at,
        };
        note.write(packs.left.file()?, number)
    }

    /// Whether its metadata shows that somebody else has been at it.
    pub fn differs_from(&self, now: &Stat) -> bool {
        self.left.is_some_and(|left| !left.is(now))
    }
}
