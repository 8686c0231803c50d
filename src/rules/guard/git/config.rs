//! A git config can name programs to run, so callers cannot write to one. Git needs to change it all the same. It does
//! that by renaming a new file onto it, which is the moment to look at the content.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;
use std::sync::Arc;

use lru::LruCache;
use parking_lot::Mutex;
use rustix::fs::Timespec;
use rustix::io::Errno;
use rustix::time::{ClockId, clock_gettime};

use crate::contain::door::{Approval, Dir, Named, Root};
use crate::git::Repository;
use crate::git::refs::{RefMove, git_path};
use crate::refusals::{self, Reason};
use crate::rules::guard::case;
use crate::rules::guard::survey::{RootSurvey, paths_tried_for};
use crate::rules::preset::git_config::Switches;
use crate::rules::{
    ConfigPast, PRIVATE_PREFIX, Routes, check_arrival, check_git_config, harmless_part, is_harmless_config,
};
use crate::sys::backing::{Identity, Kind, Stat, nanoseconds};
use crate::sys::path::{Name, RelPath};

pub const MAX_CONFIG: u64 = 1 << 20;
/// In any further repositories, what callers have set counts as the user's.
const MAX_REPOSITORIES: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// Judges changes to the git configs of one root, by their text and by what has happened to them before.
pub struct ConfigJudge {
    root: Root,
    survey: Arc<RootSurvey>,
    /// What is not harmless can be held, so nothing needs to be let through for the sake of a new clone.
    can_hold: bool,
    started: Timespec,
    /// By git directory, so that it follows a move, and ends if the host puts another repository there.
    own: Mutex<LruCache<(Identity, Option<i128>), OwnSettings>>,
    /// The configs of new repositories whose remotes differ from those of an earlier one at the same path.
    pub replacements: Mutex<BTreeSet<RelPath>>,
}

/// What this mount's callers have done to a config.
#[derive(Clone, Default)]
struct OwnSettings {
    routes: Routes,
    /// They have made it, where no other had been.
    is_new: bool,
    /// They have made its whole repository, as a clone does.
    is_cloned: bool,
    /// The branches that they have made in its reftable.
    branches: BTreeSet<RelPath>,
}

impl ConfigJudge {
    pub fn new(root: &Root, survey: Arc<RootSurvey>, can_hold: bool) -> Self {
        Self {
            root: root.clone(),
            survey,
            can_hold,
            // Files get their times from this clock.
            started: clock_gettime(ClockId::RealtimeCoarse),
            own: Mutex::new(LruCache::sparse(MAX_REPOSITORIES)),
            replacements: Mutex::default(),
        }
    }

    /// A caller has just made `git_dir`, as a bare repository or in an empty directory.
    pub fn note_clone(&self, git_dir: &RelPath) {
        if let Some(git_dir) = self.git_dir_of(&git_dir.with("config")) {
            let mut all = self.own.lock();
            all.get_or_insert_mut(git_dir, OwnSettings::default).is_cloned = true;
        }
    }

    /// Callers are making these `moves` in the reftable of `git_dir`.
    pub fn note_moves(&self, git_dir: &RelPath, moves: Vec<RefMove>) {
        let is_new_branch = |it: &RefMove| it.old.is_none() && it.name.bytes().starts_with(b"refs/heads/");
        if moves.iter().any(is_new_branch)
            && let Some(git_dir) = self.git_dir_of(&git_dir.with("config"))
        {
            let made = moves.into_iter().filter(is_new_branch).map(|it| it.name);
            let mut all = self.own.lock();
            all.get_or_insert_mut(git_dir, OwnSettings::default)
                .branches
                .extend(made);
        }
    }

    /// Approves renaming `new` onto `config` if only harmless settings differ. What lands is a copy of what was checked.
    pub fn approve_replacing(&self, config: &Named<'_>, new: &Named<'_>) -> refusals::Result<Approval> {
        let content = read(&new.parent.dir, new.name)?;
        self.approve_in_mount(config, Some(&content))?;
        // The rules hide every name with this prefix, so no caller can open the copy before it lands.
        let staged = format!("{PRIVATE_PREFIX}{}", crate::sys::random_hex::<8>()?);
        Ok(Approval::Copy(content, Name::new(staged.as_bytes())?.to_buf()))
    }

    /// Whether `config` may get the content `new`, or be removed.
    pub fn approve_in_mount(&self, config: &Named<'_>, new: Option<&[u8]>) -> refusals::Result<()> {
        let old = match read(&config.parent.dir, config.name) {
            Err(Errno::NOENT) => Vec::new(),
            old => old?,
        };
        let approved = self.approve(&config.path(), &old, new);
        approved.map_err(|problem| Reason::GitConfig(problem).at(config.path()).into())
    }

