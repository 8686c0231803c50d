//! Finds an object in a pack, and undoes its deltas. See gitformat-pack(5).
//!
//! The libraries for this map the pack into memory, where a caller could end the daemon by truncating the file.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use gix_hash::ObjectId;
use gix_object::Kind;
use lru::LruCache;

use super::{MAX_OBJECT, inflate};

/// The start of an index of version 2.
pub const SIGNATURE: &[u8; 8] = b"\xfftOc\0\0\0\x02";
/// Where the sorted ids begin, after the signature and 256 counts.
pub const IDS: u64 = 8 + 256 * 4;
/// The longest chain of deltas that git makes.
const MAX_DEPTH: usize = 4095;
/// How many bytes all the steps to one object may produce.
const MAX_WORK: u64 = 256 << 20;

/// How many bytes of bases are kept.
const MAX_KEPT: usize = 16 << 20;

/// In the order of their numbers, from 1.
const KINDS: [Kind; 4] = [Kind::Commit, Kind::Tree, Kind::Blob, Kind::Tag];
const COMMIT: u8 = 1;
const OFFSET_DELTA: u8 = 6;
const ID_DELTA: u8 = 7;

pub struct Pack {
    pub index: File,
    pub data: File,
}

/// The objects to which deltas were applied last, by pack and offset. The versions of a tree share a long chain of them.
pub struct Bases {
    known: LruCache<(usize, u64), (Kind, Vec<u8>)>,
    size: usize,
}

impl Default for Bases {
    fn default() -> Self {
        let known = LruCache::unbounded();
        Self { known, size: 0 }
    }
}

impl Bases {
    fn keep(&mut self, place: (usize, u64), kind: Kind, content: Vec<u8>) {
        // Each takes some room, however small it is.
        let room = |content: &Vec<u8>| content.capacity() + 100;
        self.size += room(&content);
        self.size -= self.known.put(place, (kind, content)).map_or(0, |(_, old)| room(&old));
        while self.size > MAX_KEPT
            && let Some((_, (_, oldest))) = self.known.pop_lru()
        {
            self.size -= room(&oldest);
        }
    }
}

impl Pack {
    pub fn offset_of(&self, id: ObjectId) -> Option<u64> {
        let number_at = |position| Some(u64::from(u32::from_be_bytes(self.index_bytes(position)?)));
        if self.index_bytes(0)? != *SIGNATURE {
            return None;
        }
        let count = number_at(IDS - 4)?;
        let id_size = id.as_bytes().len() as u64;
        // For each first byte, the index says how many ids begin with that or a lower one.
        let up_to = |first: u8| number_at(8 + 4 * u64::from(first));
        let first = id.first_byte();
        let mut range = first.checked_sub(1).map_or(Some(0), up_to)?..up_to(first)?.min(count);
        let mut candidate = id;
        let found = loop {
            if range.is_empty() {
                return None;
            }
            let middle = range.start.midpoint(range.end);
            self.index
                .read_exact_at(candidate.as_mut_slice(), IDS + middle * id_size)
                .ok()?;
            match candidate.cmp(&id) {
                std::cmp::Ordering::Less => range.start = middle + 1,
                std::cmp::Ordering::Greater => range.end = middle,
                std::cmp::Ordering::Equal => break middle,
            }
        };
        // After the ids come a checksum for each, then an offset for each, and then the offsets that need 64 bits.
        let offsets = IDS + count * (id_size + 4);
        let offset = number_at(offsets + found * 4)?;
        match offset.checked_sub(1 << 31) {
            None => Some(offset),
            Some(large) => Some(u64::from_be_bytes(self.index_bytes(offsets + count * 4 + large * 8)?)),
        }
    }

