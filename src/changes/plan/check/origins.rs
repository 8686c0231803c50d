//! Judges what comes back to the root by who can have written it.
//!
//! A log of changes cannot tell the host from the callers of another mount. But no caller can write at a guarded path. So a
//! file may land at one only if it was found there, or under the same rule. Otherwise a run could move `.git/hooks` aside,
//! delete a hook that another caller has put there, move the directory back, and have `undo` plant that hook.
//!
//! Some paths are guarded only while a config or a link points at them, such as a `core.hooksPath`. At other times any
//! caller may write there. So a copy comes back to such a path only if it was guarded when the copy was made.

use std::sync::Arc;

use super::git_state::comes_unchecked;
use super::obeyed::survey_after;
use crate::changes::diff::unreadable;
use crate::changes::plan::{Origin, Policy, Proof, Source, Step};
use crate::changes::{Change, Item};
use crate::contain::door::{is_acl, walk};
use crate::contain::link;
use crate::rules::guard::{self, AccessChange, MAX_CONFIG, RootSurvey};
use crate::rules::{ConfigPast, Restriction, Rule, RuleSet, Rules, Site, check_git_config};
use crate::sys::backing::Kind;
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, RelPath};

pub(super) struct Origins<'a> {
    policy: &'a Policy,
    rules: Vec<RulesOverTime<'a>>,
    pub survey_after: Option<Arc<RootSurvey>>,
}

/// One set of rules. What it guards depends on where the root's configs and links point.
struct RulesOverTime<'a> {
    set: &'a RuleSet,
    /// As if they pointed nowhere. This much has been guarded at all times.
    by_name: Rules,
    now: &'a Rules,
    /// Once the plan has been written.
    after: Rules,
}

/// Why what was at one path must not come to another.
enum Crossing {
    /// It is a link, and would lead out of the root from there.
    LeadsOut,
    Rule(Rule),
}

impl<'a> Origins<'a> {
    /// Takes out of `steps` the copies that must not come back, so that all else still can. Returns their paths too, each
    /// with the reason.
    pub fn leave_out_untrusted(policy: &'a Policy, steps: &mut Vec<Step>) -> Outcome<(Self, Vec<(RelPath, String)>)> {
        let mut left_out = Vec::new();
        // What is left out stays as it is now, and may point at other places than what would have come back.
        let origins = loop {
            let origins = Self::new(policy, steps).map_err(Failure::bad_input)?;
            let count = steps.len();
            steps.retain(|step| {
                let Some(why) = origins.why_left_out(step) else {
                    return true;
                };
                left_out.push((step.change.path.clone(), why));
                false
            });
            if steps.len() == count {
                break origins;
            }
        };
        // A directory comes back in any case, but not with a mode, an owner or an ACL that is a caller's.
        for step in steps {
            if let Some((safe, rule)) = origins.with_safe_access(step) {
                let mode = step.change.new.replace(safe).map_or(0, |then| then.stat.mode);
                let why =
                    format!("a caller may have set its mode {mode:04o}, owner or ACL, which the rule {rule} guards");
                left_out.push((step.change.path.clone(), why));
            }
        }
        Ok((origins, left_out))
    }

    fn new(policy: &'a Policy, steps: &[Step]) -> Result<Self, String> {
        let survey_after = survey_after(policy, steps);
        let future = survey_after.as_ref().unwrap_or(&policy.config.survey);
        let mut rules = Vec::new();
        for source in &policy.sources {
            rules.push(RulesOverTime {
                set: &source.set,
                by_name: policy.config.kind.rules(source.set.clone(), Site::default())?,
                now: &source.rules,
                after: policy.config.kind.rules(source.set.clone(), future.site())?,
            });
        }
        Ok(Self {
            policy,
            rules,
            survey_after,
        })
    }

