//! What lands without a review: the harmless keys of a git config, the files that point a worktree or a submodule at a
//! guarded git directory in the root, a new `alternates` that names nothing, and Jujutsu's way to its usual git directory.
//! What lands is a copy of the bytes that were checked.

use std::sync::Arc;

use rustix::io::{Errno, Result};

use super::host::Host;
use super::record::HeldEntry;
use super::view::View;
use crate::changes::trees;
use crate::contain::door::{Effect, Guard, Serial};
use crate::git::{Location, Pointer, follow, repository_of_worktree};
use crate::rules::guard::MAX_CONFIG;
use crate::rules::{HeldAs, is_harmless_config, same_settings};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath};

pub(super) struct Harmless {
    pub host: Arc<Host>,
    pub view: Arc<View>,
    /// The root's lock, for what lands outside any request. It is taken before the store's lock.
    pub serial: Serial,
    pub is_read_only: bool,
}

impl Harmless {
    /// Whether a file with this name may turn out harmless.
    fn may_land(path: &RelPath) -> bool {
        let names = [
            "config",
            "config.worktree",
            ".git",
            "gitdir",
            "commondir",
            "alternates",
            "git_target",
        ];
        names.iter().any(|name| path.is_named(name))
    }

    /// The last descriptor that could write to the file at `path` has been closed.
    pub(super) fn land_closed(&self, path: &RelPath) {
        if Self::may_land(path) && self.view.store.had_entry(path) {
            // What is harmless depends on the names around it, so none may be made or moved meanwhile. If any of this
            // fails, the file stays held.
            if let Ok(_serial) = self.serial.lock()
                && let Ok(_turn) = self.host.guard.take_turn(Effect::Renames)
            {
                let _ = self.land_if_harmless(path);
            }
        }
    }

    /// Writes to the root as much of the held file at `path` as needs no review. The caller must keep other names from being
    /// made or moved meanwhile, since what is harmless depends on them.
    pub(super) fn land_if_harmless(&self, path: &RelPath) -> Result<()> {
        let may_land = !self.is_read_only && Self::may_land(path);
        // What can be held has no ruling here. So this is a rule that refuses outright, such as one of the user's.
        if !may_land || self.host.guard.ruling(path, Kind::File).is_some() {
            return Ok(());
        }
        let editing = self.view.entries.edit()?;
        self.view.refresh(path)?;
        let host = self.host.find(path)?;
        let entry = self.view.entries.applying(path, host.as_ref().map(|host| &host.1))?;
        let Some(entry) = entry else { return Ok(()) };
        let (Some(id), false) = (&entry.file, entry.secret) else {
            return Ok(());
        };
        let (held, stat) = self.view.store.file(id)?;
        let new = held.read_all(MAX_CONFIG)?;
        let old = host.as_ref().map(|(host, _)| host.read_all(MAX_CONFIG)).transpose()?;
        let held_as = self.host.held_as(path, Kind::File);
        let harmless = match held_as {
            Some(HeldAs::GitConfig) => self.harmless_config(path, old.as_deref().unwrap_or_default(), &new),
            Some(HeldAs::Git) if self.may_point(path, old.as_deref(), &new) => new.clone(),
            Some(HeldAs::Git) if old.is_none() && self.is_empty_alternates(path, &new) => Vec::new(),
            Some(HeldAs::Settings) if old.is_none() && self.is_usual_git_target(path, &new) => new.clone(),
            _ => return Ok(()),
        };
        // A config may hold a token, so it keeps the host's mode.
        let like = host.map_or(stat, |(_, host)| host);
        if old.as_ref() != Some(&harmless) {
            editing.land(path, |dir, name| trees::write_file(&harmless, &like, dir, name))?;
            // The directory is a work tree now, so its hooks may lie in it.
            if path.bytes().ends_with(b"/.git") {
                self.host.guard.survey.await_all_daemons();
            }
        }
        // If the keys are the same and their order is not, the host's order is the one that has been checked.
        if harmless != new && same_settings(&harmless, &new) {
            return editing.log.put(path, None);
        }
        let (landed, stat) = self.host.find(path)?.ok_or(Errno::NOENT)?;
        let host = self.host.version_of(path, &landed, &stat);
        editing.log.put(path, Some(HeldEntry { host, ..entry }))
    }

