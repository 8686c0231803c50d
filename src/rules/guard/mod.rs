//! Applies the path rules to a real root.
//!
//! - [`RootConfig`] is what a configuration means for one root, and [`RootKind`] picks the preset's rules for it.
//! - [`RuleGuard`] is the door's [`Guard`](crate::contain::door::Guard). It judges each of the door's `actions`, and `git`
//!   has the exceptions that git needs in order to work.
//! - [`RootSurvey`] finds the further paths that the host's tools obey, such as a hooks path.
//! - [`ruling`] answers for one path, for those who have no guard.
//!
//! It reads the root, and outside it the user's git configs and the repositories above. It writes only its `memory`.

mod actions;
mod case;
mod cleared_names;
mod explain;
mod git;
mod memory;
mod modes;
mod open_files;
mod outside;
mod renames;
mod root_config;
mod root_kind;
mod survey;
#[cfg(test)]
mod tests;
mod turns;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Mutex, RwLock};

pub use explain::Explanation;
pub use git::config::{ConfigJudge, MAX_CONFIG};
pub use git::is_commit_input;
pub use memory::{GuardMemory, RememberedPath};
pub use modes::{AccessChange, harmless_mode, only_mode, rule_on_access};
pub use root_config::RootConfig;
pub use root_kind::RootKind;
pub use survey::{NewPlaces, PlannedFile, RootSurvey, guarded_location};

use crate::contain::door::Root;
use crate::contain::link::Scope;
use crate::rules::{HeldAs, Preset, Rule, Rules, Ruling, TOOL_SETTINGS};
use crate::sys::backing::{Kind, Owner, Stat};
use crate::sys::path::{RelPath, shell_word};
use cleared_names::ClearedNames;
use git::{Clones, Indexes, OwnLocks};
use turns::Turns;

pub struct RuleGuard {
    root: Arc<Root>,
    scope: Scope,
    /// Who everything appears to belong to.
    shown_owner: Option<Owner>,
    rules: RwLock<Arc<Rules>>,
    pub survey: Arc<RootSurvey>,
    pub configs: ConfigJudge,
    clones: Clones,
    /// The files, such as a `HEAD`, that would make a repository of their directory.
    stray_heads: Mutex<BTreeSet<RelPath>>,
    own_locks: OwnLocks,
    indexes: Indexes,
    cleared_names: ClearedNames,
    turns: Turns,
    git_changes: AtomicU64,
    written_unseen: Mutex<BTreeSet<String>>,
}

impl RuleGuard {
    pub fn new(
        root: Arc<Root>,
        rules: Rules,
        survey: Arc<RootSurvey>,
        scope: Scope,
        shown_owner: Option<Owner>,
    ) -> rustix::io::Result<Self> {
        Ok(Self {
            turns: Turns::new(&root)?,
            configs: ConfigJudge::new(&root, Arc::clone(&survey), rules.holds()),
            survey,
            root,
            scope,
            shown_owner,
            rules: RwLock::new(Arc::new(rules)),
            clones: Clones::default(),
            stray_heads: Mutex::default(),
            own_locks: OwnLocks::default(),
            indexes: Indexes::default(),
            cleared_names: ClearedNames::default(),
            git_changes: AtomicU64::new(0),
            written_unseen: Mutex::default(),
        })
    }

    pub fn rules(&self) -> Arc<Rules> {
        Arc::clone(&self.rules.read())
    }

    /// The rule against `change` to the directory at `path`, which has `stat`, whether it refuses or holds.
    pub fn rule_on_access(&self, path: &RelPath, stat: &Stat, change: AccessChange) -> Option<Rule> {
        let is_checkout = |file: &RelPath| self.clones.is_checked_out(&self.root, file);
        rule_on_access(&self.rules(), &self.root, path, stat, change, is_checkout)
    }

    /// The rule that keeps other users from writing to a directory at `path`.
    fn rule_against_others(&self, path: &RelPath) -> Option<Rule> {
        modes::rule_against_others(&self.rules(), &self.root, path)
    }

    /// The tools' settings that git has checked out in new repositories, the `HEAD` of each bare one that no rule
    /// covers, and the config of each that has replaced another. Each is escaped, and a directory stands for all in it.
    pub fn cloned_settings(&self) -> Vec<String> {
        let mut tops = self.stray_heads.lock().clone();
        tops.extend(self.configs.replacements.lock().iter().cloned());
        tops.retain(|path| self.root.dir().inspect(path).is_ok());
        for (path, kind) in self.clones.checkouts(&self.root) {
            if kind != Kind::Dir {
                tops.extend(self.top_of_settings(&path, kind));
            }
        }
        tops.iter().map(|top| top.to_string()).collect()
    }