    /// Whether the config at `path` may change from `old` to `new`, or be removed. If so, what it loses is remembered.
    pub fn approve(&self, path: &RelPath, old: &[u8], new: Option<&[u8]>) -> Result<(), String> {
        // The survey could not read it, and would no longer guard what it names.
        if new.is_some_and(|new| new.len() as u64 > MAX_CONFIG) {
            return Err("the new git config is too large".into());
        }
        let (past, is_new) = self.past_of(path, old)?;
        let change = check_git_config(old, new.unwrap_or_default(), &past)?;
        if !is_new {
            self.keeps_remotes_in_root(path, old, new.unwrap_or_default())?;
        } else if let (Some(new), Some(earlier)) = (new, self.recall(path)?)
            && !earlier.is_empty()
            && check_arrival(new, earlier).is_err()
            && self.replacements.lock().insert(path.clone())
        {
            tracing::warn!("{path} has other remotes than the repository that was there before");
        }
        if past.is_of_worktree {
            return Ok(());
        }
        // An empty record still says that a repository which appears there is no new one.
        let is_emptied = !is_new && new.is_none_or(<[u8]>::is_empty);
        if is_emptied || !change.lost.is_empty() {
            let has_lost_remote = change.lost.remote_names().next().is_some();
            self.survey.memory().remember_config(path, change.lost)?;
            // From now on nothing may be made under that remote's name.
            if has_lost_remote {
                self.survey.await_all_daemons();
            }
        }
        if let Some(git_dir) = self.git_dir_of(path) {
            let mut all = self.own.lock();
            let own = all.get_or_insert_mut(git_dir, OwnSettings::default);
            own.routes = change.own;
            own.is_new = is_new;
        }
        Ok(())
    }

    /// A remote in the root is guarded only while the config names it. A caller could add it again, with hooks of its own.
    fn keeps_remotes_in_root(&self, path: &RelPath, old: &[u8], new: &[u8]) -> Result<(), String> {
        let git_dir = path.parent();
        if !self.survey.roots_git_dirs().contains(&git_dir) {
            return Ok(());
        }
        let kept = self.survey.remotes_in_root(new);
        let before = self.survey.remotes_in_root(old);
        match before.iter().find(|remote| !kept.contains(remote)) {
            Some(remote) => Err(format!(
                "it removes the remote at /{remote}, whose hooks would lose their guard"
            )),
            None => Ok(()),
        }
    }

    /// `old`, with as many of the changes in `new` as are harmless.
    pub fn harmless_part(&self, path: &RelPath, old: &[u8], new: &[u8]) -> Vec<u8> {
        match self.past_of(path, old) {
            Ok((past, _)) => harmless_part(old, new, &past),
            Err(_) => old.to_vec(),
        }
    }

    /// Whether the config `name` in `dir` may move with its repository, from the path `old` to `new`.
    pub fn approve_move(&self, dir: &Dir, name: Name<'_>, old: &RelPath, new: &RelPath) -> bool {
        let Ok(text) = read(dir, name) else { return false };
        // It may take the place of a repository that the user goes on working in.
        let is_the_users = !matches!(self.recall(&new.parent().with("config")), Ok(None));
        let switches = Switches {
            may_change_format: true,
            ..self.switches(new, !is_the_users)
        };
        let settings = crate::git::config::parse(&text).unwrap_or_default();
        let keeps_routes = |known: Option<Routes>| known.is_none_or(|known| check_arrival(&text, known).is_ok());
        let arrives = self.recall(new).is_ok_and(keeps_routes) && switches.check(&[], &settings).is_ok();
        // `approve` takes this for a removal, and forgets what callers have set. The config only moves, so that is put back.
        let own = self
            .git_dir_of(old)
            .and_then(|git_dir| Some((git_dir, self.own.lock().peek(&git_dir)?.clone())));
        let leaves = arrives && is_harmless_config(&text) && self.approve(old, &text, None).is_ok();
        if let Some((git_dir, settings)) = own {
            self.own.lock().put(git_dir, settings);
        }
        leaves
    }

