//! What the rules say to each action of the door. Renames are in `renames`.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use super::git::{config, hidden, locked_config, may_steer_commit, spare_worktrees};
use super::{AccessChange, RuleGuard, may_hold_clone, only_mode, ruling};
use crate::contain::door::{
    Access, Action, Approval, Browse, Change, Effect, Found, Guard, Listing, Located, Named, New, Turn,
};
use crate::contain::link::Verdict;
use crate::contain::tree::{Mark, NodeId};
use crate::refusals::{Error, Reason, Refusal, Result};
use crate::rules::{Preset, Restriction, Rule, Ruling};
use crate::sys::backing::{Caller, Identity, Kind, Stat};
use crate::sys::path::{Name, RelPath};

/// How many names of a directory that cannot be removed are looked at. Other requests wait meanwhile, and a caller can try
/// again and again.
const MAX_NAMES: usize = 64;

impl Guard for RuleGuard {
    fn inner(&self) -> Option<&dyn Guard> {
        None
    }

    fn has_rules(&self) -> bool {
        !self.rules.read().is_empty()
    }

    fn take_turn(&self, effect: Effect) -> Result<Option<Box<dyn Turn + '_>>> {
        let timed_out = |_| Reason::TurnTimeout.at(RelPath::default());
        Ok(match effect {
            // `link` and `symlink` need no turn: the door holds its serial lock for them, as it does for `rename`.
            Effect::Adds if self.has_rules() => Some(Box::new(self.turns.to_add().map_err(timed_out)?)),
            Effect::Renames if self.has_rules() => Some(Box::new(self.turns.to_rename().map_err(timed_out)?)),
            _ => None,
        })
    }

    fn check(&self, access: &Access, caller: Caller, action: &Action<'_>) -> Result<Approval> {
        if !self.has_rules() {
            return Ok(Approval::Full);
        }
        if may_steer_commit(access, action) {
            self.note_git_change();
        }
        match *action {
            Action::Inspect => {}
            Action::Show(dir, name, kind, how) => return self.check_show(caller, dir, name, kind, how),
            Action::Read(id) => self.check_read(access, id)?,
            Action::Change(found, change) => {
                let checked = match change {
                    Some(change) if found.stat.kind() == Kind::Dir => self.check_change_of_dir(access, found, change),
                    _ => self.check_change(access, found, only_mode(change)),
                };
                // `chmod -R` sets the mode of every file, also where it stays the same.
                if checked.is_err() && only_mode(change) == Some(found.stat.mode) {
                    return self.check_read(access, found.id).map(|()| Approval::NameOnly);
                }
                checked?
            }
            Action::Add(at, new, kind, source) => return self.check_add(access, caller, at, new, kind, source),
            Action::Remove(at, removed) => self.check_remove(at, removed)?,
            Action::Rename(renaming) => return self.check_rename(renaming),
        }
        Ok(Approval::Full)
    }

    fn done(&self, action: &Action<'_>) {
        match *action {
            _ if !self.has_rules() => {}
            Action::Add(at, _, kind, _) => self.note_added(at, kind),
            Action::Remove(at, _) => {
                let path = at.path();
                self.own_locks.remove(&path);
                self.clones.take(&path);
            }
            Action::Rename(renaming) => {
                let old = renaming.from.path();
                let new = renaming.to.path();
                self.own_locks.remove(&old);
                if renaming.legs().any(|(_, _, moved)| moved.kind() == Kind::Dir) {
                    self.cleared_names.forget();
                }
                if [&old, &new].iter().any(|path| self.work_tree_of(path).is_some()) {
                    self.survey.await_all_daemons();
                }
                self.clones.note_renamed(&self.root, &old, &new, renaming.is_exchange);
            }
            _ => {}
        }
    }

    fn why_not_empty(&self, at: &Named<'_>) -> Option<Refusal> {
        if !self.has_rules() {
            return None;
        }
        self.hidden_leftover(at).unwrap_or(None)
    }

    fn hides_link(&self, path: &RelPath) -> bool {
        self.has_rules() && self.ruling(path, Kind::Link).is_some_and(|by| by.hides())
    }
}

impl RuleGuard {
    /// The strictest rule for a node, and the path that it is for. A request on a file does not say which of its
    /// names was used, so all that are known count. Fails if none is.
    pub fn ruling_for(&self, access: &Access, id: NodeId) -> Result<Option<(RelPath, Ruling)>> {
        self.ruling_of_at_least(Restriction::GitConfig, access, id)
    }

