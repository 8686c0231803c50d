//! Finds the directories of a repository by way of the files that point at them, and tells whether a directory is a git directory.

use gix_hash::ObjectId;

use super::{Entry, Files, MAX_TEXT, problem};
use crate::sys::path::{Name, RelPath, components};

/// Where the two directories of a repository are. They differ only for a linked worktree.
#[derive(Debug, Default, PartialEq)]
pub struct Location {
    /// Has the index and `HEAD`.
    pub git_dir: RelPath,
    /// Has the objects, the branches, the config and the hooks.
    pub common_dir: RelPath,
}

/// A file in which git says where another of its directories is.
#[derive(Clone, Copy)]
pub enum Pointer {
    /// `.git` in a linked worktree or a submodule. It names the git directory.
    DotGit,
    /// `commondir` in the git directory of a linked worktree. It names the repository.
    CommonDir,
    /// `gitdir` beside that. It names the worktree's `.git`.
    Backlink,
}

impl Pointer {
    /// Git follows a `.git` of up to this size.
    pub const MAX_SIZE: u64 = 1 << 20;

    /// The path in the `content` of such a file, as git reads it.
    pub fn text_in(self, content: &[u8]) -> Option<&[u8]> {
        let mut text = match self {
            Self::DotGit => content.strip_prefix(b"gitdir: ")?,
            Self::CommonDir => content,
            Self::Backlink => content.trim_ascii_end(),
        };
        while let [rest @ .., b'\n' | b'\r'] = text {
            text = rest;
        }
        Some(text)
    }
}

impl Location {
    /// `None` if git cannot take `work_tree` for the top of a repository. It errs towards finding one.
    pub fn of_work_tree(files: &dyn Files, work_tree: &RelPath) -> Result<Option<Self>, String> {
        let Some(git_dir) = git_dir_of(files, work_tree)? else {
            return Ok(None);
        };
        if files.look(&git_dir.with("HEAD"), MAX_TEXT)? == Entry::Missing {
            return Ok(None);
        }
        Self::of_git_dir(files, git_dir).map(Some)
    }

    pub fn of_git_dir(files: &dyn Files, git_dir: RelPath) -> Result<Self, String> {
        let common_dir = common_dir_of(files, &git_dir)?.unwrap_or_else(|| git_dir.clone());
        Ok(Self { git_dir, common_dir })
    }

    /// Whether git surely accepts these directories. If it does not, the repository around them takes in their work tree.
    pub fn is_sound(&self, files: &dyn Files) -> Result<bool, String> {
        for name in ["objects", "refs"] {
            if files.look(&self.common_dir.with(name), MAX_TEXT)? != (Entry::Directory { can_enter: true }) {
                return Ok(false);
            }
        }
        let head = files.text(&self.git_dir.with("HEAD"))?;
        Ok(head.starts_with(b"ref: refs/") || ObjectId::from_hex(head.trim_ascii_end()).is_ok())
    }

    /// The one that prevails comes last.
    pub fn config_files(&self) -> [RelPath; 2] {
        [self.common_dir.with("config"), self.git_dir.with("config.worktree")]
    }

    pub fn exclude_file(&self) -> RelPath {
        self.common_dir.with("info/exclude")
    }
}

/// The directory that `.git` in `work_tree` is, or names. That need not exist.
pub fn git_dir_of(files: &dyn Files, work_tree: &RelPath) -> Result<Option<RelPath>, String> {
    let dot_git = files.resolve(work_tree, b".git")?;
    match files.look(&dot_git, Pointer::MAX_SIZE)? {
        Entry::Missing => Ok(None),
        Entry::Directory { .. } => Ok(Some(dot_git)),
        Entry::Regular { content, .. } => {
            let text = Pointer::DotGit.text_in(&content);
            text.map(|text| files.resolve(work_tree, text)).transpose()
        }
        Entry::Special => Err(problem(&dot_git, "it is a link or a special file")),
    }
}

/// The directory that `commondir` in `git_dir` names, if there is such a file.
pub fn common_dir_of(files: &dyn Files, git_dir: &RelPath) -> Result<Option<RelPath>, String> {
    let Entry::Regular { content, .. } = files.look(&git_dir.with("commondir"), Pointer::MAX_SIZE)? else {
        return Ok(None);
    };
    let text = Pointer::CommonDir.text_in(&content);
    text.map(|text| files.resolve(git_dir, text)).transpose()
}

/// If `git_dir` is `REPOSITORY/worktrees/NAME`, where git keeps the files of a linked worktree, that repository.
pub fn repository_of_worktree(git_dir: &RelPath) -> Option<RelPath> {
    let worktrees = git_dir.parent();
    worktrees.is_named("worktrees").then(|| worktrees.parent())
}

/// Whether a directory that `has` some names may be a git directory, if only a damaged one.
pub fn may_be_git_dir(has: impl Fn(&str) -> bool) -> bool {
    has("HEAD") && (has("refs") || has("commondir"))
}

/// The `.git` that `path` is, or lies in.
pub fn dot_git_above(path: &RelPath) -> Option<RelPath> {
    let depth = path.names().position(|name| name.bytes() == b".git")?;
    Some(path.names().take(depth + 1).collect())
}

/// Where the path `text` leads from the directory `base`, by the text alone. `None` if it has a `..` after a name: were
/// that name a link, the kernel would take git somewhere else.
pub fn follow(base: &RelPath, text: &[u8]) -> Option<RelPath> {
    let base_depth = if text.starts_with(b"/") { 0 } else { base.depth() };
    let climbs = components(text).take_while(|part| *part == b"..").count();
    let start = base.names().take(base_depth.checked_sub(climbs)?);
    let rest = components(text).skip(climbs).map(|part| Name::new(part).ok());
    start.map(Some).chain(rest).collect()
}
