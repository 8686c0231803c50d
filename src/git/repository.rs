//! A repository whose directories are open, and the places in which one may be opened.

use gix_hash::ObjectId;
use rustix::io::Errno;

use super::refs::{self, HEAD, MAX_HOPS, MAX_PACKED_REFS, MAX_REF, PACKED_REFS, RefTable, git_path};
use super::{Entry, Files, Index, Location, ObjectReader, common_dir_of, config, git_dir_of};
use crate::contain::door::{Dir, Object};
use crate::sys::path::RelPath;

type Result<T, E = Errno> = std::result::Result<T, E>;

pub(super) const DAMAGED_HEAD: &str = "HEAD cannot be read";

/// Says whether a path inside one of the places must not be read.
type IsHidden<'a> = &'a dyn Fn(&RelPath) -> bool;

#[derive(Clone)]
pub struct Repository<'a> {
    /// Has the index and `HEAD`.
    own: GitDir<'a>,
    /// Has the objects and the branches. It is another only for a linked worktree.
    common: GitDir<'a>,
}

#[derive(Clone)]
pub(super) struct GitDir<'a> {
    pub dir: Dir,
    /// Its path inside its place.
    path: RelPath,
    is_hidden: IsHidden<'a>,
}

/// The directories in which git's files may be read, each with its absolute path.
#[derive(Default)]
pub struct GitPlaces(Vec<(RelPath, Dir)>);

impl<'a> Repository<'a> {
    /// Takes `git_dir` by itself, with nothing hidden. It may be incomplete, as the part that an overlay has written is.
    pub fn at(git_dir: Dir) -> Self {
        let own = GitDir {
            dir: git_dir,
            path: RelPath::default(),
            is_hidden: &|_| false,
        };
        let common = own.clone();
        Self { own, common }
    }

    /// The same, only if git surely accepts `git_dir` as a repository.
    pub fn if_sound(git_dir: Dir) -> Option<Self> {
        (Location::default().is_sound(&git_dir) == Ok(true)).then(|| Self::at(git_dir))
    }

    pub fn git_dir(&self) -> &Dir {
        &self.own.dir
    }

    pub fn common_dir(&self) -> &Dir {
        &self.common.dir
    }

    /// Whether its refs are in the binary format, which is not read here.
    pub fn has_reftable(&self) -> bool {
        self.common.dir.descend(&git_path("reftable")).is_ok()
    }

    /// Whether its history has gaps on purpose.
    pub fn is_shallow(&self) -> bool {
        self.common.file("shallow").is_ok()
    }

    /// Whether some of its objects may lie in another repository, where [`Self::objects`] does not look.
    pub fn borrows_objects(&self) -> bool {
        let alternates = self.common.file("objects/info/alternates").and_then(|file| file.stat());
        alternates.is_ok_and(|stat| stat.size > 0)
    }

