//! What git takes each file beneath `objects` for, and whether such a file is what its name says.
//!
//! Git believes these files: it does not hash an object that it checks out. A pack is judged by the real git, confined.

use std::io::{BufReader, Read};
use std::num::NonZeroUsize;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::sync::LazyLock;
use std::time::Duration;

use gix_hash::{Kind as HashKind, ObjectId};
use lru::LruCache;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::packs::IDS;
use crate::git::confined::{GitFault, Input, Job, JobKind, PrivateGitDir, have_done};
use crate::sys::backing::read_at;
use crate::sys::sha256_of_file;

const MAX_REMEMBERED: NonZeroUsize = NonZeroUsize::new(256).unwrap();
/// Git gets this long for a pack, and a second more for each so many bytes.
const PACK_TIME: Duration = Duration::from_secs(120);
const BYTES_PER_SECOND: u64 = 256 << 10;

/// By each pack's checksum.
static KNOWN: LazyLock<Mutex<LruCache<String, PackFacts>>> =
    LazyLock::new(|| Mutex::new(LruCache::new(MAX_REMEMBERED)));

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectRole {
    Loose(ObjectId),
    Pack,
    PackIndex,
    ReverseIndex,
    /// A commit-graph, a bitmap or a multi-pack index. Git works without it, and believes it as it does the others.
    Cache,
    /// Git fills it, and then gives it one of the other names.
    Draft,
}

/// What follows from a pack's content.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PackFacts {
    /// Of all that comes before it in the file. Git uses a pack only with an index that has this too.
    pub checksum: String,
    /// The hash of its sorted ids, after which JGit and early versions of git name a pack.
    pub of_ids: String,
    /// The digests of its true index and reverse index. A git before 2.31 makes none of the second.
    pub index: String,
    pub reverse_index: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct IndexPack {
    is_sha256: bool,
}

impl ObjectRole {
    /// `names` are those of a path beneath `objects`, in lower case.
    pub fn of(names: &[&str]) -> Option<Self> {
        // A push is received in such a directory, and git then moves all that is there up.
        let is_quarantine = |name: &&&str| name.starts_with("tmp_objdir-") || name.starts_with("incoming-");
        let (name, dirs) = names.split_last()?;
        let dirs = &dirs[dirs.iter().take_while(is_quarantine).count()..];
        if let [start] = dirs
            && start.len() == 2
            && let Ok(id) = ObjectId::from_hex([*start, name].concat().as_bytes())
        {
            return Some(Self::Loose(id));
        }
        let is_cache = |name: &str| match dirs {
            ["pack"] => name.starts_with("multi-pack-index") || name.ends_with(".bitmap"),
            ["info"] => name == "commit-graph",
            _ => matches!(dirs, ["pack", "multi-pack-index.d"] | ["info", "commit-graphs"]),
        };
        Some(match (dirs, name.rsplit_once('.')) {
            // Git looks at every index in the directory, whatever its name begins with.
            (["pack"], Some((_, "pack"))) => Self::Pack,
            (["pack"], Some((_, "idx"))) => Self::PackIndex,
            (["pack"], Some((_, "rev"))) if !is_cache(name) => Self::ReverseIndex,
            (["pack"], Some((_, "bitmap" | "rev"))) => Self::Cache,
            (_, Some((locked, "lock"))) if is_cache(locked) => Self::Draft,
            (_, Some((_, "temp"))) => Self::Draft,
            _ if name.starts_with("tmp_") => Self::Draft,
            _ if is_cache(name) => Self::Cache,
            _ => return None,
        })
    }
}

/// Whether `file` is the loose object `id`.
pub fn is_loose_object(id: ObjectId, file: impl AsFd) -> bool {
    let input = BufReader::with_capacity(1 << 14, FromOffset(file.as_fd(), 0));
    let mut content = flate2::bufread::ZlibDecoder::new(input);
    hash_of(&mut content, id.kind()) == Some(id)
}

