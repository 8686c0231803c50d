//! Makes an index that a caller may have written safe for the library to read inside the daemon.
//!
//! The library recurses without a bound in some extensions, and expands compressed names without one. So this steps over
//! the entries, adds up their names, and leaves out those extensions. See gitformat-index(5).

/// For the file, and for the sum of its names.
pub const MAX_INDEX: u64 = 256 << 20;

/// The times, numbers and mode with which an entry starts.
const STAT_SIZE: usize = 40;
/// The bits of an entry's flags that hold the length of its name. All are set if it is too long for any system call.
const NAME_LENGTH: usize = 0xfff;
/// The flag which says that two more bytes of flags follow.
const EXTENDED: usize = 0x4000;

/// The same index with no extension but `link`. `None` if its parts do not add up, or its names are too long.
pub fn without_risks(content: &[u8], hash_size: usize) -> Option<Vec<u8>> {
    let (body, checksum) = content.split_at(content.len().checked_sub(hash_size)?);
    let mut rest = body.get(4..)?;
    let (version, count) = (take_number(&mut rest, 4)?, take_number(&mut rest, 4)?);
    let (mut name_length, mut all_names) = (0usize, 0);
    for _ in 0..count {
        let start = rest.len();
        rest.split_off(..STAT_SIZE + hash_size)?;
        let flags = take_number(&mut rest, 2)?;
        if flags & EXTENDED != 0 {
            take_number(&mut rest, 2)?;
        }
        if version == 4 {
            // A name is the one before it, less some bytes, and then a string.
            let kept = name_length.checked_sub(take_short_varint(&mut rest)?)?;
            let added = memchr::memchr(0, rest)?;
            rest.split_off(..=added)?;
            name_length = kept + added;
        } else {
            name_length = Some(flags & NAME_LENGTH).filter(|&length| length < NAME_LENGTH)?;
            let taken = start - rest.len();
            rest.split_off(..(taken + name_length + 1).next_multiple_of(8) - taken)?;
        }
        all_names += name_length as u64;
        if all_names > MAX_INDEX {
            return None;
        }
    }

    let (entries, mut link) = (&body[..body.len() - rest.len()], &[][..]);
    while !rest.is_empty() {
        let size = take_number(&mut rest.get(4..)?, 4)?;
        let extension = rest.split_off(..size.checked_add(8)?)?;
        if extension.starts_with(b"link") {
            link = extension;
        }
    }
    Some([entries, link, checksum].concat())
}

/// Takes a big-endian number of `size` bytes off the front of `bytes`.
fn take_number(bytes: &mut &[u8], size: usize) -> Option<usize> {
    let digits = bytes.split_off(..size)?;
    Some(digits.iter().fold(0, |number, &byte| number << 8 | usize::from(byte)))
}

/// Takes a number in git's encoding of variable length. Two bytes hold the length of any path.
fn take_short_varint(bytes: &mut &[u8]) -> Option<usize> {
    let first = take_number(bytes, 1)?;
    if first < 0x80 {
        return Some(first);
    }
    let second = take_number(bytes, 1).filter(|&second| second < 0x80)?;
    Some(((first & 0x7f) + 1) << 7 | second)
}
