//! A repository whose directories are open, and the places in which one may be opened.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustix::io::Errno;

use super::refs::git_path;
use super::{Entry, Files, Index, common_dir_of, config, git_dir_of, host_dir};
use crate::contain::door::{Dir, Object};
use crate::sys::backing::Kind;
use crate::sys::failure::Outcome;
use crate::sys::path::RelPath;

/// Says whether a path inside one of the places must not be read.
type IsHidden<'a> = &'a dyn Fn(&RelPath) -> bool;

#[derive(Clone)]
pub struct Repository<'a> {
    /// Has the index and `HEAD`.
    pub(super) own: GitDir<'a>,
    /// Has the objects and the branches. It is another only for a linked worktree.
    pub(super) common: GitDir<'a>,
}

#[derive(Clone)]
pub(super) struct GitDir<'a> {
    pub dir: Dir,
    /// Its path inside its place.
    path: RelPath,
    is_hidden: IsHidden<'a>,
    /// An overlay's part of it, whose files count first.
    above: Option<Dir>,
    /// Files that count as its own, each with where it lies.
    pub added: BTreeMap<RelPath, (Dir, RelPath)>,
    /// One more, which has no name yet.
    pub coming: Option<(RelPath, Arc<Object>)>,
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
            above: None,
            added: BTreeMap::new(),
            coming: None,
        };
        let common = own.clone();
        Self { own, common }
    }

    /// The same, only if `git_dir` has the parts of a repository. What `HEAD` holds does not count: git accepts more
    /// spellings than it writes, and a caller must not be able to make a repository pass for ordinary files.
    pub fn if_whole(git_dir: Dir) -> Option<Self> {
        let kind_of = |name| git_dir.inspect(&git_path(name)).map(|(_, stat)| stat.kind());
        let has_head = kind_of("HEAD").is_ok_and(|kind| kind != Kind::Dir);
        let is_whole = has_head && kind_of("objects") == Ok(Kind::Dir) && kind_of("refs") == Ok(Kind::Dir);
        is_whole.then(|| Self::at(git_dir))
    }

    pub fn git_dir(&self) -> &Dir {
        &self.own.dir
    }

    pub fn common_dir(&self) -> &Dir {
        &self.common.dir
    }

    /// With the tables that `upper` has in place of its own.
    #[must_use]
    pub fn beneath(mut self, upper: Dir) -> Self {
        self.common.above = Some(upper);
        self.own = self.common.clone();
        self
    }

    /// As it will be once `content` is the file at `path` in the common directory.
    #[must_use]
    pub fn with_file(mut self, path: RelPath, content: Object) -> Self {
        self.common.coming = Some((path, Arc::new(content)));
        self
    }

    /// Whether this is a linked worktree's view of the repository.
    pub fn is_linked(&self) -> bool {
        !Arc::ptr_eq(self.own.dir.object(), self.common.dir.object())
    }

    /// The repository as each of its worktrees has it, with the path of that one's git directory in the common one. The
    /// main worktree comes first, with an empty path.
    pub fn worktrees(&self) -> Result<Vec<(RelPath, Self)>, Errno> {
        let with = |own| Self {
            own,
            common: self.common.clone(),
        };
        let mut all = vec![(RelPath::default(), with(self.common.clone()))];
        let top = git_path("worktrees");
        let mut names = match self.common.dir.descend(&top) {
            Err(Errno::NOENT | Errno::NOTDIR) => Vec::new(),
            dir => dir?.names()?,
        };
        names.sort_by(|one, other| one.0.cmp(&other.0));
        for (name, _) in names {
            let place = top.join(name.as_name());
            let dir = match self.common.dir.descend(&place) {
                Err(Errno::NOENT | Errno::NOTDIR) => continue,
                dir => dir?,
            };
            let path = self.common.path.concat(&place);
            let is_hidden = self.common.is_hidden;
            all.push((place, with(GitDir::new(dir, path, is_hidden))));
        }
        Ok(all)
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

    /// Pins the index, for [`Index::of_file`].
    pub fn index_file(&self) -> Result<Object, Errno> {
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
}

impl<'a> GitDir<'a> {
    /// As it is on the disk, with nothing laid over it.
    fn new(dir: Dir, path: RelPath, is_hidden: IsHidden<'a>) -> Self {
        Self {
            dir,
            path,
            is_hidden,
            above: None,
            added: BTreeMap::new(),
            coming: None,
        }
    }

    /// Pins the file at the relative `path`.
    pub fn file(&self, path: impl AsRef<[u8]>) -> Result<Object, Errno> {
        let path = RelPath::parse(path.as_ref())?;
        if (self.is_hidden)(&self.path.concat(&path)) {
            return Err(Errno::NOENT);
        }
        if let Some((_, content)) = self.coming.as_ref().filter(|it| it.0 == path) {
            return content.pin_again();
        }
        if let Some((dir, source)) = self.added.get(&path) {
            return Ok(dir.inspect(source)?.0);
        }
        let above = self.above.as_ref().and_then(|dir| dir.inspect(&path).ok());
        Ok(above.map_or_else(|| self.dir.inspect(&path), Ok)?.0)
    }

    /// `None` if nothing is at `path`. Anything but a regular file is an error.
    pub fn read(&self, path: impl AsRef<[u8]>, limit: u64) -> Result<Option<Vec<u8>>, Errno> {
        match self.file(path) {
            Err(Errno::NOENT) => Ok(None),
            file => file?.read_all(limit).map(Some),
        }
    }
}

impl GitPlaces {
    /// For a command that tells only the user, and so may follow a linked worktree to wherever its repository is.
    pub fn whole_host() -> Outcome<Self> {
        Ok(Self(vec![(RelPath::default(), host_dir()?)]))
    }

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
        Some(GitDir::new(dir, path, is_hidden))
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