    /// `old`, with those of the changes in `new` that are harmless. What it thereby loses is remembered.
    fn harmless_config(&self, path: &RelPath, old: &[u8], new: &[u8]) -> Vec<u8> {
        let configs = &self.host.guard.configs;
        let harmless = configs.harmless_part(path, old, new);
        match configs.approve(path, old, Some(&harmless)) {
            Ok(()) => harmless,
            Err(_) => old.to_vec(),
        }
    }

    /// Whether the host's file at `path` may go without a review, because it could have landed without one.
    pub(super) fn may_remove_from_host(&self, path: &RelPath) -> bool {
        if !Self::may_land(path) {
            return false;
        }
        let Some(text) = self.hosts_text(path) else {
            return false;
        };
        match self.host.held_as(path, Kind::File) {
            Some(HeldAs::GitConfig) => self.host.guard.configs.approve(path, &text, None).is_ok(),
            Some(HeldAs::Settings) => self.is_usual_git_target(path, &text),
            Some(HeldAs::Git) if path.bytes().ends_with(b"/.git") => self.is_safe_pointer(path, &text),
            // Git in a container takes every worktree for deleted, as it knows them by other paths.
            Some(HeldAs::Git) => self.is_safe_pointer(path, &text) && self.is_worktree_gone(&path.parent()),
            _ => false,
        }
    }

    /// Claude's own sandbox makes this file in order to cover it, and leaves it behind. `apply` would not land it.
    fn is_empty_alternates(&self, path: &RelPath, text: &[u8]) -> bool {
        text.is_empty() && path.bytes().ends_with(b"objects/info/alternates") && self.host.root.layer().is_none()
    }

    /// Jujutsu runs git on the directory that this file names. These two are guarded ones.
    fn is_usual_git_target(&self, path: &RelPath, text: &[u8]) -> bool {
        let ending = RelPath::default().with(".jj/repo/store/git_target");
        let is_target = path.names().rev().take(4).eq(ending.names().rev());
        is_target && matches!(text, b"git" | b"../../../.git") && self.host.root.layer().is_none()
    }

    /// Whether the file at `path` may change from one safe pointer, or from nothing, to the safe pointer `new`.
    fn may_point(&self, path: &RelPath, old: Option<&[u8]>, new: &[u8]) -> bool {
        if !self.is_safe_pointer(path, new) || old.is_some_and(|old| !self.is_safe_pointer(path, old)) {
            return false;
        }
        // A directory that gets a `.git` becomes a work tree, and the host's git may then run files that are in it.
        match self.target_of(path, Pointer::DotGit, new) {
            Some(git_dir) if old != Some(new) => {
                self.host.guard.unguarded_but_obeyed(&path.parent(), &git_dir).is_none()
            }
            _ => true,
        }
    }

    /// Whether the worktree with the git directory `git_dir` has been deleted.
    fn is_worktree_gone(&self, git_dir: &RelPath) -> bool {
        let backlink = git_dir.with("gitdir");
        self.hosts_text(&backlink).is_none_or(|text| {
            let dot_git = self.target_of(&backlink, Pointer::Backlink, &text);
            dot_git.is_some_and(|dot_git| matches!(self.host.find(&dot_git), Ok(None)))
        })
    }