    /// The same, but it may miss a rule that is less strict than `least`. A read, for one, cares only about hiding.
    fn ruling_of_at_least(&self, least: Restriction, access: &Access, id: NodeId) -> Result<Option<(RelPath, Ruling)>> {
        let (identity, mut paths, older, is_known) = {
            let tree = access.tree();
            let paths = tree.recent_paths(id);
            let mut older = Vec::new();
            if tree.has_older_names(id) {
                older.extend(tree.older_paths(id, self.cleared_names.up_to(id, least)));
            }
            let is_known = !paths.is_empty() || tree.older_paths(id, Mark::default()).next().is_some();
            (tree.identity(id)?, paths, older, is_known)
        };
        if !is_known {
            return Err(Error::STALE);
        }
        if least == Restriction::GitConfig {
            paths.iter().for_each(|path| self.before_change(path));
        }
        // Older names that no rule covers are marked, and skipped from then on. A file in a new clone, or the caller's own
        // `config.lock`, can lose its exception at any time, so such a name is never marked.
        let is_clear = |path: &RelPath| {
            let rulings = [
                self.ruling_unless(path, identity.kind, || false),
                self.lock_ruling(path),
            ];
            let is_held = least == Restriction::GitConfig && self.held_as(path, identity.kind).is_some();
            !is_held && rulings.iter().flatten().all(|ruling| ruling.restriction < least)
        };
        let cleared = older.iter().take_while(|(_, path)| is_clear(path)).count();
        if let Some((mark, _)) = older[..cleared].last() {
            self.cleared_names.advance(id, least, *mark);
        }
        paths.extend(older.into_iter().skip(cleared).map(|(_, path)| path));
        let rulings = paths
            .into_iter()
            .filter_map(|path| self.ruling_on(&path, identity).map(|ruling| (path, ruling)));
        Ok(rulings.max_by_key(|(_, ruling)| ruling.restriction))
    }

    /// The paths of a node under which a change may have to be held, and whether the node has more than one name.
    pub fn paths_that_may_be_held(&self, access: &Access, id: NodeId) -> (Vec<RelPath>, bool) {
        let tree = access.tree();
        let mut paths = tree.recent_paths(id).to_vec();
        let has_several = paths.len() > 1 || tree.has_older_names(id);
        if tree.has_older_names(id) {
            let older = tree.older_paths(id, self.cleared_names.up_to(id, Restriction::GitConfig));
            paths.extend(older.map(|(_, path)| path));
        }
        (paths, has_several)
    }

    /// The strictest rule for `object`, which is at `path`.
    pub(super) fn ruling_on(&self, path: &RelPath, object: Identity) -> Option<Ruling> {
        match self.ruling(path, object.kind) {
            None if !self.own_locks.contains(path, object) => self.lock_ruling(path),
            ruling => ruling,
        }
    }

    /// If `path` is the lock of a git config, the rule for any such lock that is not the callers' own.
    pub(super) fn lock_ruling(&self, path: &RelPath) -> Option<Ruling> {
        Some(Restriction::Protected.by(self.preset_rule_on(&locked_config(path)?)?))
    }

    fn check_show(&self, caller: Caller, dir: &Located, name: Name<'_>, kind: Kind, how: Browse) -> Result<Approval> {
        let path = dir.path.join(name);
        let rule = match self.ruling(&path, kind) {
            Some(ruling) if ruling.hides() => ruling.rule,
            _ => return Ok(Approval::Full),
        };
        if how == Browse::List || !hidden::is_git(caller) {
            return Err(Reason::HiddenName(rule).at(path).into());
        }
        let stat = dir.dir.stat(name)?;
        if hidden::shows_metadata(self, caller, &path, &stat) {
            return Ok(Approval::NameOnly);
        }
        Err(Reason::Hidden(rule).at(path).into())
    }

