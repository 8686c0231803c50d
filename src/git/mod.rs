//! Reads a git repository that a hostile caller may have written.
//!
//! Git itself is never started. Every file is opened from a pinned directory without following a link, everything has a
//! limit, and alternates are not followed. So nothing is read that lies outside the [`GitPlaces`].

mod ancestry;
mod head;
pub mod index;
mod index_layout;
mod objects;
mod packs;
mod pointers;
pub mod refs;
mod staged;

use rustix::io::{Errno, Result};

pub use objects::ObjectReader;
pub use pointers::read_pointer;
pub use staged::StagedFiles;

use crate::contain::door::{Dir, Object};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath};

/// Says whether a path inside one of the places must not be read.
pub type IsHidden<'a> = &'a dyn Fn(&RelPath) -> bool;

/// The directories in which git's files may be read, each with its absolute path.
#[derive(Default)]
pub struct GitPlaces(Vec<(RelPath, Dir)>);

#[derive(Clone)]
pub struct GitRepository<'a> {
    /// Has the index and `HEAD`.
    pub own: GitDirectory<'a>,
    /// Has the objects and the branches. It is another only for a linked worktree.
    pub common: GitDirectory<'a>,
}

#[derive(Clone)]
pub struct GitDirectory<'a> {
    pub dir: Dir,
    /// Its path inside its place.
    path: RelPath,
    is_hidden: IsHidden<'a>,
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
    pub fn repository_at<'a>(&self, work_tree: &RelPath, is_hidden: IsHidden<'a>) -> Option<GitRepository<'a>> {
        let (top, dot_git) = (self.open(work_tree, is_hidden)?.dir, Name::new(b".git").ok()?);
        let own_path = match top.stat(dot_git).ok()?.kind() {
            Kind::Dir => work_tree.join(dot_git),
            _ => read_pointer(&top, dot_git.bytes(), b"gitdir: ", work_tree)?,
        };
        let own = self.open(&own_path, is_hidden)?;
        let common = match read_pointer(&own.dir, b"commondir", b"", &own_path) {
            Some(common) => self.open(&common, is_hidden)?,
            None => own.clone(),
        };
        Some(GitRepository { own, common })
    }

    fn open<'a>(&self, absolute: &RelPath, is_hidden: IsHidden<'a>) -> Option<GitDirectory<'a>> {
        let (top, dir) = self.0.iter().find(|(top, _)| absolute.starts_with(top))?;
        let path = absolute.below(top);
        let dir = dir.descend(&path).ok()?;
        Some(GitDirectory { dir, path, is_hidden })
    }
}

impl GitDirectory<'_> {
    /// Pins the file at the relative `path`.
    pub fn file(&self, path: impl AsRef<[u8]>) -> Result<Object> {
        let path = RelPath::parse(path.as_ref())?;
        if (self.is_hidden)(&self.path.concat(&path)) {
            return Err(Errno::NOENT);
        }
        Ok(self.dir.inspect(&path)?.0)
    }
}

impl ObjectReader<'_> {
    /// For a reader from whom nothing in `git_dir` is hidden.
    pub fn of_whole(git_dir: &Dir) -> Self {
        let (dir, path, is_hidden) = (git_dir.clone(), RelPath::default(), &|_: &RelPath| false);
        Self::new(GitDirectory { dir, path, is_hidden })
    }
}

/// Whether some of its objects may lie in another repository, where an [`ObjectReader`] does not look.
pub fn borrows_objects(git_dir: &Dir) -> bool {
    let alternates = git_dir.inspect(&refs::git_path("objects/info/alternates"));
    alternates.is_ok_and(|(_, stat)| stat.size > 0)
}
