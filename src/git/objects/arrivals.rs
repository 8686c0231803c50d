//! Tells which objects a repository has already, and so which of those in a pack are new to it.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::os::unix::fs::FileExt;

use flate2::bufread::ZlibDecoder;
use gix_hash::{Kind as HashKind, ObjectId};
use rustix::fs::Timespec;

use super::packs::{IDS, Pack, SIGNATURE};
use super::{ObjectReader, open, pack_stems};
use crate::contain::door::Object;
use crate::git::refs::git_path;

/// A pack that is about to become part of a repository.
pub struct NewPack {
    pack: Pack,
    hash: HashKind,
}

impl NewPack {
    pub fn open(index: &Object, data: &Object, hash: HashKind) -> Option<Self> {
        let (index, data) = open(index).zip(open(data))?;
        count_in(&index)?;
        let pack = Pack { index, data };
        Some(Self { pack, hash })
    }

    pub fn count(&self) -> u64 {
        count_in(&self.pack.index).unwrap_or(u64::MAX)
    }

    /// Sorted. `None` if the index is cut short.
    pub fn ids(&self) -> Option<Vec<ObjectId>> {
        let mut ids = Vec::from_iter(ids_in(&self.pack.index, self.hash));
        ids.sort();
        (ids.len() as u64 == self.count()).then_some(ids)
    }

    /// True in doubt.
    pub fn may_be_commit(&self, id: ObjectId) -> bool {
        self.pack.is_commit(id).unwrap_or(true)
    }
}

impl ObjectReader<'_> {
    /// Whether a file or a pack claims to have `id`. Its content is not read.
    pub fn lists(&mut self, id: ObjectId) -> bool {
        self.loose_file(id).is_some() || self.each_pack().any(|pack| pack.offset_of(id).is_some())
    }

    /// When the file of `id` was made, if it has one of its own. No caller can set that time.
    pub fn made_at(&self, id: ObjectId) -> Option<Timespec> {
        let stat = self.loose_file(id)?.stat().ok()?;
        Some(stat.btime.unwrap_or(stat.ctime))
    }

    /// How many objects there are. One that is stored twice counts twice.
    pub fn count(&mut self) -> u64 {
        let packed: u64 = self.each_pack().filter_map(|pack| count_in(&pack.index)).sum();
        packed + self.loose_ids().count() as u64
    }

    /// For each of the sorted `ids`, what [`Self::lists`] says. This reads each list once, however many ids there are.
    pub fn lists_each(&mut self, ids: &[ObjectId]) -> Vec<bool> {
        let mut listed = vec![false; ids.len()];
        let Some(hash) = ids.first().map(ObjectId::kind) else {
            return listed;
        };
        let mut mark = |id| {
            if let Ok(position) = ids.binary_search(&id) {
                listed[position] = true;
            }
        };
        self.loose_ids().for_each(&mut mark);
        for pack in self.each_pack() {
            ids_in(&pack.index, hash).for_each(&mut mark);
        }
        listed
    }

    pub(super) fn loose_file(&self, id: ObjectId) -> Option<Object> {
        let hex = id.to_string();
        self.common.file(format!("objects/{}/{}", &hex[..2], &hex[2..])).ok()
    }

    fn loose_ids(&self) -> impl Iterator<Item = ObjectId> {
        (0..=255u8).flat_map(|first| {
            let start = format!("{first:02x}");
            let dir = self.common.dir.descend(&git_path("objects").with(&start));
            let names = dir.and_then(|dir| dir.names()).unwrap_or_default().into_iter();
            names.filter_map(move |(rest, _)| {
                ObjectId::from_hex(&[start.as_bytes(), rest.as_name().bytes()].concat()).ok()
            })
        })
    }

    fn each_pack(&mut self) -> impl Iterator<Item = Pack> {
        let common = &self.common;
        let stems = self.packs.get_or_insert_with(|| pack_stems(common));
        stems.iter().filter_map(move |stem| {
            let part = |ending: &str| open(&common.file([stem, ending.as_bytes()].concat()).ok()?);
            let (index, data) = part(".idx").zip(part(".pack"))?;
            Some(Pack { index, data })
        })
    }
}

/// False if the loose object in `file` says that it is something else.
pub fn may_be_commit(file: &Object) -> bool {
    let mut start = [0; 4];
    let read = open(file).map(|file| ZlibDecoder::new(BufReader::new(file.take(4096))).read_exact(&mut start));
    !(matches!(read, Some(Ok(()))) && matches!(&start, b"blob" | b"tree" | b"tag "))
}

/// `None` if `index` is not of version 2.
fn count_in(index: &File) -> Option<u64> {
    let mut start = [0; IDS as usize];
    index.read_exact_at(&mut start, 0).ok()?;
    let count = u32::from_be_bytes(*start.last_chunk()?);
    start.starts_with(SIGNATURE).then_some(count.into())
}

fn ids_in(index: &File, hash: HashKind) -> impl Iterator<Item = ObjectId> {
    let mut input = BufReader::with_capacity(1 << 16, index);
    let count = input.seek(SeekFrom::Start(IDS)).ok().and(count_in(index));
    (0..count.unwrap_or(0)).map_while(move |_| {
        let mut id = hash.null();
        input.read_exact(id.as_mut_slice()).ok().map(|()| id)
    })
}
