//! Which paths of a root are files beneath a git directory's `objects`, and whether such a file is what its name says.

use gix_hash::{Kind as HashKind, ObjectId};

use super::Rules;
use crate::contain::door::{Dir, Object};
use crate::git::{GitFault, ObjectRole, PackFacts, claimed_checksum, config, is_loose_object};
use crate::rules::Preset;
use crate::rules::patterns::spelling::fold;
use crate::rules::preset::places::PlaceRule;
use crate::rules::preset::{self, PathFacts};
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;
use crate::sys::sha256_of_file;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ObjectFile {
    pub path: RelPath,
    /// The directory `objects`. It is empty if the root is that directory, or lies in it.
    pub store: RelPath,
    pub role: ObjectRole,
}

/// What a file's content is, for the name that it is to get.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Truth {
    True,
    /// It is an index, and its pack is not there.
    Undecided,
    /// Nothing here can tell, and git works without the file.
    Dispensable,
    /// With the reason.
    False(&'static str),
}

pub const NOT_NAMED_BY_CHECKSUM: &str = "a multi-pack index or a bitmap may describe another pack of this name";
const OTHER_OBJECT: &str = "its content is not the object that its name says";
const DAMAGED_PACK: &str = "git index-pack does not accept it, or has no room in /tmp for its index";
const OTHER_INDEX: &str = "it is not the index that git makes of that pack";
const OTHER_PACK: &str = "its content is not the pack that its name says";

impl Rules {
    /// `None` unless the host's git may take what is at `path` for objects, or for a map of them. The filesystem may ignore
    /// case, so every spelling counts.
    pub fn object_file_at(&self, path: &RelPath) -> Option<ObjectFile> {
        if self.set.preset != Preset::Agent || !self.may_hold(path) {
            return None;
        }
        let spelling = fold(path.bytes());
        let mut found = preset::object_role(&spelling, self.facts(true));
        // A `.git` file or link of the host's may lead to a git directory of any name.
        if let (None, Some(places)) = (found, self.places_at(path, Kind::File)) {
            let mut rules = places.rules_for(&spelling, Kind::File, true).into_iter();
            found = rules.find_map(|rule| match rule {
                PlaceRule::Like(other) => preset::object_role(&fold(&other), PathFacts::default()),
                PlaceRule::Protected(_) => None,
            });
        }
        let (role, depth) = found.filter(|_| !self.is_exempt(path, Kind::File))?;
        Some(ObjectFile {
            path: path.clone(),
            store: path.names().take(path.depth().saturating_sub(depth)).collect(),
            role,
        })
    }
}

impl ObjectFile {
    /// Whether what is true under this name is true under the `other` too.
    pub fn says_as_much_as(&self, other: &Self) -> bool {
        let has_same_name = self.path.names().next_back() == other.path.names().next_back();
        self.role == other.role
            && match self.role {
                // An index names its pack by the checksum.
                ObjectRole::Loose(_) | ObjectRole::PackIndex => true,
                ObjectRole::Draft => false,
                ObjectRole::Cache => has_same_name,
                // `git repack` renames `.tmp-PID-pack-HASH.pack` to `pack-HASH.pack`.
                _ => has_same_name || (self.hash_in_name().is_some() && self.hash_in_name() == other.hash_in_name()),
            }
    }

    /// The pack that this is an index of.
    pub fn pack(&self) -> RelPath {
        let stem = self.path.bytes().len().saturating_sub("idx".len());
        RelPath::parse(&[&self.path.bytes()[..stem], b"pack"].concat()).unwrap_or_default()
    }

