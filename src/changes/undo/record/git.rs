//! Notes what a change to one of git's files means: which refs move, what is staged, which stashes and settings there are.
//!
//! The files alone would not do for `undo`, since the host's git packs, joins and rewrites them at will. Git changes each by
//! a rename or a removal while it holds the lock, so the values before and after are exact, whatever the host does.

use gix_hash::ObjectId;
use rustix::io::Result;
use serde::{Deserialize, Serialize};

use super::content::AtRisk;
use super::keeper::UndoKeeper;
use super::log::{SeenObject, UndoStep};
use super::recorder::Recorder;
use crate::contain::door::{Dir, Object};
use crate::git::config::KeyChange;
use crate::git::index::{MAX_INDEX, StagedChange, is_only_refreshed};
use crate::git::refs::{
    HEAD, LogEntry, MAX_REF, RefMove, STASH, git_path, holds_refs, split_worktree, symbolic_target,
};
use crate::git::{Index, Repository, read_file};
use crate::sys::backing::{Stat, Version};
use crate::sys::path::{RelPath, ancestors};

/// A `worktree` is the path of its git directory in the repository's, which is empty for the main one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum GitEvent {
    Moves(Vec<RefMove>),
    /// What is checked out just before branches move or files are staged, and just after `HEAD` has moved.
    Head {
        worktree: RelPath,
        /// `None` if it is detached.
        branch: Option<RelPath>,
        /// In hexadecimal. `None` before the first commit.
        commit: Option<String>,
    },
    Staged {
        worktree: RelPath,
        changes: Vec<StagedChange>,
    },
    /// The stashes, the oldest first, before a change that may alter them.
    StashesBefore(Vec<LogEntry>),
    StashesAfter(Vec<LogEntry>),
    Settings {
        file: RelPath,
        changes: Vec<KeyChange>,
    },
    /// The run removes the file at this path of the root, which its own steps have not kept, since it has made it. The file
    /// with this number has it.
    Kept(RelPath, u64, Version),
    /// This file changes in a way that git's own work would not, so only what is kept of it can tell how.
    Untold(RelPath),
}

/// A file of a repository that is about to be replaced or removed.
struct GitFile<'a> {
    root: &'a Dir,
    repository: Repository<'static>,
    /// Its path in the repository.
    inner: RelPath,
    /// The file in the root that is to take its place.
    source: Option<&'a RelPath>,
}

impl UndoKeeper {
    /// Runs `change`, which renames `source` to `path`, or else removes `path`.
    pub(super) fn noting_git(
        &self,
        source: Option<&RelPath>,
        path: &RelPath,
        change: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let root = self.root.dir();
        let is_file = |path: &RelPath| root.inspect(path).is_ok_and(|(_, stat)| !stat.file_type.is_dir());
        let matters = may_mean_something(path) && (source.is_some() || is_file(path));
        let Some((top, repository)) = matters.then(|| repository_above(root, path)).flatten() else {
            return change();
        };
        let file = GitFile {
            inner: path.below(&top),
            root,
            repository,
            source,
        };
        let log = |event| {
            let repository = top.clone();
            self.recorder().log(&UndoStep::Git { repository, event })
        };
        // If the change fails these stay, and a reader takes them like those of a run that was killed before it.
        let events = file
            .events()
            .unwrap_or_else(|| vec![GitEvent::Untold(file.inner.clone())]);
        let is_about_stashes = events.iter().any(|it| matches!(it, GitEvent::StashesBefore(_)));
        let moves_head = events
            .iter()
            .any(|it| matches!(it, GitEvent::Moves(moves) if moves.iter().any(is_of_head)));
        events
            .into_iter()
            .try_for_each(log)
            .map_err(|errno| self.refuse(path, errno))?;
        change()?;
        let head = moves_head.then(|| file.head()).flatten();
        let stashes = is_about_stashes.then(|| file.stashes().map(GitEvent::StashesAfter));
        // Without these a reader is only more careful.
        let _ = head.into_iter().chain(stashes.flatten()).try_for_each(log);
        Ok(())
    }
}

impl Recorder<'_> {
    pub(super) fn log_removal_from_git(&mut self, path: &RelPath, object: &Object, stat: &Stat) -> Result<()> {
        let before = SeenObject::of(stat);
        let state = self.keep(object, stat, AtRisk::Name, path)?;
        let is_kept = state.is_some();
        let removed = path.clone();
        self.log(&UndoStep::Remove {
            path: removed,
            before,
            state,
        })?;
        if is_kept {
            return Ok(());
        }
        // In the `Remove`, a content would say that somebody else had edited the file.
        self.forget(before.key());
        let Some(file) = self
            .keep(object, stat, AtRisk::Name, path)?
            .and_then(|state| state.content)
        else {
            return Ok(());
        };
        self.log(&UndoStep::Git {
            repository: RelPath::default(),
            event: GitEvent::Kept(path.clone(), file, before.version),
        })
    }
}

/// This is asked for every rename and removal, so it goes by the name alone.
pub(super) fn may_mean_something(path: &RelPath) -> bool {
    let mut names = path.names().rev().map(|name| name.bytes());
    match names.next().unwrap_or_default() {
        b"HEAD" | b"index" | b"packed-refs" | b"config" | b"config.worktree" => true,
        name => !name.ends_with(b".lock") && names.any(|name| matches!(name, b"refs" | b"reftable")),
    }
}

