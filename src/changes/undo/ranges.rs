//! Takes back the stretches of writes to a large file, of which only ranges were kept.
//!
//! It starts from the content that the file has now, or had when it was last kept whole, and goes back one stretch at a
//! time. A stretch's digest says whether the bytes that it wrote are still there. What others have written elsewhere stays.

use std::rc::Rc;

use foldhash::HashMap;
use rangemap::RangeSet;
use rustix::io::{Errno, Result};

use crate::changes::plan::{Patch, Piece, Tail};
use crate::changes::undo::record::digest::{self, Readable};
use crate::changes::undo::record::{BLOCKS, Extent, History, LeftNote, RecordedRun, SeenObject};
use crate::contain::door::Object;
use crate::sys::failure::Outcome;
use crate::sys::path::RelPath;

/// One `Write` step.
pub struct WrittenRanges {
    pub run: u64,
    pub path: Option<RelPath>,
    note: u64,
    size_before: u64,
    left: Option<LeftNote>,
    /// `None` if its run was an `undo --no-redo`.
    kept: Option<Rc<KeptByRun>>,
    /// Whether the file's times show that somebody else has changed it after this stretch.
    is_edited: bool,
}

/// What the runs of a span have overwritten. Each run's list is read when it is first needed.
#[derive(Default)]
pub struct KeptRanges(HashMap<u64, Rc<KeptByRun>>);

struct KeptByRun {
    extents: HashMap<u64, Vec<Extent>>,
    blocks: Option<Rc<Object>>,
}

/// A file as it was before its stretches.
pub struct TakenBack {
    /// `None` if it has that content already.
    pub patch: Option<Patch>,
    /// Whether somebody else may have changed the same bytes.
    pub has_overlap: bool,
    /// Whether somebody else has appended after a stretch that changed the size. Those bytes stay, at another offset.
    pub moves_bytes: bool,
}

struct Reverting<'a> {
    base: &'a Object,
    patch: Patch,
    /// What others have appended behind the stretches, the latest first. It comes to lie behind all the rest.
    appended_by_others: Vec<Tail>,
    /// Set after a stretch that kept nothing. That was taking back the earlier ones, and may have got to any point.
    is_half_reverted: bool,
    /// Set if what a stretch has appended cannot be told from what another has, and so stays.
    leaves_an_append: bool,
    has_overlap: bool,
}

/// A patch with its base.
struct Patched<'a>(&'a Patch, &'a Object);

impl KeptRanges {
    /// The stretch that a `Write` step of `run` has begun.
    pub fn stretch(
        &mut self,
        store: &History,
        run: &RecordedRun,
        (path, before, note): (Option<RelPath>, &SeenObject, u64),
        is_edited: bool,
    ) -> Outcome<WrittenRanges> {
        let number = run.number;
        let is_final = run.header.undoes.as_ref().is_some_and(|request| request.is_final);
        if !is_final && !self.0.contains_key(&number) {
            let damaged = |_| {
                store.damaged(
                    format!("{number}/{BLOCKS}"),
                    "it should hold what the run has overwritten",
                )
            };
            self.0
                .insert(number, Rc::new(KeptByRun::read(store, number).map_err(damaged)?));
        }
        Ok(WrittenRanges {
            run: number,
            size_before: before.version.size,
            left: run.notes.get(note),
            kept: self.0.get(&number).cloned(),
            is_edited,
            path,
            note,
        })
    }
}

impl KeptByRun {
    fn read(store: &History, run: u64) -> Result<Self> {
        let extents = store.extents(run)?;
        let blocks = match store.open_file(run, BLOCKS) {
            Err(Errno::NOENT) => None,
            file => Some(Rc::new(file?)),
        };
        // A history that has lost some of its bytes must not put zeros in their place.
        let size = blocks
            .as_ref()
            .map_or(Ok(0), |file| file.stat().map(|stat| stat.size))?;
        let end_of = |it: &Extent| Some(it.kept_at?.saturating_add(it.range.end - it.range.start));
        if extents.values().flatten().filter_map(end_of).any(|end| end > size) {
            return Err(Errno::NODATA);
        }
        Ok(Self { extents, blocks })
    }
}

