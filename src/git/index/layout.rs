//! Checks an index file before the library reads it. See gitformat-index(5).
//!
//! The format says several things twice. A name has a length and a final NUL byte, and two extensions repeat where the
//! entries and the extensions start. Git trusts one copy and the library the other, so a file in which they differ
//! could show harmless names here and others to git. Git never writes such a file.
//!
//! The library also expands compressed names without a bound, and recurses without one in some extensions. So the names
//! are added up here, and it gets no extension but `link`.

use gix_hash::ObjectId;

use super::{MAX_INDEX, Resolved};
use crate::git::objects::big_number;

const DAMAGED: &str = "it is damaged, or too large";
/// Git knows about ten.
const MAX_EXTENSIONS: usize = 64;
/// The times, numbers and mode with which an entry starts.
const STAT_SIZE: usize = 40;
/// The bits of an entry's flags that hold the length of its name. All are set if it is too long for any system call.
const NAME_LENGTH: usize = 0xfff;
/// The flag which says that two more bytes of flags follow.
const EXTENDED: usize = 0x4000;

/// A place where an entry starts, or where the last one ends.
struct Boundary {
    offset: usize,
    /// False if the name here borrows from the one before, as version 4 allows.
    can_start_block: bool,
}

pub struct Checked<'a> {
    /// The same index, with no extension but `link`.
    pub for_library: Vec<u8>,
    pub resolved: Vec<Resolved>,
    /// The data of the TREE extension.
    pub cached_trees: &'a [u8],
}

/// The error says what is wrong with `content`, if its ids have `hash_size` bytes.
pub fn check(content: &[u8], hash_size: usize) -> Result<Checked<'_>, &'static str> {
    let (body, checksum) = content.split_at(content.len().checked_sub(hash_size).ok_or(DAMAGED)?);
    let (boundaries, has_exact_names) = find_entries(body, hash_size).ok_or(DAMAGED)?;
    if !has_exact_names {
        return Err("a name in it is too long, or does not end at its NUL byte");
    }
    let (entries, mut rest) = body.split_at(boundaries[boundaries.len() - 1].offset);
    if !end_marker_agrees(body, hash_size, entries.len()) {
        return Err("its EOIE extension does not point at the end of its entries");
    }

    let mut link = &[][..];
    let mut cached_trees = &[][..];
    let mut resolved = Vec::new();
    let mut seen = Vec::new();
    while !rest.is_empty() {
        let start = rest;
        let (signature, data) = take_extension(&mut rest).ok_or("an extension in it is cut short")?;
        // Git would combine two `link` extensions, where the library keeps the last.
        if seen.contains(&signature) {
            return Err("it has an extension twice");
        }
        seen.push(signature);
        match signature {
            _ if seen.len() > MAX_EXTENSIONS => return Err(DAMAGED),
            b"link" => link = &start[..start.len() - rest.len()],
            b"IEOT" if !offset_table_agrees(data, &boundaries) => {
                return Err("its IEOT extension does not point at its entries");
            }
            b"REUC" => resolved = resolved_conflicts(data, hash_size).ok_or("its REUC extension is damaged")?,
            b"TREE" => cached_trees = data,
            // An extension that starts with a small letter changes what the entries mean.
            [b'a'..=b'z', ..] if signature != b"sdir" => return Err("it needs an extension that is not known"),
            _ => {}
        }
    }
    Ok(Checked {
        for_library: [entries, link, checksum].concat(),
        resolved,
        cached_trees,
    })
}

/// The entries less their times, sizes and owners, and then the `link` extension of a split index.
pub fn without_file_times(content: &[u8], hash_size: usize) -> Option<Vec<u8>> {
    const MODE: std::ops::Range<usize> = 24..28;
    let body = &content[..content.len().checked_sub(hash_size)?];
    let (boundaries, _) = find_entries(body, hash_size)?;
    let mut meaning = Vec::with_capacity(body.len());
    for pair in boundaries.windows(2) {
        let entry = &body[pair[0].offset..pair[1].offset];
        meaning.extend_from_slice(&entry[MODE]);
        meaning.extend_from_slice(&entry[STAT_SIZE..]);
    }
    let mut rest = &body[boundaries.last()?.offset..];
    while let Some((signature, data)) = take_extension(&mut rest) {
        meaning.extend_from_slice(if signature == b"link" { data } else { &[] });
    }
    Some(meaning)
}

