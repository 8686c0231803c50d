//! A stretch of writes to a file whose earlier content is kept whole, or that the run has made.
//!
//! While a small file is open, each write also goes to an *image* of it in memory. So what the run has written is known even
//! if the host edits the file a moment later. The image is stored when the file is closed, for which no caller waits.

use std::ops::Range;
use std::sync::Arc;

use rustix::io::Result;

use super::digest::{self, Digest, Readable, blocks_around};
use super::kept::SMALL;
use super::pack::Pack;
use super::room::Room;
use super::run::RunWriter;
use super::write::{Outcome, SeenFile, clip};
use crate::contain::door::Edit;
use crate::sys::backing::write_at;
use crate::sys::path::RelPath;

/// With more files than this open and written at once, the further ones get no image.
const MAX_IMAGES: usize = 128;
/// An image is stored only while this much of the disk is free, or half of it.
const SPARE_DISK: u64 = 256 << 20;

#[derive(Default)]
pub struct WholeStretch {
    /// Of the content that the run has left, if that is known.
    pub digest: Option<Digest>,
    /// The part of the file `after` that is set aside for that content.
    place: Option<Range<u64>>,
    image: Option<Box<Image>>,
    /// Set for one of git's objects, which nobody merges.
    is_never_merged: bool,
}

struct Image {
    content: Vec<u8>,
    /// This many bytes at its start are stored already.
    stored: usize,
    _counted: ImageCount,
}

/// Each image has a clone of it.
pub type ImageCount = Arc<()>;

/// An image that has been given its place, and is still to be written there.
pub struct Unstored {
    image: Box<Image>,
    offset: u64,
}

impl WholeStretch {
    pub fn new(path: &RelPath) -> Self {
        Self {
            is_never_merged: memchr::memmem::find(path.bytes(), b".git/objects/").is_some(),
            ..Self::default()
        }
    }

    pub fn packed_at(&self) -> Option<u64> {
        self.place.as_ref().map(|place| place.start)
    }

    pub fn has_image(&self) -> bool {
        self.image.is_some()
    }

    /// Makes an image of a small `file` that has none. False if its content shows that somebody else has edited it.
    pub fn load(&mut self, file: &SeenFile<'_>, images: &ImageCount) -> bool {
        if self.has_image() || file.stat.size > SMALL || Arc::strong_count(images) > MAX_IMAGES {
            return true;
        }
        let mut content = vec![0; file.stat.size as usize];
        if !content.is_empty() && file.fill(&mut content, 0).is_err() {
            return true;
        }
        let found = digest::of_bytes(&content, 0);
        if self.digest.is_some_and(|left| left != found) {
            return false;
        }
        let is_stored = self.digest.replace(found).is_some() && self.place.is_some();
        self.image = Some(Box::new(Image {
            stored: if is_stored { content.len() } else { 0 },
            _counted: images.clone(),
            content,
        }));
        true
    }

    /// Whether `range` of `file` shows an edit by somebody else. Coarse timestamps can hide one.
    pub fn is_edited_in(&self, file: &SeenFile<'_>, range: Range<u64>) -> bool {
        let Some(image) = self.image.as_ref().filter(|_| !range.is_empty()) else {
            return false;
        };
        let mut found = vec![0; (range.end - range.start) as usize];
        file.fill(&mut found, range.start).is_ok() && found != image.part(range)
    }

    /// The same for all of the file.
    pub fn is_edited(&self, file: &SeenFile<'_>) -> bool {
        let read = || digest::of_ranges(file, whole(0..file.stat.size));
        self.digest.is_some_and(|left| read().is_ok_and(|found| found != left))
    }

    /// Returns the digest of what `edit` disturbs, for [`Self::follow`]. `None` if the digest is given up.
    pub fn prepare(&mut self, file: &SeenFile<'_>, edit: &Edit<'_>) -> Option<Digest> {
        if file.largest_size(edit) > SMALL {
            self.image = None;
            self.place = None;
        }
        match &self.image {
            Some(image) => Some(image.digest_around(&file.range_of(edit))),
            // Hashing all that goes into a large file is worth it only where times are whole seconds, and so prove little.
            None if self.digest.is_some() && file.stat.ctime.tv_nsec == 0 => file.digest_before(edit, whole).ok(),
            None => None,
        }
    }

