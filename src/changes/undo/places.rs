//! Judges an `undo` by the places that the host's config and links point at, as they will be once it is done.
//!
//! Unlike a guarded name, such a place was an ordinary one before something pointed at it, and is again while that pointer
//! is gone. Any caller may have written there meanwhile. So what a run has kept comes back to such a place only if it was
//! guarded when it was kept, and no pointer comes back that would make the host obey what lies unguarded now.

use std::sync::Arc;

use rustix::io::Errno;

use super::{Provenance, Rewind};
use crate::changes::diff::{Item, PathChange};
use crate::contain::door::is_acl;
use crate::rules::guard::{self, AccessChange, MAX_CONFIG, PlannedFile, RootSurvey};
use crate::rules::{
    Preset, Restriction, {ConfigPast, Rule, Rules, check_git_config},
};
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

impl Rewind {
    /// A survey of the root as the changes would leave it. Only the preset asks it.
    pub(super) fn survey_after(&self) -> Arc<RootSurvey> {
        if !self.has_preset() {
            return Arc::clone(&self.survey);
        }
        let planned = |change: &PathChange| (change.path.clone(), self.planned(change));
        // A file that only gets its old time is one that stays, and is judged as such.
        let replaces = |change: &&PathChange| !self.is_only_time(change, &self.origins[&change.path]);
        self.survey
            .after(self.changes.iter().filter(replaces).map(planned).collect())
    }

    fn planned(&self, change: &PathChange) -> Option<PlannedFile> {
        let (then, origin) = change.new.as_ref().zip(self.origins.get(&change.path))?;
        let (store, root) = (self.span.store.clone(), self.root.dir().clone());
        let (kept, survivor) = (origin.kept, origin.survivor.as_ref().map(|item| item.at.clone()));
        let read = move || match kept {
            Some((run, file)) => store.file(run, file)?.read_all(MAX_CONFIG),
            None => root
                .inspect(survivor.as_ref().ok_or(Errno::NOENT)?)?
                .0
                .read_all(MAX_CONFIG),
        };
        Some(PlannedFile {
            stat: then.stat,
            link: then.link.clone(),
            read: Box::new(read),
        })
    }

    /// The rule that will guard `then`, if that did not guard it where and when it was kept.
    pub(super) fn later_guard(&self, then: &Item, origin: &Provenance) -> Option<Rule> {
        let from = origin.kept_from.as_ref().or(origin.now_at.as_ref()).unwrap_or(&then.at);
        let keeper = self.span.runs.iter().find(|run| Some(run.number) == origin.kept_by);
        // A mount destroys nothing at a guarded place. An `undo` may, and says where.
        if keeper.is_some_and(|run| run.header.guarded.binary_search(from).is_ok()) {
            return None;
        }
        // The user may have given that run a free hand there.
        let bound_keeper = |set| keeper.is_none_or(|run| run.header.rules.contains(set));
        self.rules.iter().filter(|it| bound_keeper(&it.set)).find_map(|rules| {
            let after = self.guard_on(&rules.after, &then.at, then)?;
            let earlier = match keeper {
                Some(_) => &rules.by_name,
                None => &rules.now,
            };
            let before = self.guard_on(earlier, from, then);
            // Whether a file may move between guarded names is for `crossings` to say.
            let is_by_name = !then.is_dir() && self.guard_on(&rules.by_name, &then.at, then).as_ref() == Some(&after);
            (!is_by_name && before.as_ref() != Some(&after)).then_some(after)
        })
    }

    /// Whether `change` takes back what a mount may do to a git config, as in a git directory that is named `.bare`.
    pub(super) fn differs_harmlessly(&self, change: &PathChange) -> bool {
        let is_config = |rules| {
            let ruling = self.ruling(rules, &change.path, Kind::File);
            ruling.is_some_and(|it| it.restriction == Restriction::GitConfig)
        };
        let text = |item: &Option<Item>| {
            let file = item.as_ref().filter(|item| item.stat.is_regular())?;
            self.read(file, MAX_CONFIG).ok()
        };
        self.rules
            .iter()
            .any(|rules| is_config(&rules.now) && is_config(&rules.after))
            && text(&change.new)
                .zip(text(&change.old))
                .is_some_and(|(then, now)| check_git_config(&then, &now, &ConfigPast::default()).is_ok())
    }

