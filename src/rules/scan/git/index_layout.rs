//! Makes sure that git reads from an index file what the library has read.
//!
//! The format says several things twice. A name has a length and a final NUL byte, and two extensions repeat where the
//! entries and the extensions start. Git trusts one copy and the library the other, so a file in which they differ
//! could show harmless names here and others to git. Git never writes such a file. See gitformat-index(5).

use gix_index::{State, Version};

const HEADER_SIZE: usize = 12;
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

/// Checks `content` against the `state` that the library made of it. Returns the names in the resolve-undo extension,
/// which the library keeps to itself.
pub fn verify(content: &[u8], state: &State) -> Result<Vec<Vec<u8>>, &'static str> {
    let hash_size = state.object_hash().len_in_bytes();
    let body = &content[..content.len() - hash_size];
    let boundaries = find_entries(body, state).ok_or("a name in it is too long, or does not end at its NUL byte")?;
    let end_of_entries = boundaries[boundaries.len() - 1].offset;
    if !end_marker_agrees(body, hash_size, end_of_entries) {
        return Err("its EOIE extension does not point at the end of its entries");
    }

    let (mut seen, mut names) = (Vec::new(), Vec::new());
    let mut rest = &body[end_of_entries..];
    while !rest.is_empty() {
        let (signature, data) = take_extension(&mut rest).ok_or("an extension in it is cut short")?;
        // Git would combine two `link` extensions, where the library keeps the last.
        if seen.contains(&signature) {
            return Err("it has an extension twice");
        }
        seen.push(signature);
        match signature {
            b"IEOT" if !offset_table_agrees(data, &boundaries) => {
                return Err("its IEOT extension does not point at its entries");
            }
            b"REUC" => names = resolve_undo_names(data, hash_size).ok_or("its REUC extension is damaged")?,
            _ => {}
        }
    }
    Ok(names)
}

/// Steps through the entries. `None` unless each name has the stated length, and its first NUL byte right after that.
fn find_entries(body: &[u8], state: &State) -> Option<Vec<Boundary>> {
    let mut boundaries = Vec::new();
    let mut offset = HEADER_SIZE;
    for entry in state.entries() {
        let name: &[u8] = entry.path(state);
        let mut rest = body.get(offset + STAT_SIZE + state.object_hash().len_in_bytes()..)?;
        let flags = take_number(&mut rest, 2)?;
        if flags & EXTENDED != 0 {
            take_number(&mut rest, 2)?;
        }
        if flags & NAME_LENGTH != name.len() || name.len() == NAME_LENGTH {
            return None;
        }
        // In version 4, a number says how much of the previous name to drop. Two bytes hold any length allowed above.
        let is_compressed = state.version() == Version::V4;
        if is_compressed && take_number(&mut rest, 1)? >= 0x80 && take_number(&mut rest, 1)? >= 0x80 {
            return None;
        }
        let is_whole = take_string(&mut rest)? == name;
        if !is_whole && !is_compressed {
            return None;
        }
        boundaries.push(Boundary {
            offset,
            can_start_block: is_whole,
        });
        let size = body.len() - rest.len() - offset;
        offset += if is_compressed { size } else { size.next_multiple_of(8) };
    }
    boundaries.push(Boundary {
        offset,
        can_start_block: true,
    });
    (offset <= body.len()).then_some(boundaries)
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
fn resolve_undo_names(mut data: &[u8], hash_size: usize) -> Option<Vec<Vec<u8>>> {
    let mut names = Vec::new();
    while !data.is_empty() {
        names.push(take_string(&mut data)?.to_vec());
        let mut ids = 0;
        for _ in 0..3 {
            let mode = str::from_utf8(take_string(&mut data)?).ok()?;
            ids += usize::from(u32::from_str_radix(mode, 8).ok()? != 0);
        }
        data.split_off(..ids * hash_size)?;
    }
    Some(names)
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
fn take_string<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = memchr::memchr(0, bytes)?;
    Some(&bytes.split_off(..=length)?[..length])
}