    /// What the root still has is moved back, with all that has been put into it since. That can be refused, and need not
    /// be left out, since the user can move it first.
    pub fn check_move(&self, step: &Step) -> Result<(), String> {
        let Some((then, origin)) = step.restored() else {
            return Ok(());
        };
        if let Some(now_at) = merged_from_elsewhere(then, origin)
            && let Some(why) = self.why_untrusted(step)
        {
            return Err(format!(
                "{why}; it has been edited as {now_at} since, so move that yourself first"
            ));
        }
        let Some(now_at) = origin.survives_at() else {
            return Ok(());
        };
        let check = |from: &RelPath, to: &RelPath, kind, link: Option<&[u8]>| match self.crossing(from, to, kind, link)
        {
            None => Ok(()),
            Some(Crossing::LeadsOut) => Err(format!(
                "the link {from} would lead out of the root from there; remove it first"
            )),
            Some(Crossing::Rule(rule)) => Err(format!(
                "moving {from} back would carry it across the rule {rule}; move it yourself first"
            )),
        };
        check(now_at, &then.at, then.stat.kind(), then.link.as_deref())?;
        if !origin.is_moved_whole {
            return Ok(());
        }
        // What such a directory holds has no steps of its own.
        let top = self.policy.root.dir().descend(now_at).map_err(unreadable)?;
        walk(&top, |visit| {
            let entry = visit.entry(|_, errno| unreadable(errno))?;
            let kind = Kind::of(entry.file_type);
            let text = (kind == Kind::Link).then(|| entry.dir.read_link(entry.name));
            let text = text.transpose().map_err(unreadable)?;
            let [from, to] = [now_at, &then.at].map(|dir| dir.concat(&entry.path));
            check(&from, &to, kind, text.as_deref())
        })
    }

    fn why_left_out(&self, step: &Step) -> Option<String> {
        let (then, origin) = step.restored()?;
        // If the file is not at this path now, leaving it out would lose the host's edits. `check_move` refuses that.
        let why = self
            .why_untrusted(step)
            .filter(|_| merged_from_elsewhere(then, origin).is_none())?;
        let copy = step.source.as_ref().filter(|it| matches!(it.proof, Proof::Private));
        Some(match (&then.link, origin.kept_by.as_ref().zip(copy)) {
            (Some(text), _) => format!("{why}; its target was {}", Escaped(text)),
            (None, Some((run, copy))) => {
                let place = run.store.join(copy.path.as_path());
                format!("{why}; if you trust it, copy it from {}", Escaped::path(&place))
            }
            (None, None) => why,
        })
    }

    /// Each version that has gone into a merged text is judged as if it came back by itself.
    fn why_untrusted(&self, step: &Step) -> Option<String> {
        let (then, origin) = step.restored()?;
        let judge = |origin: &Origin| {
            self.why_crossing(then, origin).or_else(|| {
                let is_only_moved = origin.survives_at().is_some_and(|now_at| *now_at != then.at);
                if then.is_dir() || is_only_moved || origin.is_only_time {
                    return None;
                }
                let rule = self.later_guard(then, origin)?;
                let why = format!("it was not guarded when the run changed it, and would come under the rule {rule}");
                (!self.differs_harmlessly(step)).then_some(why)
            })
        };
        // Callers may write harmless lines to a config. But without a section's header, the lines below it mean another thing.
        let is_config = |rules: &RulesOverTime<'_>| self.is_config(&rules.after, &then.at);
        if !origin.merged.is_empty() && self.rules.iter().any(is_config) && !self.differs_harmlessly(step) {
            return Some("it has been edited since, and the merged config would be no harmless change".into());
        }
        judge(origin).or_else(|| origin.merged.iter().find_map(judge))
    }

    fn is_config(&self, rules: &Rules, path: &RelPath) -> bool {
        let ruling = self.policy.ask(rules, path, Kind::File);
        ruling.is_some_and(|ruling| ruling.restriction == Restriction::GitConfig)
    }

