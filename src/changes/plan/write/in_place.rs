//! Writes a [`Patch`] over a large file, which is the one change that does not replace a file by a rename.
//!
//! Each write goes past the keeper, as a caller's does. So another `undo` can take it back, or go on after a kill.

use std::ops::Range;

use foldhash::HashSet;
use rustix::fs::{FallocateFlags, OFlags, fallocate, ftruncate};
use rustix::io::{Errno, Result};

use super::{Landing, Written, stopped_at};
use crate::changes::plan::{Patch, Piece, Step};
use crate::changes::{Item, trees};
use crate::contain::door::{Dir, Edit, Object, Writer};
use crate::contain::hard_links::HardLinks;
use crate::sys::backing::{Stat, read_at, sparse};
use crate::sys::path::{Name, RelPath};

/// How much is written at a time.
const CHUNK: u64 = 1 << 20;

impl Landing<'_> {
    /// Patches the files that the root still has. Call this once they have all their names back.
    pub(super) fn patch_survivors(&self) -> Written {
        let mut patched = Vec::new();
        for (then, origin) in self.plan.steps.iter().filter_map(Step::restored) {
            if let (Some(patch), Some(checked)) = (&origin.patch, &origin.survivor) {
                patched.push((then, checked, patch));
            }
        }
        let mut done = HashSet::default();
        let mut links = None;
        for &(then, checked, patch) in &patched {
            let mut patch_one = || {
                let (mut file, stat) = trees::inspect(self.root.dir(), &then.at)?;
                // It has got a patched copy instead, or has been patched under another of its names.
                if stat.identity != checked.stat.identity || !done.insert(stat.identity) {
                    return Ok(());
                }
                // Its ctime is no guide, since moving it back has changed that.
                if (stat.size, stat.mtime) != (checked.stat.size, checked.stat.mtime) {
                    return Err(Errno::STALE);
                }
                if stat.nlink > 1 && links.is_none() {
                    // A write shows under every name. One that the check has not passed must not see it, nor one outside.
                    let passed = HashSet::from_iter(patched.iter().map(|(then, ..)| then.at.clone()));
                    let is_unchecked = move |path: &RelPath, _: &Stat| !passed.contains(path);
                    links = Some(HardLinks::new(self.root.clone(), None, Box::new(is_unchecked))?);
                }
                file = self.own_file(file, &then.at, &mut links)?;
                let stat = file.stat()?;
                let writer = open_to_patch(&file, &stat)?;
                write_over(patch, &writer, &writer)
            };
            patch_one().map_err(stopped_at(&then.at))?;
        }
        Ok(())
    }
}

/// Makes `name` in `dir` a copy of `base` with `patch` written over it.
pub(super) fn make_patched(new: &Item, patch: &Patch, base: &Object, dir: &Dir, name: Name<'_>) -> Result<Object> {
    let fill = |copy: &Object| {
        sparse::copy(base, copy, patch.base_size())?;
        write_over(patch, base, copy)
    };
    trees::make(dir, name, new.stat.file_type, || Err(Errno::INVAL), fill)
}

fn open_to_patch(file: &Object, stat: &Stat) -> Result<Object> {
    // Promise 3: root's write would leave the bits on a file whose content it changes.
    let mode = stat.mode & 0o1777;
    if stat.is_setid() {
        Writer::on(file).chmod(mode)?;
    }
    match Writer::on(file).open(stat, OFlags::RDWR) {
        // The run may have made it read-only after writing it.
        Err(Errno::ACCESS) => {
            Writer::on(file).chmod(mode | 0o600)?;
            let opened = Writer::on(file).open(stat, OFlags::RDWR);
            Writer::on(file).chmod(mode).and(opened)
        }
        opened => opened,
    }
}

/// `file` has the content of `base`, and may be the same.
fn write_over(patch: &Patch, base: &Object, file: &Object) -> Result<()> {
    // The base's own bytes are moved first, in such an order that none is overwritten before it has been read.
    let shift_of = |piece: &Piece| match piece {
        Piece::Base(shift) => shift.cast_signed(),
        _ => 0,
    };
    let forwards = patch.differences().filter(|(_, piece)| shift_of(piece) > 0);
    let backwards = patch.differences().rev().filter(|(_, piece)| shift_of(piece) < 0);
    let others = patch.differences().filter(|(_, piece)| shift_of(piece) == 0);
    let mut size = patch.base_size();
    for (range, piece) in forwards.chain(backwards).chain(others) {
        let Some((source, shift)) = piece.source(base) else {
            make_hole(file, range.start..range.end.min(size))?;
            continue;
        };
        let mut chunks = Vec::from_iter(chunks(range));
        if shift_of(piece) < 0 {
            chunks.reverse();
        }
        for chunk in chunks {
            let mut data = vec![0; (chunk.end - chunk.start) as usize];
            read_at(source, &mut data, chunk.start.wrapping_add(shift))?;
            file.write_at(&data, chunk.start)?;
            size = size.max(chunk.end);
        }
    }
    if size == patch.size() {
        return Ok(());
    }
    let resize = || {
        // What somebody has appended meanwhile must not be cut off.
        if file.stat()?.size != size {
            return Err(Errno::STALE);
        }
        ftruncate(file, patch.size()).map(|()| 0)
    };
    file.editing(Edit::Resize(patch.size()), resize).map(drop)
}

fn make_hole(file: &Object, range: Range<u64>) -> Result<()> {
    if range.is_empty() {
        return Ok(());
    }
    let length = range.end - range.start;
    let mode = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
    let punch = || fallocate(file, mode, range.start, length).map(|()| 0);
    match file.editing(Edit::Range(range.start, length), punch) {
        Err(Errno::OPNOTSUPP) => {
            chunks(range).try_for_each(|chunk| file.write_at(&vec![0; (chunk.end - chunk.start) as usize], chunk.start))
        }
        punched => punched.map(drop),
    }
}

fn chunks(Range { start, end }: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    (start..end)
        .step_by(CHUNK as usize)
        .map(move |at| at..end.min(at + CHUNK))
}