    /// Judges the open `content` for this name in `root`. `pack` gives the open file of [`Self::pack`], which must be sound.
    pub fn judge(&self, root: &Dir, content: &Object, pack: impl FnOnce() -> Option<Object>) -> Truth {
        let hash = || self.hash(root);
        let facts = match self.role {
            ObjectRole::Loose(id) if is_loose_object(id, content) => return Truth::True,
            ObjectRole::Loose(_) => return Truth::False(OTHER_OBJECT),
            ObjectRole::Cache | ObjectRole::Draft => return Truth::Dispensable,
            ObjectRole::Pack => PackFacts::examine(content, hash()),
            ObjectRole::PackIndex | ObjectRole::ReverseIndex => match pack() {
                Some(pack) => PackFacts::of_sound(pack, hash()),
                None => return Truth::Undecided,
            },
        };
        let facts = match facts {
            Ok(Some(facts)) => facts,
            Ok(None) => return Truth::False(DAMAGED_PACK),
            Err(fault) => return Truth::False(why_unchecked(fault)),
        };
        let digest = || content.stat().and_then(|stat| sha256_of_file(content, stat.size)).ok();
        let named = self.hash_in_name().map(|id| id.to_string());
        let is_named_by_checksum = named.as_ref() == Some(&facts.checksum);
        match self.role {
            ObjectRole::PackIndex if digest() == Some(facts.index) => Truth::True,
            ObjectRole::PackIndex => Truth::False(OTHER_INDEX),
            // Git never compares this one with its pack, so only the name can tie the two together.
            ObjectRole::ReverseIndex
                if is_named_by_checksum && facts.reverse_index.is_some_and(|it| digest() == Some(it)) =>
            {
                Truth::True
            }
            ObjectRole::ReverseIndex => Truth::Dispensable,
            // The host's git keeps a file that has the name of a pack that it is about to write.
            _ if named.is_some_and(|named| named != facts.checksum && named != facts.of_ids) => {
                Truth::False(OTHER_PACK)
            }
            _ => Truth::True,
        }
    }

    /// A multi-pack index, a bitmap and a reverse index are *maps*, which find their pack by its name. So this says whether
    /// no map in `root` could describe another pack than the open `content` under this name. True for any file but a pack.
    pub fn fits_among_maps(&self, root: &Dir, content: &Object) -> bool {
        self.role != ObjectRole::Pack
            || self.is_named_by_checksum(content)
            || !self.in_pack_dir(root).any(|map| map.may_describe(self))
    }

    /// The same from the side of a map. True for any other file.
    pub fn fits_among_packs(&self, root: &Dir) -> bool {
        let is_tied = |pack: &Self| {
            let content = root.inspect(&pack.path).and_then(|(file, stat)| file.open(&stat));
            content.is_ok_and(|content| pack.is_named_by_checksum(&content))
        };
        let is_doubtful = |pack: Self| pack.role == ObjectRole::Pack && self.may_describe(&pack) && !is_tied(&pack);
        !matches!(self.role, ObjectRole::ReverseIndex | ObjectRole::Cache) || !self.in_pack_dir(root).any(is_doubtful)
    }

    /// What is in the directory `pack`. That of a chain of multi-pack indexes counts as a cache.
    fn in_pack_dir(&self, root: &Dir) -> impl Iterator<Item = Self> {
        let dir = self.store.with("pack");
        let names = root.descend(&dir).and_then(|dir| dir.names()).unwrap_or_default();
        names.into_iter().filter_map(move |(name, _)| {
            Some(Self {
                role: ObjectRole::of(&["pack", &String::from_utf8_lossy(&fold(name.as_name().bytes()))])?,
                path: dir.join(name.as_name()),
                store: self.store.clone(),
            })
        })
    }

    fn may_describe(&self, pack: &Self) -> bool {
        let is_for_all =
            memchr::memmem::find(&fold(self.path.below(&self.store).bytes()), b"multi-pack-index").is_some();
        matches!(self.role, ObjectRole::ReverseIndex | ObjectRole::Cache) && (is_for_all || self.stem() == pack.stem())
    }

    /// Whether this pack, with the open `content`, has its checksum in its name. No other pack can then ever have that name.
    fn is_named_by_checksum(&self, content: &Object) -> bool {
        let named = self.hash_in_name();
        named.is_some_and(|id| claimed_checksum(content, id.kind()) == Some(id.to_string()))
    }

    /// As in `pack-HASH.idx`.
    fn hash_in_name(&self) -> Option<ObjectId> {
        ObjectId::from_hex(self.stem()?.rsplit(|&byte| byte == b'-').next()?).ok()
    }

    /// The file's name in lower case, without its ending.
    fn stem(&self) -> Option<Vec<u8>> {
        let name = fold(self.path.names().next_back()?.bytes());
        Some(name[..memchr::memrchr(b'.', &name)?].into())
    }

    /// A repository that is being copied may have no config yet.
    fn hash(&self, root: &Dir) -> HashKind {
        let by_config = || config::object_hash(root, &self.store.parent()).unwrap_or(HashKind::Sha1);
        self.hash_in_name().map_or_else(by_config, |id| id.kind())
    }
}

fn why_unchecked(fault: GitFault) -> &'static str {
    match fault {
        GitFault::Missing => "a pack cannot be checked without git on the host; install it, outside the root",
        GitFault::CannotRun => "git cannot be started to check the pack; it needs room in /tmp",
        GitFault::Killed => "git took too much time or memory to check the pack",
    }
}