    pub fn objects(&self) -> ObjectReader<'a> {
        ObjectReader::new(self.common.clone())
    }

    /// Pins the index, for [`Index::of_file`].
    pub fn index_file(&self) -> Result<Object> {
        self.own.file("index")
    }

    /// Reads the index as git does, by the hash function that the config names. Without an index, nothing is tracked.
    pub fn index(&self) -> Result<Index, String> {
        let hash = config::object_hash(&self.common.dir, &RelPath::default())?;
        // Unlike git, a daemon may lack the right to read the file, which must not pass for an empty one.
        match self.index_file() {
            Err(Errno::NOENT) => Ok(Index::default()),
            file => Index::of_file_with(&self.own.dir, &file.map_err(|errno| errno.to_string())?, &[hash]),
        }
    }

    /// All refs, read in git's order: one that is packed meanwhile is then found in one place or the other.
    pub fn refs(&self) -> Result<RefTable> {
        let loose = self.loose_refs()?;
        let mut all = self.packed_refs()?.unwrap_or_default();
        all.0.extend(loose.0);
        Ok(all)
    }

    /// `HEAD`, and the refs that have a file of their own.
    pub fn loose_refs(&self) -> Result<RefTable> {
        refs::read_loose(&self.own.dir, &self.common.dir)
    }

    /// `None` if there is no file `packed-refs`.
    pub fn packed_refs(&self) -> Result<Option<RefTable>> {
        refs::read_packed(&self.common.dir)
    }

    /// The branches that linked worktrees have checked out, and those that are being rebased in any. Each comes with the
    /// path of the file that says so.
    pub fn branches_in_use(&self) -> Vec<(RelPath, RelPath)> {
        refs::branches_in_use(&self.common.dir)
    }

    /// The commit that is checked out, or `None` before the first. This reads only the refs on the way there.
    pub fn head(&self) -> Result<Option<ObjectId>, &'static str> {
        if self.has_reftable() {
            return Err("HEAD is in a reftable, which is not read");
        }
        let mut name = git_path(HEAD);
        for hop in 0..MAX_HOPS {
            let dir = if hop == 0 { &self.own } else { &self.common };
            let value = match dir.read(name.bytes(), MAX_REF)? {
                Some(text) => Some(text.trim_ascii().to_vec()),
                None => {
                    (self.common.read(PACKED_REFS, MAX_PACKED_REFS)?).and_then(|all| refs::find_packed(&all, &name))
                }
            };
            let Some(value) = value else { return Ok(None) };
            match refs::symbolic_target(&value) {
                Some(target) => name = target,
                None => return ObjectId::from_hex(&value).map(Some).map_err(|_| DAMAGED_HEAD),
            }
        }
        Err(DAMAGED_HEAD)
    }
}

impl GitDir<'_> {
    /// Pins the file at the relative `path`.
    pub fn file(&self, path: impl AsRef<[u8]>) -> Result<Object> {
        let path = RelPath::parse(path.as_ref())?;
        if (self.is_hidden)(&self.path.concat(&path)) {
            return Err(Errno::NOENT);
        }
        Ok(self.dir.inspect(&path)?.0)
    }

    /// Reads a file on the way from `HEAD` to its commit. Only a missing one is no error.
    fn read(&self, path: impl AsRef<[u8]>, limit: u64) -> Result<Option<Vec<u8>>, &'static str> {
        match self.file(path).and_then(|file| file.read_all(limit)) {
            Err(Errno::NOENT) => Ok(None),
            text => text.map(Some).map_err(|_| DAMAGED_HEAD),
        }
    }
}

impl GitPlaces {
    /// Where places lie in one another, the one that was added last counts.
    pub fn add(&mut self, absolute: RelPath, dir: Dir) {
        self.0.insert(0, (absolute, dir));
    }

    pub fn dirs(&self) -> impl Iterator<Item = &Dir> {
        self.0.iter().map(|(_, dir)| dir)
    }

    /// The repository that has its top at the absolute path `work_tree`.
    pub fn repository_at<'a>(&self, work_tree: &RelPath, is_hidden: IsHidden<'a>) -> Option<Repository<'a>> {
        let git_dir = git_dir_of(self, work_tree).ok()??;
        let own = self.open(&git_dir, is_hidden)?;
        let common = match common_dir_of(self, &git_dir).ok()? {
            Some(common_dir) => self.open(&common_dir, is_hidden)?,
            None => own.clone(),
        };
        Some(Repository { own, common })
    }

    fn open<'a>(&self, absolute: &RelPath, is_hidden: IsHidden<'a>) -> Option<GitDir<'a>> {
        let (place, path) = self.place_of(absolute)?;
        let dir = place.descend(&path).ok()?;
        Some(GitDir { dir, path, is_hidden })
    }

    /// The place that has the `absolute` path, and the path in there.
    fn place_of(&self, absolute: &RelPath) -> Option<(&Dir, RelPath)> {
        let (top, dir) = self.0.iter().find(|(top, _)| absolute.starts_with(top))?;
        Some((dir, absolute.below(top)))
    }
}

/// By absolute paths. What lies in none of the places is missing.
impl Files for GitPlaces {
    fn look(&self, path: &RelPath, limit: u64) -> Result<Entry, String> {
        let place = self.place_of(path);
        place.map_or(Ok(Entry::Missing), |(dir, path)| dir.look(&path, limit))
    }
}