    /// The object `id`, whose entry is at `offset`. `bases` knows this pack by `number`.
    pub fn read_at(&self, mut offset: u64, id: ObjectId, number: usize, bases: &mut Bases) -> Option<(Kind, Vec<u8>)> {
        let mut deltas = Vec::new();
        let mut work_left = MAX_WORK;
        let (kind, mut content) = loop {
            if let Some(known) = bases.known.get(&(number, offset)) {
                break known.clone();
            }
            let mut input = BufReader::with_capacity(1024, &self.data);
            let (kind, size, base) = self.header(&mut input, offset, id)?;
            let content = inflate(input, Some(size).filter(|&size| size <= MAX_OBJECT)?)?;
            work_left = work_left.checked_sub(content.len() as u64)?;
            match base {
                None => break (*KINDS.get(usize::from(kind).checked_sub(1)?)?, content),
                Some(_) if deltas.len() == MAX_DEPTH => return None,
                Some(base) => deltas.push((std::mem::replace(&mut offset, base), content)),
            }
        };
        while let Some((next, delta)) = deltas.pop() {
            let result = apply_delta(&content, &delta)?;
            work_left = work_left.checked_sub(result.len() as u64)?;
            bases.keep((number, offset), kind, content);
            (offset, content) = (next, result);
        }
        Some((kind, content))
    }

    /// Whether the entry for `id` says that it is a commit. Nothing is inflated.
    pub fn is_commit(&self, id: ObjectId) -> Option<bool> {
        let mut offset = self.offset_of(id)?;
        for _ in 0..=MAX_DEPTH {
            match self.header(&mut BufReader::with_capacity(64, &self.data), offset, id)? {
                (kind, _, None) => return Some(kind == COMMIT),
                (_, _, Some(base)) => offset = base,
            }
        }
        None
    }

    /// The type of the entry at `offset`, its size and its base. `input` is left where its content begins.
    fn header(&self, input: &mut BufReader<&File>, offset: u64, like: ObjectId) -> Option<(u8, u64, Option<u64>)> {
        input.seek(SeekFrom::Start(offset)).ok()?;
        let first = byte(input)?;
        let upper_bits = if first & 0x80 == 0 { 0 } else { little_number(input)? };
        let kind = first >> 4 & 7;
        let base = match kind {
            OFFSET_DELTA => Some(offset.checked_sub(big_number(input)?)?),
            ID_DELTA => {
                let mut base = like;
                input.read_exact(base.as_mut_slice()).ok()?;
                Some(self.offset_of(base)?)
            }
            _ => None,
        };
        Some((kind, upper_bits << 4 | u64::from(first & 0xf), base))
    }

    fn index_bytes<const N: usize>(&self, position: u64) -> Option<[u8; N]> {
        let mut bytes = [0; N];
        self.index.read_exact_at(&mut bytes, position).ok().map(|()| bytes)
    }
}

fn apply_delta(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    let _base_size = little_number(&mut delta)?;
    let size = little_number(&mut delta)?;
    let mut result = Vec::new();
    while let Some(order) = byte(&mut delta) {
        let part = if order & 0x80 == 0 {
            delta.split_off(..usize::from(order))?
        } else {
            // Each of the lower seven bits says whether one byte of the start or the length is given.
            let mut bytes = [0; 8];
            for bit in (0..7).filter(|bit| order >> bit & 1 == 1) {
                bytes[bit] = byte(&mut delta)?;
            }
            let both = u64::from_le_bytes(bytes);
            let start = both as u32 as usize;
            let length = (both >> 32) as usize;
            base.get(start..)?.get(..if length == 0 { 1 << 16 } else { length })?
        };
        if (result.len() + part.len()) as u64 > size.min(MAX_OBJECT) {
            return None;
        }
        result.extend(part);
    }
    Some(result)
}

fn byte(input: &mut impl Read) -> Option<u8> {
    let mut byte = [0];
    input.read_exact(&mut byte).ok().map(|()| byte[0])
}

/// A number of up to 35 bits, with seven in each byte and the lowest first.
fn little_number(input: &mut impl Read) -> Option<u64> {
    let mut number = 0;
    for shift in (0..35).step_by(7) {
        let next = byte(input)?;
        number |= u64::from(next & 0x7f) << shift;
        if next & 0x80 == 0 {
            return Some(number);
        }
    }
    None
}

/// A number with seven bits in each byte and the highest first. Each further byte adds one to those before it. An index
/// has these too.
pub fn big_number(input: &mut impl Read) -> Option<u64> {
    let mut number = 0u64;
    loop {
        let next = byte(input)?;
        number |= u64::from(next & 0x7f);
        if next & 0x80 == 0 {
            return Some(number);
        }
        number = number.checked_add(1)?.checked_mul(0x80)?;
    }
}
