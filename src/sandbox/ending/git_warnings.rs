//! The few lines about exposed secrets, forged indexes and unreviewed commits that `run` prints when the command has ended.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use super::{GrantWatch, list};
use crate::changes::findings::{in_short, still_exposed};
use crate::daemon::control::Report;
use crate::rules::scan::{Finding, Problem};
use crate::sys::failure::Outcome;
use crate::sys::path::Escaped;

/// How many findings one warning names.
const FINDINGS_SHOWN: usize = 50;

/// Warnings for the directories in which the host's git would now commit hidden files, use a forged index, or write what is
/// unreviewed. The reports are in the order of the grants. What the warnings are about is added to `all`.
pub fn of_repositories(
    grants: &[GrantWatch],
    reports: &Outcome<Vec<Report>>,
    all: &mut Vec<(PathBuf, Finding)>,
) -> Vec<String> {
    let mut warnings = Vec::new();
    if let Err(failure) = reports {
        warnings.push(cannot_tell(&failure.message));
    }
    for (grant, report) in grants.iter().zip(reports.iter().flatten()) {
        warnings.extend(of_cloned_settings(grant.at_start.path(), &report.cloned_settings));
        warnings.extend(report.written_unseen.iter().map(|file| {
            let root = Escaped::path(grant.at_start.path());
            format!("warning: {file} in {root} was open for writing when it became guarded; read it before you run git")
        }));
    }
    let mut by_root = reports
        .as_ref()
        .map_or_else(|_| BTreeMap::new(), |reports| new_findings(grants, reports));
    // What earlier runs have left is named again, whatever this one could change.
    for grant in grants {
        let watched = grant.repository.as_ref().map(|watch| watch.root());
        by_root
            .entry(watched.unwrap_or(grant.at_start.path()).into())
            .or_default();
        if let Some(now) = grant.now() {
            by_root
                .entry(now.path().into())
                .or_default()
                .extend(grant.unreviewed_in_git(&now));
        }
    }
    for (root, mut findings) in by_root {
        findings.extend(still_exposed(&root));
        let findings = Vec::from_iter(findings);
        warnings.extend(of_root(&root, &findings));
        all.extend(findings.into_iter().map(|finding| (root.clone(), finding)));
    }
    warnings
}

fn of_root(root: &Path, findings: &[Finding]) -> impl Iterator<Item = String> {
    let (secrets, others): (Vec<_>, Vec<_>) = (findings.iter())
        .filter(|finding| finding.kind != Problem::GuardedInGit)
        .partition(|finding| matches!(finding.kind, Problem::SecretInIndex | Problem::SecretNotIgnored));
    let shown = Escaped::path(root);
    let all = [
        warning(&format!("git may be unsafe to use in {shown}"), &others),
        warning(&format!("your next commit may include secrets from {shown}"), &secrets),
        in_short(root, findings),
    ];
    all.into_iter().flatten()
}

/// The preset lets `git clone` write hooks and editor settings into a new repository. The daemon cannot tell git from a
/// program that imitates it, so the user is asked to read those files.
fn of_cloned_settings(root: &Path, settings: &[String]) -> Option<String> {
    let root = Escaped::path(root);
    let headline =
        format!("warning: settings that git, editors or agents obey have come with new repositories in {root}");
    let listed = list(&headline, settings.iter().take(FINDINGS_SHOWN), settings.len());
    let remedy = "read them before you work in those directories; --hold keeps such files for a review";
    (!settings.is_empty()).then(|| format!("{listed}\n  {remedy}"))
}

/// What this command has brought about, by root.
fn new_findings(grants: &[GrantWatch], reports: &[Report]) -> BTreeMap<PathBuf, BTreeSet<Finding>> {
    // Finding the hidden files and the repositories takes a walk of the tree, which a command is spared if it
    // changed none of git's files.
    let has_git_changed = reports.iter().any(|report| report.counters.git_changes > 0);
    let mut by_root = BTreeMap::<_, BTreeSet<_>>::new();
    let mut forged = HashSet::new();
    for (grant, report) in grants.iter().zip(reports) {
        let Some(watch) = &grant.repository else { continue };
        if has_git_changed {
            // The daemon is asked for the rules, because `reload` may have replaced them.
            let mut findings = watch.look(std::slice::from_ref(&report.rules));
            // A linked worktree and its repository are both watched, and both lead to the worktree's index.
            findings.retain(|finding| finding.kind != Problem::ForgedIndex || forged.insert(finding.detail.clone()));
            by_root.entry(watch.root().into()).or_default().extend(findings);
        }
        watch.end();
    }
    by_root
}

fn cannot_tell(cause: &str) -> String {
    format!("cannot tell what git would now commit or check out: {cause}\n  rootbound check tells")
}

fn warning(headline: &str, findings: &[&Finding]) -> Option<String> {
    let lines = findings.iter().map(|it| format!("{}: {}", it.path, it.detail));
    let headline = format!("warning: after this run, {headline}");
    let mut text = list(&headline, lines.take(FINDINGS_SHOWN), findings.len());
    if findings.len() > FINDINGS_SHOWN {
        text += "; rootbound check with the same rules lists them";
    }
    (!findings.is_empty()).then_some(text)
}
