//! What lands without a review: the harmless keys of a git config, the files that tie a worktree or a submodule to a
//! guarded git directory in the root, a new `alternates` that names nothing, and Jujutsu's way to its usual git directory.
//! What lands is a copy of the bytes that were checked.

use std::sync::Arc;

use rustix::io::{Errno, Result};

use super::HeldFiles;
use super::entries::Entries;
use super::host::Host;
use super::record::HeldEntry;
use super::view::View;
use crate::changes::trees;
use crate::contain::door::{Effect, Guard, Serial};
use crate::rules::guard::{MAX_CONFIG, with};
use crate::rules::{HeldAs, is_harmless_config, same_settings};
use crate::sys::backing::Kind;
use crate::sys::path::{Name, RelPath, components};

pub(super) struct Harmless {
    pub host: Arc<Host>,
    pub store: Arc<HeldFiles>,
    pub entries: Entries,
    pub view: Arc<View>,
    pub serial: Arc<Serial>,
    pub is_read_only: bool,
}

impl Harmless {
    /// Whether a file with this name may turn out harmless.
    fn may_land(name: Name<'_>) -> bool {
        matches!(
            name.bytes(),
            b"config" | b"config.worktree" | b".git" | b"gitdir" | b"commondir" | b"alternates" | b"git_target"
        )
    }

    /// The last descriptor that could write to the file at `path` has been closed.
    pub(super) fn land_closed(&self, path: &RelPath) {
        if path.names().next_back().is_some_and(Self::may_land) && self.store.had_entry(path) {
            // What is harmless depends on the names around it, so none may be made or moved meanwhile. If any of this
            // fails, the file stays held.
            if let Ok(_serial) = self.serial.lock()
                && let Ok(_turn) = self.host.guard.take_turn(Effect::Renames)
            {
                let _ = self.land_if_harmless(path);
            }
        }
    }