    /// The paths, in order, at which the changes replace what is guarded, though not by its name.
    pub(super) fn replaced_at_guarded_places(&self) -> Vec<RelPath> {
        let is_at_place = |old: &&Item| {
            let guard = |rules| self.guard_on(rules, &old.at, old);
            self.rules
                .iter()
                .any(|rules| guard(&rules.now) != guard(&rules.by_name))
        };
        let replaced = self.changes.iter().filter_map(|change| change.old.as_ref());
        replaced.filter(is_at_place).map(|old| old.at.clone()).collect()
    }

    /// The rule for something like `item` at `path`. Of a directory, what is guarded is who may use it.
    fn guard_on(&self, rules: &Rules, path: &RelPath, item: &Item) -> Option<Rule> {
        match item.stat.kind() {
            Kind::Dir => {
                guard::rule_on_access(rules, &self.root, path, &item.stat, AccessChange::OwnerOrAcl, |_| false)
            }
            kind => self.ruling(rules, path, kind).map(|ruling| ruling.rule),
        }
    }

    /// The directory that `change` brings back, without the mode, owner and ACLs that a caller could not give it there.
    /// `None` if it can come back as it was.
    pub(super) fn with_safe_access(&self, change: &PathChange) -> Option<(Item, Rule)> {
        let (then, origin) = change.new.as_ref().zip(self.origins.get(&change.path))?;
        if !then.is_dir() || self.is_moved_whole(&change.path, then, origin) {
            return None;
        }
        let mut safe = then.clone();
        safe.xattrs.retain(|(name, _)| !is_acl(name));
        match change.old.as_ref().filter(|old| old.is_dir()) {
            Some(old) => {
                safe.xattrs.extend(old.acls());
                safe.xattrs.sort();
                (safe.stat.mode, safe.stat.uid, safe.stat.gid) = (old.stat.mode, old.stat.uid, old.stat.gid);
            }
            None => safe.stat.mode = guard::harmless_mode(then.stat.mode),
        }
        let access = match safe.has_owner_and_acls_of(then, self.privileged) {
            true => AccessChange::Mode(then.stat.mode),
            false => AccessChange::OwnerOrAcl,
        };
        let against = |rules| guard::rule_on_access(rules, &self.root, &change.path, &safe.stat, access, |_| false);
        self.rules.iter().find_map(|rules| against(&rules.after))?;
        let rule = self.later_guard(then, origin)?;
        Some((safe, rule))
    }

    /// The unguarded files that a restored link, `.git` file or config would make the host's tools obey, and why each is
    /// refused.
    pub(super) fn newly_obeyed(&self) -> Vec<(RelPath, String)> {
        if !self.has_preset() {
            return Vec::new();
        }
        let refusal = |(path, kind): (RelPath, Kind)| {
            let rule = self.rules.iter().find_map(|rules| {
                let is_guarded = |rules| self.ruling(rules, &path, kind);
                is_guarded(&rules.after)
                    .filter(|by| by.restriction != Restriction::Hidden && is_guarded(&rules.now).is_none())
            })?;
            let why = format!(
                "any caller may have written it, and what comes back would make your tools obey it ({}); move it aside \
                 first, and back afterwards if you trust it",
                rule.rule
            );
            Some((path, why))
        };
        let files = self.survey_after().new_places().files();
        files.into_iter().filter_map(refusal).collect()
    }

    /// Lets later mounts know of the restored links into package directories, as if one of them had made those.
    pub(super) fn admit_links(&self) {
        if !self.has_preset() {
            return;
        }
        for then in self.changes.iter().filter_map(|change| change.new.as_ref()) {
            if let Some(text) = &then.link
                && self.survey.may_expose_packages(&then.at, text)
            {
                // What lies there has been judged.
                let _ = self.survey.admit_link(&self.root, &then.at, text, RelPath::clone);
            }
        }
    }

    fn has_preset(&self) -> bool {
        self.span.rule_sets().iter().any(|set| set.preset == Preset::Agent)
    }
}