    /// Why the copy `then` must not come to its path from the one at which it was made.
    fn why_crossing(&self, then: &Item, origin: &Origin) -> Option<String> {
        // It was changed by another of its names, and this one has stayed. Only the host links to a guarded file.
        let has_kept_this_name = then.stat.nlink > 1 && origin.now_at.as_ref() == Some(&then.at);
        if origin.survives_at().is_some() || has_kept_this_name {
            return None;
        }
        let kind = then.stat.kind();
        let Some(from) = &origin.kept_from else {
            let ruling = |rules: &RulesOverTime<'_>| self.policy.ask(&rules.after, &then.at, kind);
            let rule = self.rules.iter().find_map(ruling)?.rule;
            return Some(format!(
                "it was changed by another name, and would come under the rule {rule}"
            ));
        };
        Some(match self.crossing(from, &then.at, kind, then.link.as_deref())? {
            Crossing::LeadsOut => format!("the link was at {from}, and would lead out of the root"),
            Crossing::Rule(rule) => {
                format!("it was at {from} when the run changed it, and would cross the rule {rule}")
            }
        })
    }

    /// What stands against bringing a `kind` of thing from `from` to `to`. `link` is its text, if it is a link.
    fn crossing(&self, from: &RelPath, to: &RelPath, kind: Kind, link: Option<&[u8]>) -> Option<Crossing> {
        // Rules are about the files in a directory. With `--hold`, the directory itself may be renamed.
        if from == to || kind == Kind::Dir {
            return None;
        }
        if link.is_some_and(|text| link::move_escapes(text, from.depth() - 1, to.depth() - 1)) {
            return Some(Crossing::LeadsOut);
        }
        let crossed = |RulesOverTime { now, after, .. }: &RulesOverTime<'_>| {
            match [self.policy.ask(now, from, kind), self.policy.ask(after, to, kind)] {
                [None, None] if comes_unchecked(after, from, to) => Some(Rule::Preset("git state")),
                // A holding mount also guards a `HEAD` that would make a repository of its directory.
                [None, None] => match [from, to].map(|path| after.stray_head(path, kind, || false)) {
                    [None, rule] if self.policy.has_held => rule,
                    _ => None,
                },
                [Some(old), Some(new)] if old == new && self.can_travel(after, &new.rule, to) => None,
                [old, new] => new.or(old).map(|ruling| ruling.rule),
            }
        };
        self.rules.iter().find_map(crossed).map(Crossing::Rule)
    }

    /// Whether a file that `rule` guards at another path is as harmless at `to`.
    fn can_travel(&self, rules: &Rules, rule: &Rule, to: &RelPath) -> bool {
        // A caller can check out settings in a new clone, but never those at the top of the root.
        if rule.yields_to_checkout() {
            return guard::may_hold_clone(rules, &self.policy.root, &to.names().take(1).collect());
        }
        // A caller can make a worktree's `.git`, which is checked only for the place that it is made in.
        !rule.is_redirection()
    }

    /// The rule that will guard `then`, if that did not guard it where and when it was kept.
    fn later_guard(&self, then: &Item, origin: &Origin) -> Option<Rule> {
        let from = origin.kept_from.as_ref().or(origin.now_at.as_ref()).unwrap_or(&then.at);
        let run = origin.kept_by.as_deref();
        // A mount destroys nothing at a guarded place. An `undo` may, and says where.
        if run.is_some_and(|run| run.guarded.binary_search(from).is_ok()) {
            return None;
        }
        // Rules that the run did not have do not count, since the user had given it a free hand there.
        let has_bound_run = |rules: &&RulesOverTime<'_>| run.is_none_or(|run| run.rules.contains(rules.set));
        self.rules.iter().filter(has_bound_run).find_map(|rules| {
            let after = self.guard_on(&rules.after, &then.at, then)?;
            // Where the configs pointed at the time of the run is not known.
            let before = self.guard_on(run.map_or(rules.now, |_| &rules.by_name), from, then);
            // Whether a file may move between guarded names is for `crossing` to say.
            let is_by_name = !then.is_dir() && self.guard_on(&rules.by_name, &then.at, then).as_ref() == Some(&after);
            (!is_by_name && before.as_ref() != Some(&after)).then_some(after)
        })
    }

    /// Whether `step` takes back what a mount may do to a git config, as in a git directory that is named `.bare`.
    fn differs_harmlessly(&self, step: &Step) -> bool {
        let Change { path, old, new, .. } = &step.change;
        let (Some(now), Some(then)) = (old, new) else {
            return false;
        };
        let is_harmless = || {
            let in_root = Source::of(self.policy.root.dir(), now);
            let now = Source::read(Some(&in_root), now, MAX_CONFIG).ok()?;
            let then = Source::read(step.source.as_ref(), then, MAX_CONFIG).ok()?;
            check_git_config(&then, &now, &ConfigPast::default()).ok()
        };
        (self.rules.iter()).any(|rules| self.is_config(rules.now, path) && self.is_config(&rules.after, path))
            && now.stat.is_regular()
            && then.stat.is_regular()
            && step.origin().is_none_or(|origin| origin.patch.is_none())
            && is_harmless().is_some()
    }

    /// The directory that `step` brings back, without the mode, owner and ACLs that a caller could not give it there.
    /// `None` if it can come back as it was.
    fn with_safe_access(&self, step: &Step) -> Option<(Item, Rule)> {
        let (then, origin) = step.restored()?;
        if !then.is_dir() || origin.is_moved_whole {
            return None;
        }
        let mut safe = then.clone();
        safe.xattrs.retain(|(name, _)| !is_acl(name));
        match step.change.old.as_ref().filter(|old| old.is_dir()) {
            Some(old) => {
                safe.xattrs.extend(old.acls());
                safe.xattrs.sort();
                safe.stat.mode = old.stat.mode;
                (safe.stat.uid, safe.stat.gid) = (old.stat.uid, old.stat.gid);
            }
            None => safe.stat.mode = guard::harmless_mode(then.stat.mode),
        }
        let against = |rules: &RulesOverTime<'_>| self.policy.rule_on_access(&rules.after, &then.at, &safe, then);
        self.rules.iter().find_map(against)?;
        let rule = self.later_guard(then, origin)?;
        Some((safe, rule))
    }

    /// The rule that will protect a `kind` of thing at `path`, which has none now.
    pub fn coming_guard(&self, path: &RelPath, kind: Kind) -> Option<Rule> {
        self.rules.iter().find_map(|rules| {
            let after = self.policy.ask(&rules.after, path, kind)?;
            let is_new = after.restriction != Restriction::Hidden && self.policy.ask(rules.now, path, kind).is_none();
            is_new.then_some(after.rule)
        })
    }

    /// The paths at which restoring replaces what is guarded, though not by its name.
    pub fn replaced_at_guarded_places(&self, steps: &[Step]) -> Vec<RelPath> {
        let is_at_place = |old: &&Item| {
            let guard = |rules| self.guard_on(rules, &old.at, old);
            self.rules.iter().any(|rules| guard(rules.now) != guard(&rules.by_name))
        };
        let restoring = steps.iter().filter(|step| step.origin().is_some());
        let replaced = restoring.filter_map(|step| step.change.old.as_ref());
        replaced.filter(is_at_place).map(|old| old.at.clone()).collect()
    }

    /// The rule for something like `item` at `path`. Of a directory, what is guarded is who may use it.
    fn guard_on(&self, rules: &Rules, path: &RelPath, item: &Item) -> Option<Rule> {
        let root = &self.policy.root;
        match item.stat.kind() {
            Kind::Dir => guard::rule_on_access(rules, root, path, &item.stat, AccessChange::OwnerOrAcl, |_| false),
            kind => self.policy.ask(rules, path, kind).map(|ruling| ruling.rule),
        }
    }
}

/// The other path of the root whose present text has gone into `then`.
fn merged_from_elsewhere<'a>(then: &Item, origin: &'a Origin) -> Option<&'a RelPath> {
    let mut in_root = origin.merged.iter().filter(|part| part.kept_by.is_none());
    in_root.find_map(|part| part.kept_from.as_ref().filter(|from| **from != then.at))
}