/// `stretches` has the latest first. `base` is open, and has the `size` bytes that came after them.
pub fn take_back(stretches: &[WrittenRanges], base: &Object, size: u64) -> Result<TakenBack> {
    let mut reverting = Reverting {
        base,
        patch: Patch::unchanged(size),
        appended_by_others: Vec::new(),
        is_half_reverted: false,
        leaves_an_append: false,
        has_overlap: false,
    };
    stretches.iter().try_for_each(|stretch| reverting.take_back(stretch))?;
    let moves_bytes = !reverting.appended_by_others.is_empty();
    while let Some(tail) = reverting.appended_by_others.pop() {
        reverting.patch.append(tail);
    }
    let changes = reverting.leaves_an_append || reverting.changes_anything()?;
    Ok(TakenBack {
        has_overlap: changes && reverting.has_overlap,
        moves_bytes,
        patch: changes.then_some(reverting.patch),
    })
}

/// Whether `patch` over `base` gives what the open `file` holds.
pub fn gives(patch: &Patch, base: &Object, file: &Object) -> Result<bool> {
    let all = || std::iter::once(0..patch.size());
    Ok(file.stat()?.size == patch.size()
        && digest::of_ranges(&Patched(patch, base), all())? == digest::of_ranges(file, all())?)
}

impl Reverting<'_> {
    fn take_back(&mut self, stretch: &WrittenRanges) -> Result<()> {
        let Some(kept) = &stretch.kept else {
            self.is_half_reverted = true;
            return Ok(());
        };
        let extents = kept.extents.get(&stretch.note).map_or(&[][..], Vec::as_slice);
        let size_now = self.patch.size();
        let mut size_after = stretch.left.map_or(size_now, |left| left.after.version.size);
        let digest = stretch
            .left
            .filter(|left| !left.is_under_way && !self.is_half_reverted)
            .and_then(|left| left.digest);
        let (is_intact, is_proven) = match digest {
            Some(digest) => {
                let written = written_by(extents, stretch.size_before, size_after);
                let is_all_there = written.last().is_none_or(|last| last.end <= size_now);
                let is_intact = is_all_there && digest::of_ranges(&self.content(), written)? == digest;
                (is_intact, is_intact)
            }
            // The run, or an `undo` of it, was killed in the middle of a write, so only the times tell.
            None => {
                size_after = size_after.min(size_now).max(stretch.size_before.min(size_now));
                (!stretch.is_edited, false)
            }
        };
        self.has_overlap |= !is_intact;

        if size_after != stretch.size_before {
            // The host's own bytes are never cut off. If it is not certain where they begin, nothing is.
            if size_now > size_after && is_proven {
                self.appended_by_others.push(self.patch.cut_off(size_after));
            }
            self.has_overlap |= self.patch.size() != size_after;
            if self.patch.size() <= size_after && (is_intact || digest.is_some()) {
                self.patch.cut_off(stretch.size_before);
            }
            self.leaves_an_append |= self.patch.size() > stretch.size_before;
        }
        for Extent { range, kept_at } in extents {
            let piece = match kept_at.zip(kept.blocks.clone()) {
                Some((offset, blocks)) => Piece::Kept(blocks, offset.wrapping_sub(range.start)),
                None => Piece::Zeros,
            };
            self.patch.put(range.start..range.end.min(stretch.size_before), piece);
        }
        Ok(())
    }

    fn content(&self) -> Patched<'_> {
        Patched(&self.patch, self.base)
    }

    /// False if the run has written what was there, or somebody has taken its writes back.
    fn changes_anything(&self) -> Result<bool> {
        if self.patch.size() != self.patch.base_size() {
            return Ok(true);
        }
        for (range, _) in self.patch.differences() {
            if digest::of_ranges(&self.content(), [range.clone()])? != digest::of_ranges(self.base, [range])? {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// The bytes that a stretch's digest covers.
fn written_by(extents: &[Extent], size_before: u64, size_after: u64) -> RangeSet<u64> {
    let overwritten = extents.iter().map(|extent| extent.range.clone());
    let ranges = overwritten.chain(std::iter::once(size_before..size_after));
    let within = ranges.map(|range| range.start..range.end.min(size_after));
    within.filter(|range| !range.is_empty()).collect()
}

impl Readable for Patched<'_> {
    fn fill(&self, buffer: &mut [u8], offset: u64) -> Result<()> {
        self.0.fill(self.1, buffer, offset)
    }

    fn next_data(&self, offset: u64) -> Result<Option<u64>> {
        self.0.next_data(self.1, offset)
    }
}
