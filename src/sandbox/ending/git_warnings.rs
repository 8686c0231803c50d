//! The few lines about exposed secrets and forged indexes that `run` prints when the command has ended.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use super::{GrantWatch, list};
use crate::changes::exposed::{remember_exposed, still_exposed};
use crate::changes::store::state_dir;
use crate::contain::door::Root;
use crate::daemon::control::Report;
use crate::rules::guard::RootSurvey;
use crate::rules::scan::{Finding, NewFindings, Problem};
use crate::rules::{Preset, Rules};
use crate::sys::failure::Outcome;
use crate::sys::path::Escaped;

/// How many findings one warning names.
const FINDINGS_SHOWN: usize = 50;

/// Whether the command may have changed what git commits or checks out.
pub fn has_git_changed(reports: &Outcome<Vec<Report>>) -> bool {
    !reports
        .as_ref()
        .is_ok_and(|reports| reports.iter().all(|report| report.counters.git_changes == 0))
}

/// Warnings for the directories in which the host's git would now commit hidden files, or use a forged index. The
/// reports are in the order of the grants.
pub fn of_repositories(grants: &[GrantWatch], reports: &Outcome<Vec<Report>>) -> Vec<String> {
    let mut secrets = BTreeMap::<&Path, BTreeSet<Finding>>::new();
    let mut warnings = new_warnings(grants, reports, &mut secrets);
    for (grant, report) in grants.iter().zip(reports.iter().flatten()) {
        warnings.extend(of_cloned_settings(grant.at_start.path(), &report.cloned_settings));
        warnings.extend(report.written_unseen.iter().map(|file| {
            let root = Escaped::path(grant.at_start.path());
            format!("warning: {file} in {root} was open for writing when it became guarded; read it before you run git")
        }));
    }
    // What an earlier run has exposed is named again, whatever this one could change.
    let watched = grants
        .iter()
        .filter_map(|grant| Some(grant.repository.as_ref()?.root()));
    for root in BTreeSet::from_iter(watched.chain(grants.iter().map(|grant| grant.at_start.path()))) {
        let mut findings = secrets.remove(root).unwrap_or_default();
        findings.extend(still_exposed(root));
        let headline = format!("your next commit may include secrets from {}", Escaped::path(root));
        warnings.extend(warning(&headline, &Vec::from_iter(findings)));
    }
    warnings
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

/// Puts the hidden files that this command has made committable into `secrets`, and returns the warnings about all else.
fn new_warnings<'a>(
    grants: &'a [GrantWatch],
    reports: &Outcome<Vec<Report>>,
    secrets: &mut BTreeMap<&'a Path, BTreeSet<Finding>>,
) -> Vec<String> {
    // Finding the hidden files and the repositories takes a walk of the tree, which a command is spared if it
    // changed none of git's files.
    if !has_git_changed(reports) {
        return Vec::new();
    }
    let reports = match reports {
        Ok(reports) => reports,
        Err(failure) => return vec![cannot_tell(&failure.message)],
    };
    let mut warnings = Vec::new();
    let mut forged = HashSet::new();
    for (grant, report) in grants.iter().zip(reports) {
        let Some(watch) = &grant.repository else { continue };
        // The daemon is asked for the rules, because `reload` may have replaced them.
        let set = report.rules.clone();
        if set.preset == Preset::None && set.hide.is_empty() {
            continue;
        }
        // The target of a link `.env` is a secret too.
        let survey =
            Root::open(watch.root(), false).and_then(|root| RootSurvey::open(&root, state_dir().ok().as_deref()));
        let site = survey.map(|survey| survey.site());
        let NewFindings { mut findings, exposed } = match Rules::new(set, site.unwrap_or_default()) {
            Ok(rules) => watch.new_findings(&rules),
            Err(cause) => return vec![cannot_tell(&cause)],
        };
        // A linked worktree and its repository are both watched, and both lead to the worktree's index.
        findings.retain(|finding| finding.kind != Problem::ForgedIndex || forged.insert(finding.detail.clone()));
        let (of_secrets, others): (Vec<_>, Vec<_>) = findings
            .into_iter()
            .partition(|finding| matches!(finding.kind, Problem::SecretInIndex | Problem::SecretNotIgnored));
        let root = Escaped::path(watch.root());
        warnings.extend(warning(&format!("git may be unsafe to use in {root}"), &others));
        secrets.entry(watch.root()).or_default().extend(of_secrets);
        if let Err(failure) = remember_exposed(watch.root(), &exposed) {
            warnings.push(failure.message);
        }
    }
    warnings
}

fn cannot_tell(cause: &str) -> String {
    format!("cannot tell what git would now commit or check out: {cause}\n  rootbound check tells")
}

pub fn warning(headline: &str, findings: &[Finding]) -> Option<String> {
    let lines = findings.iter().map(|it| format!("{}: {}", it.path, it.detail));
    let headline = format!("warning: after this run, {headline}");
    let mut text = list(&headline, lines.take(FINDINGS_SHOWN), findings.len());
    if findings.len() > FINDINGS_SHOWN {
        text += "; rootbound check with the same rules lists them";
    }
    (!findings.is_empty()).then_some(text)
}
