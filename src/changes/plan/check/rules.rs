//! Holds what a caller wrote to the rules, as a mount would have.

use foldhash::{HashMap, HashSet};

use crate::changes::diff::unreadable;
use crate::changes::plan::policy::RuleSource;
use crate::changes::plan::{Plan, Policy, Source, Step};
use crate::changes::{Change, Item};
use crate::rules::guard::{ConfigJudge, MAX_CONFIG};
use crate::rules::{Restriction, Rule};
use crate::sys::path::RelPath;

pub(super) struct RuleCheck<'a> {
    plan: &'a Plan,
    policy: &'a Policy,
    /// Each source of rules, with the paths that it lets new repositories bring as their own.
    sources: Vec<(&'a RuleSource, HashSet<RelPath>)>,
    configs: ConfigJudge,
    /// The links that would bring settings out of a package directory, each with such a file.
    exposing: HashMap<&'a RelPath, RelPath>,
}

impl<'a> RuleCheck<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        let policy = &*plan.policy;
        let survey = &policy.config.survey;
        // Which directories are half made is the overlay's own word, so it lifts only the overlay's own rules.
        let with_checkouts = |source: &'a RuleSource| (source, plan.checkouts(source.recorded.is_some()));
        let mut check = Self {
            plan,
            policy,
            sources: policy.sources.iter().map(with_checkouts).collect(),
            configs: ConfigJudge::new(&policy.root, survey.clone(), policy.has_held),
            exposing: HashMap::default(),
        };
        // Two kinds of change make the rules guard further paths, so they are looked at before any other: a config guards
        // the name of a remote that it loses, and a link into a package directory guards what it leads to.
        let by_callers = || plan.steps.iter().filter(|step| step.is_callers());
        for step in by_callers().filter(|step| step.change.path.bytes().ends_with(b"config")) {
            for (source, checkouts) in &check.sources {
                let _ = check.check_path(step, source, checkouts);
            }
        }
        for Change { path, new, .. } in by_callers().map(|step| &step.change) {
            if let Some(Err(settings)) = new.as_ref().map(|new| policy.admit_link(path, new)) {
                check.exposing.insert(path, settings);
            }
        }
        check
    }

    pub fn check(&self, step: &Step) -> Result<(), String> {
        let Change { path, new, .. } = &step.change;
        // The host's hooks and secrets must be able to come back. `origins` asks whether they are the host's.
        if step.origin().is_some() {
            return Ok(());
        }
        for (source, checkouts) in &self.sources {
            self.check_path(step, source, checkouts)?;
        }
        self.check_access(step)?;
        if let Some(settings) = self.exposing.get(path) {
            return Err(format!("it would bring {settings} out of a package directory"));
        }
        for (source, checkouts) in &self.sources {
            if let Some(new) = new
                && self.policy.reveals(source, new, path, checkouts.contains(path))
            {
                return Err(format!("it would show the hidden {}", new.at));
            }
        }
        Ok(())
    }

    /// Both what goes and what comes must pass, since a rule may depend on whether the path is a directory.
    fn check_path(&self, step: &Step, source: &RuleSource, checkouts: &HashSet<RelPath>) -> Result<(), String> {
        let Change { path, old, new, .. } = &step.change;
        for item in old.iter().chain(new) {
            let Some(ruling) = (self.policy).ruling(source, path, item.stat.kind(), checkouts.contains(path)) else {
                continue;
            };
            if ruling.restriction != Restriction::GitConfig {
                return Err(describe(&ruling.rule, step));
            }
            let read = |item: &Item, source: Option<&Source>| match item.is_dir() {
                true => Ok(Vec::new()),
                false => Source::read(source, item, MAX_CONFIG).map_err(unreadable),
            };
            let in_root = |old| read(old, Some(&Source::of(self.policy.root.dir(), old)));
            let old = old.as_ref().map(in_root).transpose()?.unwrap_or_default();
            let new = new.as_ref().map(|new| read(new, step.source.as_ref())).transpose()?;
            // The list of harmless keys may have shrunk since the overlay was made, so this names the exception too.
            if let Err(problem) = self.configs.approve(path, &old, new.as_deref()) {
                let remedy = ruling.rule.remedy(path);
                return Err(format!("{problem}; if you trust the change, {remedy}"));
            }
        }
        Ok(())
    }

    /// Whether the preset lets a directory have its new mode, owner and ACLs.
    fn check_access(&self, step: &Step) -> Result<(), String> {
        let Change { path, old, new, .. } = &step.change;
        let (Some(old), Some(new)) = (old, new) else {
            return Ok(());
        };
        // An interrupted run leaves a new directory without its mode.
        if !step.change.is_between_dirs() || step.is_reviewed() || self.plan.half_made.contains(path) {
            return Ok(());
        }
        for source in &self.policy.sources {
            let mut rule = self.policy.rule_on_access(&source.rules, path, old, new);
            // As in `Policy::ruling`, an exception on the command line lifts the preset that an overlay records.
            if let (Some(_), Some(recorded)) = (&rule, &source.recorded) {
                rule = self.policy.rule_on_access(&recorded.exceptions, path, old, new);
            }
            if let Some(rule) = rule {
                return Err(describe(&rule, step));
            }
        }
        Ok(())
    }
}

/// Why `rule` keeps `step` from landing, and for the preset the flag that would let it.
fn describe(rule: &Rule, step: &Step) -> String {
    match rule {
        Rule::Preset(_) if step.is_callers() => format!(
            "it is under the rule {rule}, which may be newer than the overlay; if you trust the change, {}",
            rule.remedy(&step.change.path)
        ),
        _ => format!("it is under the rule {rule}"),
    }
}