    pub(super) fn land_if_harmless(&self, path: &RelPath) -> Result<()> {
        let may_land = !self.is_read_only && path.names().next_back().is_some_and(Self::may_land);
        if !may_land || self.host.guard.ruling(path, Kind::File).is_some() {
            return Ok(());
        }
        let editing = self.entries.edit()?;
        self.view.refresh(path)?;
        let host = self.host.find(path)?;
        let entry = self.entries.applying(path, host.as_ref().map(|host| &host.1))?;
        let Some(
            entry @ HeldEntry {
                file: Some(id),
                secret: false,
                ..
            },
        ) = &entry
        else {
            return Ok(());
        };
        let (held, stat) = self.store.file(id)?;
        let new = held.read_all(MAX_CONFIG)?;
        let old = host.as_ref().map(|(host, _)| host.read_all(MAX_CONFIG)).transpose()?;
        let held_as = self.host.held_as(path, Kind::File);
        let harmless = match held_as {
            Some(HeldAs::GitConfig) => self.harmless_config(path, old.as_deref().unwrap_or_default(), &new),
            Some(HeldAs::Git) if self.may_tie(path, old.as_deref(), &new) => new.clone(),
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
                self.host.guard.survey().await_all_daemons();
            }
        }
        // If the keys are the same and their order is not, the host's order is the one that has been checked.
        if harmless != new && same_settings(&harmless, &new) {
            return editing.log.put(path, None);
        }
        let (landed, stat) = self.host.find(path)?.ok_or(Errno::NOENT)?;
        let host = self.host.version_of(path, &landed, &stat);
        editing.log.put(path, Some(HeldEntry { host, ..entry.clone() }))
    }

    /// `old`, with those of the changes in `new` that are harmless. What it thereby loses is remembered.
    fn harmless_config(&self, path: &RelPath, old: &[u8], new: &[u8]) -> Vec<u8> {
        let configs = self.host.guard.configs();
        let harmless = configs.harmless_part(path, old, new);
        match configs.approve(path, old, Some(&harmless)) {
            Ok(()) => harmless,
            Err(_) => old.to_vec(),
        }
    }

    /// Whether the host's file at `path` may go without a review, because it could have landed without one.
    pub(super) fn may_remove_from_host(&self, path: &RelPath) -> bool {
        let Some(text) = self
            .hosts_text(path)
            .filter(|_| path.names().next_back().is_some_and(Self::may_land))
        else {
            return false;
        };
        match self.host.held_as(path, Kind::File) {
            Some(HeldAs::GitConfig) => self.host.guard.configs().approve(path, &text, None).is_ok(),
            Some(HeldAs::Settings) => self.is_usual_git_target(path, &text),
            Some(HeldAs::Git) if path.bytes().ends_with(b"/.git") => self.is_tie(path, &text),
            // Git in a container takes every worktree for deleted, as it knows them by other paths.
            Some(HeldAs::Git) => self.is_tie(path, &text) && self.is_worktree_gone(&parent_of(path)),
            _ => false,
        }
    }

    /// Claude's own sandbox makes this file in order to cover it, and leaves it behind. `apply` would not land it.
    fn is_empty_alternates(&self, path: &RelPath, text: &[u8]) -> bool {
        text.is_empty() && path.bytes().ends_with(b"objects/info/alternates") && self.host.root.layer().is_none()
    }

    /// Jujutsu runs git on the directory that this file names. These two are guarded ones.
    fn is_usual_git_target(&self, path: &RelPath, text: &[u8]) -> bool {
        let ending = with(&RelPath::default(), ".jj/repo/store/git_target");
        let is_target = path.names().rev().take(4).eq(ending.names().rev());
        is_target && matches!(text, b"git" | b"../../../.git") && self.host.root.layer().is_none()
    }

    /// Whether the file at `path` may change from one tie, or from nothing, to the tie `new`.
    fn may_tie(&self, path: &RelPath, old: Option<&[u8]>, new: &[u8]) -> bool {
        let dir = parent_of(path);
        let git_dir = new
            .strip_prefix(b"gitdir: ")
            .and_then(|text| self.target_of(&dir, text));
        self.is_tie(path, new)
            && old.is_none_or(|old| self.is_tie(path, old))
            && git_dir.is_none_or(|git_dir| {
                old == Some(new) || self.host.guard.unguarded_but_obeyed(&dir, &git_dir).is_none()
            })
    }

    /// Whether the worktree with the git directory `git_dir` has been deleted.
    fn is_worktree_gone(&self, git_dir: &RelPath) -> bool {
        let Some(text) = self.hosts_text(&with(git_dir, "gitdir")) else {
            return true;
        };
        self.target_of(git_dir, &text)
            .is_some_and(|dot_git| matches!(self.host.find(&dot_git), Ok(None)))
    }

    /// Whether a file at `path` with `text` sends the host's git only to directories that are guarded.
    fn is_tie(&self, path: &RelPath, text: &[u8]) -> bool {
        // `apply` lands no such file, so in an overlay it stays held until it has been handed on to the root.
        let Some((dir, name)) = path.split_last().filter(|_| self.host.root.layer().is_none()) else {
            return false;
        };
        let common = self.repository_of_worktree(&dir);
        match name.bytes() {
            b"commondir" => common.is_some() && self.target_of(&dir, text) == common,
            b"gitdir" => {
                let is_dot_git = |target: RelPath| target.depth() > 1 && target.bytes().ends_with(b"/.git");
                common.is_some() && self.target_of(&dir, text).is_some_and(is_dot_git)
            }
            // The root's own `.git` decides what the user's git takes for the repository.
            b".git" if !dir.is_root() => {
                let git_dir = text
                    .strip_prefix(b"gitdir: ")
                    .and_then(|text| self.target_of(&dir, text));
                git_dir.is_some_and(|git_dir| self.may_be_work_tree_of(&dir, &git_dir))
            }
            _ => false,
        }
    }

    fn may_be_work_tree_of(&self, work_tree: &RelPath, git_dir: &RelPath) -> bool {
        let common = self.repository_of_worktree(git_dir);
        let is_submodule = || {
            let names: Vec<_> = git_dir.names().map(Name::bytes).collect();
            let modules = names.iter().rposition(|name| *name == b"modules");
            modules.is_some_and(|at| at + 1 < names.len() && self.is_git_dir(&git_dir.names().take(at).collect()))
        };
        if !self.is_git_dir(git_dir) || (common.is_none() && !is_submodule()) {
            return false;
        }
        // A hook may read its commands from a file in the work tree. The preset guards the usual ones wherever that is,
        // except among packages. The user's own patterns may be meant for such files, and may not reach the new place.
        let is_as_guarded = self.host.held_as(&with(work_tree, ".husky"), Kind::File).is_some()
            && self
                .host
                .guard
                .rules()
                .set()
                .protect
                .iter()
                .all(|pattern| pattern.starts_with('!'));
        let is_harmless = |config: RelPath| match self.hosts_text(&config) {
            Some(text) => is_harmless_config(&text),
            None => matches!(self.host.find(&config), Ok(None)),
        };
        let configs = [
            with(common.as_ref().unwrap_or(git_dir), "config"),
            with(git_dir, "config.worktree"),
        ];
        is_as_guarded || configs.into_iter().all(is_harmless)
    }

    /// If `dir` is `worktrees/NAME` in a guarded git directory, that directory.
    fn repository_of_worktree(&self, dir: &RelPath) -> Option<RelPath> {
        let worktrees = dir.split_last()?.0;
        let (repository, name) = worktrees.split_last()?;
        (name.bytes() == b"worktrees" && self.is_git_dir(&repository)).then_some(repository)
    }

    /// Whether `dir` exists, is reached without a link, and has the rules of a git directory.
    fn is_git_dir(&self, dir: &RelPath) -> bool {
        let is_guarded = |file| self.host.held_as(&with(dir, file), Kind::File).is_some();
        self.host.held_as(&with(dir, "config"), Kind::File) == Some(HeldAs::GitConfig)
            && ["config.worktree", "commondir", "hooks/pre-commit"]
                .into_iter()
                .all(is_guarded)
            && self.host.root.dir().descend(dir).is_ok()
    }

    /// The path in the root that one line of `text` names from `dir`. A `..` counts only at the start, where no link
    /// can change what it means.
    fn target_of(&self, dir: &RelPath, text: &[u8]) -> Option<RelPath> {
        let text = text.strip_suffix(b"\n").unwrap_or(text);
        if text.iter().any(u8::is_ascii_control) {
            return None;
        }
        if text.starts_with(b"/") {
            let absolute = RelPath::parse(text)
                .ok()
                .filter(|path| path.starts_with(&self.host.scope.root))?;
            return Some(absolute.below(&self.host.scope.root));
        }
        let ups = components(text).take_while(|part| *part == b"..").count();
        let start: RelPath = dir.names().take(dir.depth().checked_sub(ups)?).collect();
        let rest: Result<RelPath> = components(text).skip(ups).map(Name::new).collect();
        Some(start.concat(&rest.ok()?))
    }

    fn hosts_text(&self, path: &RelPath) -> Option<Vec<u8>> {
        let (object, stat) = self.host.find(path).ok()??;
        if self.host.is_secret(path, &stat) {
            return None;
        }
        object.read_all(MAX_CONFIG).ok()
    }
}

fn parent_of(path: &RelPath) -> RelPath {
    path.split_last().map(|(parent, _)| parent).unwrap_or_default()
}