    /// The refusal that names a hidden file in the directory `at`, unless its caller can see something there too.
    /// Programs such as git try to remove directories that they know to be in use, and that is not worth a line.
    fn hidden_leftover(&self, at: &Named<'_>) -> rustix::io::Result<Option<Refusal>> {
        let dir = at.parent.dir.pin_dir(at.name)?;
        let dir_path = at.path();
        let mut refusal = None;
        let mut seen = 0;
        Listing::open(dir.object())?.read(0, 0, |entry| {
            let Ok(name) = Name::new(entry.name) else {
                return Ok::<_, rustix::io::Errno>(true);
            };
            let path = dir_path.join(name);
            let ruling = self.ruling(&path, dir.stat(name)?.kind());
            refusal = ruling
                .filter(|ruling| ruling.hides())
                .map(|Ruling { rule, .. }| Reason::HoldsHidden { path, rule }.at(dir_path.clone()));
            seen += 1;
            Ok(refusal.is_some() && seen < MAX_NAMES)
        })?;
        Ok(refusal)
    }

    fn check_read(&self, access: &Access, id: NodeId) -> Result<()> {
        match self.ruling_of_at_least(Restriction::Hidden, access, id) {
            Ok(Some((path, ruling))) if ruling.hides() => Err(refuse(ruling, path)),
            // Rules match paths, and a lookup that finds a file hidden drops the node's path. A caller with an older
            // descriptor could use that to leave the node pathless, so that no rule matches. Refuse such a node outright.
            Err(stale) if access.tree().node(id)?.was_hidden() => Err(stale),
            _ => Ok(()),
        }
    }

    fn check_change(&self, access: &Access, found: &Found, only_mode: Option<u32>) -> Result<()> {
        if found.pinned.is_writable() && self.rules().holds() {
            self.check_write(access, found.id)?;
        }
        let is_probe = config::is_mode_probe(&found.stat, only_mode);
        match self.ruling_for(access, found.id) {
            Ok(Some((_, ruling))) if ruling.restriction == Restriction::GitConfig && is_probe => Ok(()),
            Ok(Some((path, ruling))) => Err(refuse(ruling, path)),
            // The file has names that are not known here, and any of them may be protected.
            Err(stale) if found.stat.nlink > 0 && !found.pinned.is_writable() => Err(stale),
            _ => Ok(()),
        }
    }

    fn check_change_of_dir(&self, access: &Access, dir: &Found, change: &Change<'_>) -> Result<()> {
        self.check_change(access, dir, None)?;
        if !self.rules().holds()
            && let Some((path, change)) = self.access_change(access, dir, change)
            && let Some(rule) = self.rule_on_access(&path, &dir.stat, change)
        {
            return Err(Reason::Protected(rule).at(path).into());
        }
        Ok(())
    }

    /// The path of the directory `dir`, and what `change` does to who may use it.
    pub fn access_change(&self, access: &Access, dir: &Found, change: &Change<'_>) -> Option<(RelPath, AccessChange)> {
        if self.rules().set().preset == Preset::None {
            return None;
        }
        let path = access.tree().path(dir.id).ok()?;
        let attribute = |wanted: &OsStr| {
            let all = self.root.dir().descend(&path).ok()?.object().xattrs().ok()?;
            all.into_iter()
                .find(|(name, _)| name == wanted.as_bytes())
                .map(|(_, value)| value)
        };
        let change = AccessChange::of(change, &dir.stat, attribute)?;
        Some((path, change))
    }

    /// `source` is the file that a hard link is made to.
    fn check_add(
        &self,
        access: &Access,
        caller: Caller,
        at: &Named<'_>,
        new: &New<'_>,
        kind: Kind,
        source: Option<&Found>,
    ) -> Result<Approval> {
        let path = at.path();
        self.before_change(&path);
        let approval = self.check_new_name(caller, at, &path, new, kind)?;
        let text = match (new, source) {
            (New::Symlink(text), _) => Some(text.to_vec()),
            (_, Some(source)) => {
                let tree = access.tree();
                tree.node(source.id)?.link().and_then(Verdict::text).map(Vec::from)
            }
            _ => None,
        };
        if let Some(text) = text {
            let checked = self.check_link(&path, &text, RelPath::clone);
            checked.map_err(|reason| reason.at(path.clone()))?;
        }
        // Another name would be a way around the source's rule.
        if let Some(source) = source {
            self.check_change(access, source, None)?;
        }
        if kind == Kind::Dir {
            self.check_arrival(&path, &path)?;
            if self.rule_against_others(&path).is_some() {
                return Ok(Approval::ClosedToOthers);
            }
        }
        Ok(approval)
    }

