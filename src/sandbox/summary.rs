//! The few lines about refusals, exposed secrets and forged indexes that `run` prints when the command has ended.

use std::cmp::Reverse;
use std::collections::HashSet;

use super::grants::{GrantRole, Grants};
use crate::check::{Finding, Problem, RepositoryWatch};
use crate::control::registry::{Record, Registry};
use crate::control::{self, Ask, Report};
use crate::failure::Outcome;
use crate::journal::{Event, Severity, Totals};
use crate::path::Escaped;
use crate::rules::{Preset, Rules, Site};

/// How many different refusals are spelled out.
const SHOWN: usize = 5;
/// How many findings one warning names.
const FINDINGS_SHOWN: usize = 50;

/// Notes the state of the repositories that the command can change. Call it before the command starts.
pub fn watch_repositories(grants: &Grants, has_overlay: bool, cross_mounts: bool) -> Vec<RepositoryWatch> {
    let mut watches = Vec::new();
    for grant in grants.iter().filter(|grant| grant.writable) {
        let work_tree = match grant.role {
            // Nothing reaches the root before `apply`.
            GrantRole::Root if has_overlay => None,
            // The repository of a linked worktree also holds the index of the main one.
            GrantRole::Repository if grant.path.ends_with(".git") => grant.path.parent(),
            GrantRole::Repository | GrantRole::Root | GrantRole::Added => Some(grant.path.as_path()),
        };
        watches.extend(work_tree.map(|work_tree| RepositoryWatch::start(work_tree, cross_mounts)));
    }
    watches
}

/// What each daemon says of itself.
pub fn reports<'a>(registry: &Registry, records: impl Iterator<Item = &'a Record>) -> Outcome<Vec<Report>> {
    records
        .map(|record| control::ask(registry, record, &Ask::Status))
        .collect()
}

/// Whether the command may have changed what git commits or checks out.
pub fn has_git_changed(reports: &Outcome<Vec<Report>>) -> bool {
    !reports
        .as_ref()
        .is_ok_and(|reports| reports.iter().all(|report| report.counters.usage.git_changes == 0))
}

/// Warnings for the directories in which the host's git would now commit hidden files, or use a forged index. The
/// root's report comes first.
pub fn of_repositories(watches: &[RepositoryWatch], reports: &Outcome<Vec<Report>>) -> Vec<String> {
    // Finding the hidden files and the repositories takes a walk of the tree, which a command is spared if it
    // changed none of git's files.
    if !has_git_changed(reports) {
        return Vec::new();
    }
    let reports = match reports {
        Ok(reports) => reports,
        Err(failure) => return vec![cannot_tell(&failure.message)],
    };
    // The daemon is asked for the rules, because `reload` may have replaced them.
    let set = reports[0].rules.clone();
    if set.preset == Preset::None && set.hide.is_empty() {
        return Vec::new();
    }
    match Rules::new(set, Site::default()) {
        Ok(rules) => describe_repositories(watches, &rules),
        Err(cause) => vec![cannot_tell(&cause)],
    }
}

fn cannot_tell(cause: &str) -> String {
    format!("cannot tell what git would now commit or check out: {cause}\n  rootbound check tells")
}

fn describe_repositories(watches: &[RepositoryWatch], rules: &Rules) -> Vec<String> {
    let (mut warnings, mut forged) = (Vec::new(), HashSet::new());
    for watch in watches {
        let mut findings = watch.new_findings(rules);
        // A linked worktree and its repository are both watched, and both lead to the worktree's index.
        findings.retain(|finding| finding.kind != Problem::ForgedIndex || forged.insert(finding.detail.clone()));
        let (secrets, others): (Vec<_>, Vec<_>) = findings
            .into_iter()
            .partition(|finding| matches!(finding.kind, Problem::SecretInIndex | Problem::SecretNotIgnored));
        let root = Escaped::path(watch.root());
        warnings.extend(warning(&format!("git may be unsafe to use in {root}"), &others));
        warnings.extend(warning(
            &format!("your next commit may include secrets from {root}"),
            &secrets,
        ));
    }
    warnings
}

pub fn warning(headline: &str, findings: &[Finding]) -> Option<String> {
    if findings.is_empty() {
        return None;
    }
    let mut text = format!("warning: after this run, {headline}");
    for finding in findings.iter().take(FINDINGS_SHOWN) {
        text += &format!("\n  {}: {}", finding.path, finding.detail);
    }
    if findings.len() > FINDINGS_SHOWN {
        let rest = findings.len() - FINDINGS_SHOWN;
        text += &format!("\n  and {rest} more; rootbound check with the same rules lists them");
    }
    Some(text)
}

/// Nothing if nothing was refused.
pub fn of_refusals(registry: &Registry, record: &Record) -> Option<String> {
    let root = Escaped::path(&record.root);
    let fetch = || -> Outcome<_> {
        let totals = control::ask::<Report>(registry, record, &Ask::Status)?.counters.journal;
        if totals.refusals == 0 {
            return Ok(None);
        }
        let events: Vec<Event> = control::ask(registry, record, &Ask::Log { since: 0 })?;
        Ok(Some(describe(&root, &totals, &events)))
    };
    fetch().unwrap_or_else(|failure| Some(format!("the refusals in {root} are unknown: {}", failure.message)))
}

/// The totals, and then up to [`SHOWN`] refusals with those of high severity first. Repeats are counted as one.
fn describe(root: &Escaped, totals: &Totals, events: &[Event]) -> String {
    let mut distinct: Vec<(&Event, u64)> = Vec::new();
    for event in events
        .iter()
        .filter(|event| event.severity != Severity::Notice && event.operation != "flood")
    {
        let is_same =
            |seen: &Event| (&seen.path, &seen.target, &seen.rule) == (&event.path, &event.target, &event.rule);
        match distinct.iter_mut().find(|(seen, _)| is_same(seen)) {
            Some((_, count)) => *count += 1,
            None => distinct.push((event, 1)),
        }
    }
    distinct.sort_by_key(|(event, _)| Reverse(event.severity == Severity::High));
    distinct.truncate(SHOWN);

    let plural = if totals.refusals == 1 { "" } else { "s" };
    let mut text = format!("{} refusal{plural} in {root}", totals.refusals);
    if totals.high_severity > 0 {
        text += &format!(", {} of high severity", totals.high_severity);
    }
    for (index, &(event, count)) in distinct.iter().enumerate() {
        let Event {
            operation,
            path,
            process,
            reason,
            remedy,
            ..
        } = event;
        let target = event
            .target
            .as_ref()
            .map(|target| format!(" -> {target}"))
            .unwrap_or_default();
        let times = if count > 1 {
            format!(", {count} times")
        } else {
            String::new()
        };
        let mark = if event.severity == Severity::High {
            " [high severity]"
        } else {
            ""
        };
        text += &format!(
            "\n  {operation} {path}{target} ({}{times}): {reason}{mark}",
            process.command
        );
        // A remedy says how to allow what was refused, so none is shown for a refusal of high severity. Neighbours with
        // the same remedy get it once, after the last of them.
        if mark.is_empty() && distinct.get(index + 1).is_none_or(|(next, _)| next.remedy != *remedy) {
            text += &format!("\n    {remedy}");
        }
    }
    match totals
        .refusals
        .saturating_sub(distinct.iter().map(|(_, count)| count).sum())
    {
        0 => text,
        rest => format!("{text}\n  and {rest} more; --audit-log FILE keeps a record"),
    }
}
