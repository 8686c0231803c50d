//! Reads one object by its id, whether it is loose or in a pack.

mod arrivals;
mod commits;
pub(super) mod files;
mod history;
mod lookup;
mod packs;
mod recent;

use std::io::{BufRead, BufReader, Read};
use std::os::fd::AsFd;

use flate2::bufread::ZlibDecoder;
use gix_hash::ObjectId;
use gix_object::Kind as ObjectKind;
use gix_object::bstr::ByteSlice;

use super::refs::git_path;
use super::repository::{GitDir, Repository};
use crate::contain::door::Object;
pub use arrivals::{NewPack, may_be_commit};
pub use history::{Ancestry, Commit, FileVersion};
pub use lookup::LookupError;
pub(super) use packs::big_number;
use packs::{Bases, Pack};

/// A larger object counts as missing.
const MAX_OBJECT: u64 = 16 << 20;
/// Git repacks at 50.
const MAX_PACKS: usize = 1000;
const MAX_OPEN_PACKS: usize = 8;

pub struct ObjectReader<'a> {
    common: GitDir<'a>,
    /// The paths of the packs, without their endings. They are listed when the first is needed.
    packs: Option<Vec<Vec<u8>>>,
    /// Those that are open, each with its place among `packs`. The one that had the last object comes first, since it is
    /// likely to have the next.
    open: Vec<(usize, Pack)>,
    bases: Bases,
    /// Where to look for what is not here.
    next: Option<Box<Self>>,
}

impl<'a> Repository<'a> {
    pub fn objects(&self) -> ObjectReader<'a> {
        ObjectReader {
            common: self.common.clone(),
            packs: None,
            open: Vec::new(),
            bases: Bases::default(),
            next: None,
        }
    }
}

impl ObjectReader<'_> {
    #[must_use]
    pub fn or(self, next: Self) -> Self {
        let next = Some(Box::new(next));
        Self { next, ..self }
    }

    /// The content of `id`, if it is an object of that `kind`.
    pub fn read(&mut self, id: ObjectId, kind: ObjectKind) -> Option<Vec<u8>> {
        let (found, content) = self.read_any(id)?;
        (found == kind).then_some(content)
    }

    /// The same, of whatever kind it is.
    pub fn read_any(&mut self, id: ObjectId) -> Option<(ObjectKind, Vec<u8>)> {
        // Only who knows the content can name its hash. So a hard link from `objects` to another file reveals nothing.
        let is_true = |(kind, content): &(ObjectKind, Vec<u8>)| has_id(id, *kind, content);
        let found = self.in_open_packs(id).filter(is_true);
        let found = found.or_else(|| self.loose(id).filter(is_true));
        let found = found.or_else(|| self.in_other_packs(id).filter(is_true));
        found.or_else(|| self.next.as_mut()?.read_any(id))
    }

    fn loose(&self, id: ObjectId) -> Option<(ObjectKind, Vec<u8>)> {
        let file = open(&self.loose_file(id)?)?;
        let mut content = inflate(BufReader::new(file), MAX_OBJECT)?;
        let (kind, _, start) = gix_object::decode::loose_header(&content).ok()?;
        Some((kind, content.split_off(start)))
    }

    fn in_open_packs(&mut self, id: ObjectId) -> Option<(ObjectKind, Vec<u8>)> {
        let mut open = self.open.iter().enumerate();
        let (at, offset) = open.find_map(|(at, (_, pack))| Some((at, pack.offset_of(id)?)))?;
        self.open[..=at].rotate_right(1);
        let (number, pack) = &self.open[0];
        pack.read_at(offset, id, *number, &mut self.bases)
    }

    fn in_other_packs(&mut self, id: ObjectId) -> Option<(ObjectKind, Vec<u8>)> {
        let stems = self.packs.get_or_insert_with(|| pack_stems(&self.common));
        for (number, stem) in stems.iter().enumerate() {
            if self.open.iter().any(|(other, _)| *other == number) {
                continue;
            }
            let part = |ending: &str| open(&self.common.file([stem, ending.as_bytes()].concat()).ok()?);
            let Some((index, data)) = part(".idx").zip(part(".pack")) else {
                continue;
            };
            let pack = Pack { index, data };
            if let Some(offset) = pack.offset_of(id) {
                let found = pack.read_at(offset, id, number, &mut self.bases);
                self.open.insert(0, (number, pack));
                self.open.truncate(MAX_OPEN_PACKS);
                return found;
            }
        }
        None
    }
}

pub fn is_blob(id: ObjectId, content: &[u8]) -> bool {
    has_id(id, ObjectKind::Blob, content)
}

/// Whether a file with `content` is the blob `id`, as it is or with the line ends that `core.autocrlf` would give it.
pub fn is_checkout_of(id: ObjectId, content: &[u8]) -> bool {
    is_blob(id, content) || is_blob(id, &content.replace("\r\n", "\n"))
}

fn has_id(id: ObjectId, kind: ObjectKind, content: &[u8]) -> bool {
    gix_object::compute_hash(id.kind(), kind, content).is_ok_and(|hash| hash == id)
}

fn pack_stems(common: &GitDir<'_>) -> Vec<Vec<u8>> {
    let dir = common.dir.descend(&git_path("objects/pack"));
    let names = dir.and_then(|dir| dir.names()).unwrap_or_default();
    let stems = names
        .iter()
        .filter_map(|(name, _)| name.as_name().bytes().strip_suffix(b".idx"));
    let stems = stems.take(MAX_PACKS).map(|stem| [b"objects/pack/", stem].concat());
    let added = common
        .added
        .keys()
        .chain(common.coming.iter().map(|(path, _)| path))
        .filter_map(|path| path.bytes().strip_suffix(b".idx"));
    stems.chain(added.map(Vec::from)).collect()
}

fn open(pinned: &Object) -> Option<std::fs::File> {
    let opened = pinned.open(&pinned.stat().ok()?).ok()?;
    Some(opened.as_fd().try_clone_to_owned().ok()?.into())
}

/// The zlib stream at the start of `source`, if it holds at most `limit` bytes.
fn inflate(source: impl BufRead, limit: u64) -> Option<Vec<u8>> {
    // A stream of empty blocks could go on for ever, so the input has a limit too.
    let input = source.take(2 * limit + 1024);
    let mut content = Vec::new();
    ZlibDecoder::new(input).take(limit + 1).read_to_end(&mut content).ok()?;
    (content.len() as u64 <= limit).then_some(content)
}