    fn check_new_name(
        &self,
        caller: Caller,
        at: &Named<'_>,
        path: &RelPath,
        new: &New<'_>,
        kind: Kind,
    ) -> Result<Approval> {
        let Some(found) = self.ruling(path, kind) else {
            return Ok(Approval::Full);
        };
        match new {
            // libgit2 makes an empty config before it fills one in the usual way.
            New::File(_) if found.restriction == Restriction::GitConfig && at.name.bytes() == b"config" => {
                Ok(Approval::NameOnly)
            }
            New::Symlink(text) if found.rule.allows_symlink(text) => Ok(Approval::Full),
            _ if found.rule.yields_to_checkout() && self.is_checkout(caller, at, path) => {
                // A rule that does not yield may be standing behind that one.
                match ruling(&self.rules(), &self.root, path, kind, || true) {
                    Some(other) => Err(refuse(other, path.clone())),
                    None => Ok(Approval::Full),
                }
            }
            _ => Err(refuse(found, path.clone())),
        }
    }

    /// Whether a link with `text` may come to be at `path`. `now_at` says where a path is that moves with it.
    pub(super) fn check_link(
        &self,
        path: &RelPath,
        text: &[u8],
        now_at: impl Fn(&RelPath) -> RelPath,
    ) -> std::result::Result<(), Reason> {
        if self.rules().set().preset == Preset::None || !self.survey.may_expose_packages(path, text) {
            return Ok(());
        }
        let admitted = self.survey.admit_link(&self.root, path, text, now_at);
        admitted.map_err(|path| Reason::CrossesRule {
            path,
            rule: Rule::Own("settings behind a link into a package directory"),
        })
    }

    /// Whether git is making `path` in a repository that was made through the mount.
    fn is_checkout(&self, caller: Caller, at: &Named<'_>, path: &RelPath) -> bool {
        // The clone may have been moved since it was made, so its place is judged now.
        let work_tree = self.clones.work_tree_above(&self.root, path);
        let is_in_clone = work_tree.is_some_and(|top| may_hold_clone(&self.rules(), &self.root, &top));
        // What is under the name already is the host's, whatever git means to check out there.
        is_in_clone && hidden::is_git(caller) && matches!(at.parent.dir.find(at.name), Ok(None))
    }

    fn note_added(&self, at: &Named<'_>, kind: Kind) {
        let path = at.path();
        self.note_stray_head(&path, kind);
        if kind == Kind::Dir && at.name.bytes() == b".git" {
            if at.parent.dir.names().is_ok_and(|names| names.len() == 1) {
                self.clones.add_work_tree(&self.root, &at.parent.path);
                self.configs.note_clone(&path);
            }
            // The parent is a work tree now, and a relative `core.hooksPath` may name files in it.
            self.survey.await_all_daemons();
        } else if kind == Kind::Dir && at.name.bytes().ends_with(b".git") {
            self.configs.note_clone(&path);
        } else if locked_config(&path).is_some()
            && let Ok(lock) = at.parent.dir.stat(at.name)
        {
            self.own_locks.add(path, lock.identity);
        } else if !self.clones.is_empty() && self.ruling(&path, kind).is_some_and(|by| by.rule.yields_to_checkout()) {
            // `check_new_name` lets such a name be made only by git, in a new clone.
            self.clones.add_checkout(&self.root, &path);
            if kind == Kind::Link {
                self.survey.disregard_link(&path);
            }
            if self.top_of_settings(&path, kind).is_some_and(|top| top == path) {
                tracing::warn!("{path} has come with a new repository, and nobody has reviewed those settings");
            }
        }
    }

    fn check_remove(&self, at: &Named<'_>, removed: &Stat) -> Result<()> {
        let path = at.path();
        self.before_change(&path);
        match self.ruling_on(&path, removed.identity) {
            Some(ruling) if ruling.restriction == Restriction::GitConfig => self.configs.approve_in_mount(at, None)?,
            Some(ruling) if !ruling.rule.is_symlink_probe() => return Err(refuse(ruling, path)),
            _ => {}
        }
        spare_worktrees(self, &path)
    }
}

pub(super) fn refuse(ruling: Ruling, path: RelPath) -> Error {
    let reason = match ruling.restriction {
        Restriction::Hidden => Reason::Hidden(ruling.rule),
        Restriction::Protected | Restriction::GitConfig => Reason::Protected(ruling.rule),
    };
    reason.at(path).into()
}