    /// If the `kind` of thing at `path` is a tool's setting, the file or directory with the name that makes it one.
    fn top_of_settings(&self, path: &RelPath, kind: Kind) -> Option<RelPath> {
        let rules = self.rules();
        let is_setting = |path: &RelPath, kind| {
            let ruling = ruling(&rules, &self.root, path, kind, || false);
            ruling.is_some_and(|ruling| ruling.rule == Rule::Preset(TOOL_SETTINGS))
        };
        let mut above = (1..path.depth()).map(|depth| RelPath::from_iter(path.names().take(depth)));
        is_setting(path, kind).then(|| above.find(|dir| is_setting(dir, Kind::Dir)).unwrap_or(path.clone()))
    }

    /// Brings the preset's places up to date, for a change at `path`.
    fn before_change(&self, path: &RelPath) {
        if self.rules.read().set().preset == Preset::Agent {
            self.survey.before_change(path);
        }
    }

    /// How many requests have meant to change a file that may decide what the host's git commits.
    pub fn git_changes(&self) -> u64 {
        self.git_changes.load(Ordering::Relaxed)
    }

    /// Counts a request that does so in a way which its names do not give away.
    pub fn note_git_change(&self) {
        self.git_changes.fetch_add(1, Ordering::Relaxed);
    }

    /// Call this between requests, so that none is judged by a mix of old and new rules.
    pub fn replace_rules(&self, rules: Rules) {
        *self.rules.write() = Arc::new(rules);
        self.cleared_names.forget();
    }

    /// The strictest rule for the `kind` of thing that is at `path`, or would be. On a holding mount, what is held instead
    /// of refused has none: see [`Self::held_as`].
    pub fn ruling(&self, path: &RelPath, kind: Kind) -> Option<Ruling> {
        self.ruling_unless(path, kind, || self.clones.is_checked_out(&self.root, path))
    }

    /// How the preset guards a `kind` of thing at `path` on a holding mount, and by which rule.
    pub fn held_as(&self, path: &RelPath, kind: Kind) -> Option<(HeldAs, Rule)> {
        self.rules()
            .held_as(path, kind, || case::is_ignored_above(&self.root, path))
    }

    /// Whether callers must not learn of a `kind` of thing that the host has at `path`.
    pub fn hides_hosts(&self, path: &RelPath, kind: Kind) -> bool {
        let is_hidden = self.ruling(path, kind).is_some_and(|ruling| ruling.hides());
        is_hidden || matches!(self.held_as(path, kind), Some((HeldAs::Secret, _)))
    }

    /// The sentence that goes with whatever names a held change.
    pub fn how_to_review(&self) -> String {
        let when = self.root.layer().map_or("", |_| ", after rootbound apply");
        let root = shell_word(self.root.path());
        format!("to review{when}: rootbound held diff --root {root}")
    }

    /// The preset's rule for a file at `path`, whether it refuses or holds.
    fn preset_rule_on(&self, path: &RelPath) -> Option<Rule> {
        match self.ruling(path, Kind::File).map(|ruling| ruling.rule) {
            Some(rule @ Rule::Preset(_)) => Some(rule),
            _ => self.held_as(path, Kind::File).map(|(_, rule)| rule),
        }
    }

    /// Like [`Self::ruling`], with `is_checkout` as for [`ruling`].
    fn ruling_unless(&self, path: &RelPath, kind: Kind, is_checkout: impl FnOnce() -> bool) -> Option<Ruling> {
        let rules = self.rules();
        let here = ruling(&rules, &self.root, path, kind, is_checkout);
        // The host may add a file to a directory that an overlay has renamed. The rule for its real path holds too.
        let source = self.root.layer().and_then(|layer| layer.source_of(path));
        let there = source.and_then(|source| ruling(&rules, &self.root, &source, kind, || false));
        there.into_iter().chain(here).max_by_key(|ruling| ruling.restriction)
    }
}

/// The strictest of `rules` for a `kind` of thing at `path` in `root`. `is_checkout` says whether git has checked it out
/// in a new repository, and is asked only if that matters.
pub fn ruling(
    rules: &Rules,
    root: &Root,
    path: &RelPath,
    kind: Kind,
    is_checkout: impl FnOnce() -> bool,
) -> Option<Ruling> {
    let ignores_case = || case::is_ignored_above(root, path);
    let ruling = rules.ruling(path, kind, ignores_case)?;
    if ruling.rule.yields_to_checkout() && is_checkout() {
        // A rule that does not yield may have been standing behind that one.
        return rules.ruling_in_clone(path, kind, ignores_case);
    }
    Some(ruling)
}

/// Whether the directory `path` may be the top of a new repository that keeps its own settings.
///
/// The root's settings are the ones that the user's tools are sure to read. And some guarded paths have several names,
/// so that `hooks/x` in a clone called `.github` would be the outer project's. The preset lets no link stand in the
/// place of such a directory, which is how they are told here.
pub fn may_hold_clone(rules: &Rules, root: &Root, path: &RelPath) -> bool {
    let is_of_preset = |ruling: Ruling| matches!(ruling.rule, Rule::Preset(_));
    !path.is_root() && !ruling(rules, root, path, Kind::Link, || false).is_some_and(is_of_preset)
}