/// Whether a file at `path` is kept when it is removed, even if the run has made it. Somebody else's commit may build on it.
pub(super) fn may_hold_history(path: &RelPath) -> bool {
    let mut names = path
        .names()
        .map(|name| name.bytes())
        .skip_while(|name| !name.ends_with(b".git"));
    let is_temporary = |name: &[u8]| name.ends_with(b".lock") || name.starts_with(b"tmp_") || name.starts_with(b".");
    names.next().is_some() && names.last().is_some_and(|name| !is_temporary(name))
}

/// The nearest repository above `path`, and where it is.
pub fn repository_above(root: &Dir, path: &RelPath) -> Option<(RelPath, Repository<'static>)> {
    ancestors(path).find_map(|top| Some((top.clone(), Repository::if_whole(root.descend(&top).ok()?)?)))
}

pub fn is_of_head(moved: &RefMove) -> bool {
    split_worktree(&moved.name).1 == git_path(HEAD)
}

impl GitFile<'_> {
    /// `None` if what is there, or what comes, cannot be understood.
    fn events(&self) -> Option<Vec<GitEvent>> {
        let (worktree, name) = split_worktree(&self.inner);
        let old = || read_file(self.repository.common_dir(), &self.inner, MAX_INDEX).ok();
        let new = || match self.source {
            Some(source) => read_file(self.root, source, MAX_INDEX).ok()?.map(Some),
            None => Some(None),
        };
        let mut events = Vec::new();
        match name.bytes() {
            b"index" => {
                let changes = self.staged_changes(old()?, new()?)?;
                if !changes.is_empty() {
                    events.extend(self.head());
                    events.push(GitEvent::Staged { worktree, changes });
                }
            }
            b"config" | b"config.worktree" => {
                let changes = KeyChange::between(&old()?.unwrap_or_default(), &new()?.unwrap_or_default())?;
                let file = self.inner.clone();
                events.push(GitEvent::Settings { file, changes });
            }
            b"logs/refs/stash" => events.push(GitEvent::StashesBefore(self.stashes()?)),
            _ if holds_refs(&self.inner) => {
                let new = new()?;
                let moves = self.repository.moves_if(&self.inner, new.as_deref()).ok()?;
                // To drop an older stash, git adds a table that moves no ref. When it only joins tables, none is added.
                let is_by_git = self.source.is_some_and(|source| source.is_named("tables.list.lock"));
                let adds_table = || old().flatten().zip(new).is_some_and(|(old, new)| new.starts_with(&old));
                let may_hide_stashes =
                    self.inner.bytes() == b"reftable/tables.list" && (!is_by_git || (moves.is_empty() && adds_table()));
                if may_hide_stashes || moves.iter().any(|it| it.name == git_path(STASH)) {
                    events.push(GitEvent::StashesBefore(self.stashes()?));
                }
                if moves
                    .iter()
                    .any(|it| is_of_head(it) || it.name.starts_with(&git_path("refs/heads")))
                {
                    events.extend(self.head());
                }
                events.extend((!moves.is_empty()).then_some(GitEvent::Moves(moves)));
            }
            _ => {}
        }
        Some(events)
    }

    /// The repository as the worktree has it to which the file belongs.
    fn worktree(&self) -> Option<(RelPath, Repository<'static>)> {
        let (place, _) = split_worktree(&self.inner);
        if place.is_root() {
            return Some((place, self.repository.clone()));
        }
        let mut all = self.repository.worktrees().ok()?.into_iter();
        all.find(|(other, _)| *other == place)
    }

    fn head(&self) -> Option<GitEvent> {
        let (worktree, repository) = self.worktree()?;
        let value = match repository.uses_reftable().ok()? {
            true => repository.refs().ok()?.get(&git_path(HEAD))?.into(),
            false => read_file(repository.git_dir(), &git_path(HEAD), MAX_REF).ok()??,
        };
        Some(GitEvent::Head {
            worktree,
            branch: symbolic_target(&value),
            commit: repository.head().ok()?.as_ref().map(ObjectId::to_string),
        })
    }

    fn staged_changes(&self, old: Option<Vec<u8>>, new: Option<Vec<u8>>) -> Option<Vec<StagedChange>> {
        let hash = self.repository.hash().ok()?;
        if old
            .as_ref()
            .zip(new.as_ref())
            .is_some_and(|(old, new)| is_only_refreshed(old, new, hash))
        {
            return Some(Vec::new());
        }
        let (_, worktree) = self.worktree()?;
        let read = |content: Option<Vec<u8>>| match content {
            Some(content) => Index::from_bytes(&content, 0, hash, worktree.git_dir()).ok(),
            None => Some(Index::empty(hash)),
        };
        let (mut old, mut new) = (read(old)?, read(new)?);
        // A directory that is one entry on both sides can be compared as it is.
        if old.differences(&new).iter().any(|path| path.ends_with(b"/")) {
            old.expand_sparse(&mut worktree.objects()).ok()?;
            new.expand_sparse(&mut worktree.objects()).ok()?;
        }
        Some(old.changes_to(&new))
    }

    /// Among files, `git stash` adds to the log before it moves the ref. Until then the new entry does not count.
    fn stashes(&self) -> Option<Vec<LogEntry>> {
        let mut stashes = self.repository.stashes(&mut self.repository.objects()).ok()?;
        if !stashes.is_empty() {
            let newest = self.repository.refs().ok()?.id(&git_path(STASH));
            let mut ids = stashes.iter().rev().map(|entry| entry.id);
            if ids.next() != newest && ids.next() == newest {
                stashes.pop();
            }
        }
        Some(stashes)
    }
}