    /// Brings the image and the digest up to date after the write.
    pub fn follow(&mut self, file: &SeenFile<'_>, edit: &Edit<'_>, outcome: &Outcome<'_>, disturbed: Option<Digest>) {
        self.digest = self.digest.zip(disturbed).and_then(|(sum, disturbed)| {
            let now = match &mut self.image {
                Some(image) => image.follow(file, file.range_of(edit), outcome),
                None => file.digest_after(edit, outcome, whole),
            };
            Some(sum - disturbed + now.ok()?)
        });
        if self.digest.is_none() {
            self.image = None;
            self.place = None;
        }
        // An empty file is known, whatever it was before.
        if outcome.size == 0 {
            self.digest = Some(Digest::default());
        }
    }

    /// Gives up the image, and finds a place for it if a merge could use it and there is room to spare.
    pub fn take_image(&mut self, run: &mut RunWriter, pack: &Pack) -> Option<Unstored> {
        let mut image = self.image.take()?;
        let size = image.content.len() as u64;
        let earlier = self.place.take();
        if self.is_never_merged || memchr::memchr(0, &image.content).is_some() {
            return None;
        }
        let place = match earlier {
            Some(place) if size <= place.end - place.start => place,
            _ => {
                // A log is opened again for each line. With twice the room, it is not stored anew each time.
                let room = if earlier.is_some() { 2 * size } else { size };
                if !has_spare_disk(run) || run.claim(room, Room::Optional).is_err() {
                    return None;
                }
                image.stored = 0;
                let start = pack.allot(room, 1);
                start..start + room
            }
        };
        let offset = self.place.insert(place).start;
        Some(Unstored { image, offset })
    }
}

impl Image {
    fn part(&self, range: Range<u64>) -> &[u8] {
        let range = clip(range, self.content.len() as u64);
        &self.content[range.start as usize..range.end as usize]
    }

    fn digest_around(&self, range: &Range<u64>) -> Digest {
        let blocks = blocks_around(range);
        digest::of_bytes(self.part(blocks.clone()), blocks.start)
    }

    /// Takes over what a write has done to `range`, and returns the new digest of the blocks around that.
    fn follow(&mut self, file: &SeenFile<'_>, range: Range<u64>, outcome: &Outcome<'_>) -> Result<Digest> {
        self.content.resize(outcome.size as usize, 0);
        let changed = clip(range.clone(), outcome.size);
        self.stored = self.stored.min(changed.start as usize);
        let changed_bytes = &mut self.content[changed.start as usize..changed.end as usize];
        match outcome.data {
            Some((_, data)) => changed_bytes[..data.len()].copy_from_slice(data),
            None if changed.is_empty() => {}
            None => file.fill(changed_bytes, changed.start)?,
        }
        Ok(self.digest_around(&range))
    }
}

impl Unstored {
    /// A failure costs only the merge, since a reader checks the content against its digest.
    pub fn store(self, pack: &Pack) {
        let Image { content, stored, .. } = *self.image;
        if let Ok(file) = pack.file() {
            let _ = write_at(file, &content[stored..], self.offset + stored as u64);
        }
    }
}

fn whole(range: Range<u64>) -> Vec<Range<u64>> {
    vec![range]
}

/// The root may be on the same disk, and a caller's write must not fail for the sake of a merge.
pub(super) fn has_spare_disk(run: &RunWriter) -> bool {
    let is_spare = |disk: rustix::fs::StatVfs| {
        disk.f_bavail >= disk.f_blocks / 2 || disk.f_bavail.saturating_mul(disk.f_frsize) >= SPARE_DISK
    };
    rustix::fs::fstatvfs(&**run.dir.object()).is_ok_and(is_spare)
}