    /// Whether a file at `path` with `text` sends the host's git only to directories that are guarded.
    fn is_safe_pointer(&self, path: &RelPath, text: &[u8]) -> bool {
        let dir = path.parent();
        let common = || self.repository_of_worktree(&dir);
        let target = |pointer| self.target_of(path, pointer, text);
        match path.names().next_back().map(Name::bytes) {
            // `apply` lands no such file, so in an overlay it stays held until it has been handed on to the root.
            _ if self.host.root.layer().is_some() => false,
            Some(b"commondir") => common().is_some_and(|common| target(Pointer::CommonDir) == Some(common)),
            Some(b"gitdir") => common()
                .and(target(Pointer::Backlink))
                .is_some_and(|it| it.bytes().ends_with(b"/.git")),
            // The root's own `.git` decides what the user's git takes for the repository.
            Some(b".git") if !dir.is_root() => {
                target(Pointer::DotGit).is_some_and(|git_dir| self.may_be_work_tree_of(&dir, &git_dir))
            }
            _ => false,
        }
    }

    fn may_be_work_tree_of(&self, work_tree: &RelPath, git_dir: &RelPath) -> bool {
        let common = self.repository_of_worktree(git_dir);
        let is_submodule = || {
            let names: Vec<_> = git_dir.names().map(Name::bytes).collect();
            let modules = names.iter().rposition(|name| *name == b"modules");
            modules
                .is_some_and(|at| at + 1 < names.len() && self.is_guarded_git_dir(&git_dir.names().take(at).collect()))
        };
        if !self.is_guarded_git_dir(git_dir) || (common.is_none() && !is_submodule()) {
            return false;
        }
        // A hook may read its commands from a file in the work tree. The preset guards the usual ones wherever that is,
        // except among packages. The user's own patterns may be meant for such files, and may not reach the new place.
        let rules = self.host.guard.rules();
        let is_as_guarded = self.host.held_as(&work_tree.with(".husky"), Kind::File).is_some()
            && rules.set().protect.iter().all(|pattern| pattern.starts_with('!'));
        let is_harmless = |config: RelPath| match self.hosts_text(&config) {
            Some(text) => is_harmless_config(&text),
            None => matches!(self.host.find(&config), Ok(None)),
        };
        let location = Location {
            git_dir: git_dir.clone(),
            common_dir: common.unwrap_or_else(|| git_dir.clone()),
        };
        is_as_guarded || location.config_files().into_iter().all(is_harmless)
    }

    /// If `dir` is `worktrees/NAME` in a guarded git directory, that directory.
    fn repository_of_worktree(&self, dir: &RelPath) -> Option<RelPath> {
        repository_of_worktree(dir).filter(|repository| self.is_guarded_git_dir(repository))
    }

    /// Whether `dir` exists, is reached without a link, and has the rules of a git directory.
    fn is_guarded_git_dir(&self, dir: &RelPath) -> bool {
        let others = ["config.worktree", "commondir", "hooks/pre-commit"];
        let is_guarded = |file| self.host.held_as(&dir.with(file), Kind::File).is_some();
        self.host.held_as(&dir.with("config"), Kind::File) == Some(HeldAs::GitConfig)
            && others.into_iter().all(is_guarded)
            && self.host.dir(dir).is_ok()
    }

    /// The path in the root that the `pointer` file at `path` names, if its `content` is one line just as git writes it.
    fn target_of(&self, path: &RelPath, pointer: Pointer, content: &[u8]) -> Option<RelPath> {
        let line = content.strip_suffix(b"\n").unwrap_or(content);
        if line.iter().any(u8::is_ascii_control) {
            return None;
        }
        let text = pointer.text_in(line).filter(|text| line.ends_with(text))?;
        let target = follow(&path.parent(), text)?;
        if text.starts_with(b"/") {
            target.inside(&self.host.scope.root)
        } else {
            Some(target)
        }
    }

    fn hosts_text(&self, path: &RelPath) -> Option<Vec<u8>> {
        let (object, stat) = self.host.find(path).ok()??;
        if self.host.is_secret(path, &stat) {
            return None;
        }
        object.read_all(MAX_CONFIG).ok()
    }
}