impl PackFacts {
    /// `None` if `pack` is damaged, or needs objects that it does not hold. This takes as long as `git index-pack`.
    pub fn examine(pack: impl AsFd, hash: HashKind) -> Result<Option<Self>, GitFault> {
        let is_sha256 = hash == HashKind::Sha256;
        let facts = have_done(&IndexPack { is_sha256 }, Some(pack.as_fd()))?;
        if let Some(facts) = &facts {
            KNOWN.lock().put(facts.checksum.clone(), facts.clone());
        }
        Ok(facts)
    }

    /// The same for a pack whose own word on its checksum can be taken.
    pub fn of_sound(pack: impl AsFd, hash: HashKind) -> Result<Option<Self>, GitFault> {
        let known = claimed_checksum(&pack, hash).and_then(|checksum| KNOWN.lock().get(&checksum).cloned());
        known.map_or_else(|| Self::examine(pack, hash), |facts| Ok(Some(facts)))
    }
}

/// The end of `pack`, in hexadecimal.
pub fn claimed_checksum(pack: impl AsFd, hash: HashKind) -> Option<String> {
    let mut checksum = hash.null();
    let size = rustix::fs::fstat(&pack).ok()?.st_size as u64;
    let start = size.checked_sub(hash.len_in_bytes() as u64)?;
    read_at(&pack, checksum.as_mut_slice(), start).ok()?;
    Some(checksum.to_string())
}

impl Job for IndexPack {
    const KIND: JobKind = JobKind::Pack;
    type Answer = Option<PackFacts>;
    type Error = GitFault;

    fn run(&self, pack: Option<BorrowedFd<'_>>) -> Result<Option<PackFacts>, GitFault> {
        let pack = pack.ok_or(GitFault::CannotRun)?;
        let hash = if self.is_sha256 {
            HashKind::Sha256
        } else {
            HashKind::Sha1
        };
        let size = rustix::fs::fstat(pack).map_err(std::io::Error::from)?.st_size as u64;
        let time = PACK_TIME + Duration::from_secs(size / BYTES_PER_SECOND);
        let dir = PrivateGitDir::new([0, 0], hash, "[pack]\nwriteReverseIndex = true")?;
        std::os::unix::fs::symlink("/proc/self/fd/0", dir.path().join("new.pack"))?;
        let said = dir.run(&["index-pack", "new.pack"], &[], Input::Pack(pack, time))?;
        if !said.succeeded {
            return Ok(None);
        }
        let open = |name| std::fs::File::open(dir.path().join(name));
        let digest = |file: &std::fs::File| sha256_of_file(file, file.metadata()?.len()).map_err(std::io::Error::from);
        let index = open("new.idx")?;
        let mut count = [0; 4];
        index.read_exact_at(&mut count, IDS - 4)?;
        let length = u64::from(u32::from_be_bytes(count)) * hash.len_in_bytes() as u64;
        let of_ids = hash_of(&mut FromOffset(index.as_fd(), IDS).take(length), hash).ok_or(GitFault::CannotRun)?;
        Ok(Some(PackFacts {
            checksum: String::from_utf8_lossy(said.output.trim_ascii()).into(),
            of_ids: of_ids.to_string(),
            index: digest(&index)?,
            reverse_index: open("new.rev").ok().as_ref().map(digest).transpose()?,
        }))
    }
}

fn hash_of(content: &mut impl Read, hash: HashKind) -> Option<ObjectId> {
    let mut hashing = gix_hash::io::Write::new(std::io::sink(), hash);
    std::io::copy(content, &mut hashing).ok()?;
    hashing.hash.try_finalize().ok()
}

/// Reads a file from this offset on, whatever others do with its descriptor.
struct FromOffset<'a>(BorrowedFd<'a>, u64);

impl Read for FromOffset<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        let count = rustix::io::pread(self.0, buffer, self.1)?;
        self.1 += count as u64;
        Ok(count)
    }
}
