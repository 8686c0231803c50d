//! What `git add -A` and `git commit -a` would take from one work tree.

use std::os::unix::ffi::OsStrExt;

use foldhash::HashMap;

use super::tracked::TrackedFiles;
use super::{Fate, GitScan};
use crate::contain::door::Dir;
use crate::git::config::{Effective, object_hash};
use crate::git::{Entry, Files, Ignores, Index, Location, MAX_TEXT, problem};
use crate::sys::path::{RelPath, absolute_spelling};

pub struct NextCommit<'a> {
    /// Has the repository's own files, as they are or as they were.
    source: &'a dyn Files,
    work_tree: RelPath,
    tracked: TrackedFiles<'a>,
    ignores: Ignores,
    /// The answers of [`Self::is_searched`] so far.
    searched: HashMap<RelPath, bool>,
}

impl<'a> NextCommit<'a> {
    /// `None` if the absolute path `work_tree` is not the top of a repository.
    pub fn of(scan: &'a GitScan, source: &'a dyn Files, work_tree: &RelPath) -> Result<Option<Self>, String> {
        let Some(location) = Location::of_work_tree(source, work_tree)? else {
            return Ok(None);
        };
        let config = Effective::read(source, &location, &scan.user)?;
        let hash = object_hash(source, &location.common_dir)?;
        let general = [
            users_ignore_file(&scan.host, source, work_tree, &config)?,
            source.text(&location.exclude_file())?,
        ];
        let index = Index::read(source, &location.git_dir, hash)?;
        Ok(Some(Self {
            source,
            work_tree: work_tree.clone(),
            tracked: TrackedFiles::new(&scan.host, work_tree, index, &config),
            ignores: Ignores::new(&general, config.is_true("core.ignoreCase")),
            searched: HashMap::default(),
        }))
    }

    /// The fate of the file at the absolute path `file`. All other paths here start at the top of the work tree.
    pub fn fate(&mut self, file: &RelPath) -> Result<Fate, String> {
        let path = file.below(&self.work_tree);
        // Ignore rules do not apply to a tracked file.
        if let Some(fate) = self.tracked.fate(&path) {
            return Ok(fate);
        }
        let is_added = self.is_searched(&path.parent())? && !self.is_ignored(&path, false)?;
        Ok(if is_added { Fate::Added } else { Fate::LeftOut })
    }

    /// Whether `git add -A` looks for new files in `dir`. No negated pattern brings back what is beneath an ignored one.
    fn is_searched(&mut self, dir: &RelPath) -> Result<bool, String> {
        if let Some(&known) = self.searched.get(dir) {
            return Ok(known);
        }
        let is_searched = dir.is_root()
            || (self.is_searched(&dir.parent())? && !self.is_ignored(dir, true)? && !self.is_nested(dir)?);
        if is_searched {
            self.refuse_stored_ignore_file(dir)?;
        }
        self.searched.insert(dir.clone(), is_searched);
        Ok(is_searched)
    }

    fn is_ignored(&mut self, path: &RelPath, is_dir: bool) -> Result<bool, String> {
        // Git does not follow a `.gitignore` that is a link either.
        let read = |file: &RelPath| self.source.text(&self.work_tree.concat(file));
        self.ignores.matches(path, is_dir, read)
    }

    /// Git takes a `.gitignore` from its object store if that is marked skip-worktree and cannot be opened. Objects are
    /// not read here, and such a file could negate any pattern.
    fn refuse_stored_ignore_file(&self, dir: &RelPath) -> Result<(), String> {
        let path = dir.with(".gitignore");
        let file = self.work_tree.concat(&path);
        if self.tracked.has_skip_worktree(path.bytes())
            && !matches!(self.source.look(&file, MAX_TEXT)?, Entry::Regular { .. })
        {
            return Err(problem(&file, "it is in the index only"));
        }
        Ok(())
    }

    /// Whether git leaves `dir` to another repository. One tracked file in it makes it an ordinary directory.
    fn is_nested(&self, dir: &RelPath) -> Result<bool, String> {
        if self.tracked.tracks_beneath(dir.bytes()) {
            return Ok(false);
        }
        if self.tracked.is_submodule(dir.bytes()) {
            return Ok(true);
        }
        let location = Location::of_work_tree(self.source, &self.work_tree.concat(dir))?;
        location.map_or(Ok(false), |location| location.is_sound(self.source))
    }
}

/// The text of `core.excludesFile`, where many users ignore `.env` once and for all.
fn users_ignore_file(host: &Dir, source: &dyn Files, top: &RelPath, config: &Effective<'_>) -> Result<Vec<u8>, String> {
    let Some(path) = config.ignore_file() else {
        return Ok(Vec::new());
    };
    if path.is_relative() || path.starts_with(top.on_host()) {
        let file = source.resolve(top, path.as_os_str().as_bytes());
        return file.map_or(Ok(Vec::new()), |file| source.text(&file));
    }
    // Outside the work tree, a link is the user's own: dotfiles are often kept that way.
    let file = path.canonicalize().ok().and_then(|real| absolute_spelling(&real));
    file.map_or(Ok(Vec::new()), |file| host.text(&file))
}