    /// What is known of the config at `path`, besides its text `old`. Also says whether this mount's callers have made it.
    fn past_of(&self, path: &RelPath, old: &[u8]) -> Result<(ConfigPast<'_>, bool), String> {
        let (git_dir, name) = path.split_last().ok_or("the root is no config")?;
        let own = self
            .git_dir_of(path)
            .and_then(|git_dir| self.own.lock().get(&git_dir).cloned());
        let own = own.unwrap_or_default();
        // Without `--hold`, a new clone may have other remotes than a repository that was at its path before, and the user
        // is warned. The root's own repository gets no such exception, since the user is sure to push from it.
        let is_roots = || self.survey.roots_git_dirs().iter().any(|top| git_dir.starts_with(top));
        let starts_afresh = own.is_cloned && !self.can_hold && !is_roots();
        let lost = if starts_afresh { None } else { self.recall(path)? };
        let is_new = lost.is_none() && (own.is_new || old.is_empty());
        let mut known = self.survey.routes_beside(path);
        known.add(lost.unwrap_or_default());
        let tops = self.survey.tops_of_repository(&git_dir, old);
        let is_of_worktree = !name.bytes().eq_ignore_ascii_case(b"config");
        let is_callers = match is_of_worktree {
            true => own.is_new && (starts_afresh || self.recall(&git_dir.with("config"))?.is_none()),
            false => is_new,
        };
        let past = ConfigPast {
            known,
            switches: self.switches(path, is_callers),
            own: own.routes,
            is_new_repository: is_new && !self.can_hold,
            is_of_worktree,
            is_new_branch: Some(Box::new(move |branch| self.is_new_branch(&git_dir, branch))),
            is_repository_path: Some(Box::new(move |remote| {
                tops.iter().any(|top| self.is_repository_path(top, remote))
            })),
        };
        Ok((past, is_new))
    }

    /// For the config at `path`. `is_callers` says that this mount's callers have made its repository.
    fn switches(&self, path: &RelPath, is_callers: bool) -> Switches {
        Switches {
            may_change_format: is_callers || self.is_made_in_mount(&path.parent()),
            may_ignore_case: is_callers || case::is_ignored_above(&self.root, path),
            may_be_sparse: is_callers,
        }
    }

    /// Whether `git_dir` is younger than the mount. Without a birth time, it counts as that.
    pub fn is_made_in_mount(&self, git_dir: &RelPath) -> bool {
        let birth = self.git_dir_of(&git_dir.with("config")).and_then(|(_, birth)| birth);
        birth.is_none_or(|birth| birth >= nanoseconds(self.started))
    }

    fn recall(&self, path: &RelPath) -> Result<Option<Routes>, String> {
        self.survey.memory().recall_config(&self.survey.files.absolute(path))
    }

    /// The log of a branch is made with it, and appended to from then on. In a reftable it has no file of its own.
    fn is_new_branch(&self, git_dir: &RelPath, branch: &[u8]) -> bool {
        let Ok(branch) = RelPath::parse(branch) else {
            return false;
        };
        if let Ok(repository) = self.root.real().dir().descend(git_dir).map(Repository::at)
            && repository.uses_reftable() != Ok(false)
        {
            let name = git_path("refs/heads").concat(&branch);
            let is_own = |git_dir| {
                self.own
                    .lock()
                    .peek(&git_dir)
                    .is_some_and(|own| own.branches.contains(&name))
            };
            return self.git_dir_of(&git_dir.with("config")).is_some_and(is_own)
                || repository.refs().is_ok_and(|refs| refs.get(&name).is_none());
        }
        let log = git_dir.with("logs/refs/heads").concat(&branch);
        match self.root.real().dir().inspect(&log) {
            Ok((_, stat)) => stat
                .btime
                .is_none_or(|birth| nanoseconds(birth) > nanoseconds(self.started)),
            Err(_) => true,
        }
    }

    /// Whether `git push REMOTE` in the work tree `top` would find something at that path, if no remote had the name.
    fn is_repository_path(&self, top: &RelPath, remote: &[u8]) -> bool {
        let kind_at = |path: &RelPath| self.root.dir().inspect(path).map(|(_, stat)| stat.kind());
        paths_tried_for(remote).iter().any(|text| {
            let Ok(path) = RelPath::parse(text) else { return true };
            match kind_at(&top.concat(&path)) {
                Ok(Kind::Dir) => kind_at(&top.concat(&path).with("HEAD")) != Err(Errno::NOENT),
                found => !matches!(found, Err(Errno::NOENT | Errno::NOTDIR)),
            }
        })
    }

    /// What tells the directory of `config` from every other, wherever it moves.
    fn git_dir_of(&self, config: &RelPath) -> Option<(Identity, Option<i128>)> {
        let (dir, _) = self.root.dir().descend_to_parent(config).ok()?;
        let stat = dir.object().stat().ok()?;
        Some((stat.identity, stat.btime.map(nanoseconds)))
    }
}

/// Git flips the owner's execute bit of a new config, to find out whether the filesystem keeps modes.
pub fn is_mode_probe(config: &Stat, mode: Option<u32>) -> bool {
    mode.is_some_and(|mode| (mode ^ config.mode) & !0o100 == 0)
}

fn read(dir: &Dir, name: Name<'_>) -> rustix::io::Result<Vec<u8>> {
    dir.pin(name)?.read_all(MAX_CONFIG)
}