/// Steps through the entries. Also says whether each name has the stated length, and its first NUL byte right after that.
fn find_entries(body: &[u8], hash_size: usize) -> Option<(Vec<Boundary>, bool)> {
    let mut rest = body.strip_prefix(b"DIRC")?;
    let is_compressed = take_number(&mut rest, 4)? == 4;
    let mut boundaries = Vec::new();
    let mut has_exact_names = true;
    let mut name_length = 0usize;
    let mut all_names = 0;
    for _ in 0..take_number(&mut rest, 4)? {
        let start = rest;
        rest.split_off(..STAT_SIZE + hash_size)?;
        let flags = take_number(&mut rest, 2)?;
        if flags & EXTENDED != 0 {
            take_number(&mut rest, 2)?;
        }
        // In version 4, a name is the one before it, less some bytes, and then a string.
        let kept = match is_compressed {
            true => name_length.checked_sub(big_number(&mut rest)?.try_into().ok()?)?,
            false => 0,
        };
        name_length = kept + take_string(&mut rest)?.len();
        has_exact_names &= name_length == flags & NAME_LENGTH && name_length < NAME_LENGTH;
        all_names += name_length as u64;
        if all_names > MAX_INDEX {
            return None;
        }
        if !is_compressed {
            rest = start.get((start.len() - rest.len()).next_multiple_of(8)..)?;
        }
        boundaries.push(Boundary {
            offset: body.len() - start.len(),
            can_start_block: kept == 0,
        });
    }
    boundaries.push(Boundary {
        offset: body.len() - rest.len(),
        can_start_block: true,
    });
    Some((boundaries, has_exact_names))
}

/// With several threads, git reads the extensions from where the EOIE extension says that they start. It looks for that
/// at a fixed distance from the end, even inside something else, and assumes the size of SHA-1 for any hash.
fn end_marker_agrees(body: &[u8], hash_size: usize, end_of_entries: usize) -> bool {
    [20, hash_size].into_iter().all(|hash_size| {
        let mut tail = &body[body.len().saturating_sub(12 + hash_size)..];
        match take_extension(&mut tail) {
            Some((b"EOIE", mut data)) => take_number(&mut data, 4) == Some(end_of_entries),
            _ => true,
        }
    })
}

/// With several threads, git reads the entries in the blocks that the IEOT extension lists, each by offset and count.
fn offset_table_agrees(mut table: &[u8], boundaries: &[Boundary]) -> bool {
    if take_number(&mut table, 4) != Some(1) {
        return false;
    }
    let mut next = 0;
    while let (Some(offset), Some(count)) = (take_number(&mut table, 4), take_number(&mut table, 4)) {
        match boundaries.get(next) {
            Some(boundary) if boundary.offset == offset && boundary.can_start_block => next += count,
            _ => return false,
        }
    }
    next == boundaries.len() - 1
}

/// Each record is a name, three modes in octal, and an object id for each mode that is not zero.
fn resolved_conflicts(mut data: &[u8], hash_size: usize) -> Option<Vec<Resolved>> {
    let mut records = Vec::new();
    while !data.is_empty() {
        let path = take_string(&mut data)?.to_vec();
        let mut modes = [0; 3];
        for mode in &mut modes {
            *mode = u32::from_str_radix(str::from_utf8(take_string(&mut data)?).ok()?, 8).ok()?;
        }
        let mut stages = [None; 3];
        for (stage, mode) in stages.iter_mut().zip(modes).filter(|(_, mode)| *mode != 0) {
            *stage = Some((mode, ObjectId::from_bytes_or_panic(data.split_off(..hash_size)?)));
        }
        records.push(Resolved { path, stages });
    }
    Some(records)
}

/// Takes the signature and the data of an extension off the front of `bytes`.
fn take_extension<'a>(bytes: &mut &'a [u8]) -> Option<(&'a [u8], &'a [u8])> {
    let signature = bytes.split_off(..4)?;
    let size = take_number(bytes, 4)?;
    Some((signature, bytes.split_off(..size)?))
}

/// Takes a big-endian number of `size` bytes.
fn take_number(bytes: &mut &[u8], size: usize) -> Option<usize> {
    let digits = bytes.split_off(..size)?;
    Some(digits.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

/// Takes a string and the NUL byte that ends it.
pub fn take_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = memchr::memchr(0, bytes)?;
    Some(&bytes.split_off(..=length)?[..length])
}
