//! The lasting findings in commands' output, and `rootbound held --in-git`.

use std::path::Path;

use serde::Serialize;

use super::changes::{JsonEntry, json_entry, patch_text, print_patch};
use super::output;
use crate::changes::Change;
use crate::changes::diff::{DiffEntry, counted};
use crate::changes::findings::{GitReview, Search, Unreviewed, Watch, how_to_review, in_short, lasting};
use crate::config::Config;
use crate::contain::door::Root;
use crate::rules::RuleSet;
use crate::rules::guard::is_commit_input;
use crate::rules::scan::{Finding, Problem};
use crate::sys::failure::{Exit, Failure, Outcome};
use crate::sys::path::{Escaped, Selection};

/// The unreviewed versions that git has of some paths of a root.
pub struct InGit {
    review: GitReview,
    root: Root,
    versions: Vec<Unreviewed>,
    json: bool,
}

/// One object of `--json`.
#[derive(Serialize)]
struct JsonVersion {
    #[serde(flatten)]
    entry: JsonEntry,
    blob: String,
    refs: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    patch: Option<String>,
}

/// Prints `findings`, which are those of `root`.
pub fn warn(root: &Path, findings: &[Finding]) {
    in_short(root, findings).inspect(|text| output::note(text));
    for finding in findings.iter().filter(|it| it.kind != Problem::GuardedInGit) {
        output::note(format_args!("warning: {}: {}", finding.path, finding.detail));
    }
}

/// The lasting findings of the root at `path`.
pub fn of_root(path: &Path, config: &Config, search: Search) -> Outcome<Vec<Finding>> {
    let root = Root::open(path, config.mount.cross_mounts)?;
    Ok(lasting(&root, &config.for_root(&root, path)?, search))
}

/// Call this before `changes` are written to `root`. `None` if they cannot expose a file that `rules` hide.
pub fn watch<'a>(root: &Path, rules: &[RuleSet], mut changes: impl Iterator<Item = &'a Change>) -> Option<Watch> {
    // A directory that goes may take a secret to where it is not ignored.
    let may_expose =
        |it: &Change| is_commit_input(&it.path) || it.old.iter().any(|old| old.is_dir() && it.new.is_none());
    changes.any(may_expose).then(|| Watch::start(root, false, rules))
}

/// Call this before `changes` take back a `held accept`. What that has written then needs a review again.
pub fn withdraw<'a>(path: &Path, changes: impl Iterator<Item = &'a Change>) -> Outcome {
    let root = Root::open(path, false)?;
    let review = GitReview::new(&root, &Config::resolve(&[])?.for_root(&root, path)?)?;
    changes
        .map(|change| &change.path)
        .try_for_each(|it| review.withdraw(it))
}

/// Prints what the changes since `watch` have brought about, and all else that is not resolved.
pub fn tell_after(root: &Path, rules: &[RuleSet], watch: Option<Watch>) -> Outcome {
    let mut findings = Vec::new();
    if let Some(watch) = watch {
        findings = watch.look(rules);
        watch.end();
    }
    findings.extend(of_root(root, &Config::resolve(&[])?, Search::Known)?);
    findings.sort();
    findings.dedup();
    warn(root, &findings);
    Ok(())
}

impl InGit {
    pub fn find(path: &Path, config: &Config, selected: &Selection, json: bool) -> Outcome<Self> {
        let root = Root::open(path, config.mount.cross_mounts)?;
        let review = GitReview::new(&root, &config.for_root(&root, path)?)?;
        let found = review.find(Search::Everywhere);
        for (repository, why) in &found.unknown {
            output::note(format_args!("warning: git may have more in ./{repository}: {why}"));
        }
        let mut versions = found.versions;
        versions.retain(|one| selected.has(&one.path()));
        let mut named = selected.paths().iter().filter(|path| !path.is_root());
        if let Some(path) = named.find(|path| !versions.iter().any(|one| one.path().starts_with(path))) {
            let failure = Failure::bad_input(format!("git has no unreviewed version of {path}"));
            return Err(failure.remedy("write the path relative to the root, as rootbound held --in-git lists it"));
        }
        if versions.is_empty() {
            output::note(format_args!("git has nothing unreviewed in {}", Escaped::path(path)));
        }
        Ok(Self {
            review,
            root,
            versions,
            json,
        })
    }

    pub fn list(&self) -> Outcome {
        if self.json {
            return self.print_json(false);
        }
        for one in &self.versions {
            output::line(format_args!("{}: in {}", one.path(), refs_of(one).join(", ")))?;
        }
        if !self.versions.is_empty() {
            output::note(how_to_review(self.root.path()));
        }
        Ok(())
    }

    pub fn show(&self) -> Outcome {
        if self.json {
            self.print_json(true)?;
        }
        for one in &self.versions {
            if !self.json {
                output::line(format_args!("# {}: in {}", one.path(), refs_of(one).join(", ")))?;
                print_patch(&self.review, &[DiffEntry::of(&self.review.change_by(one)?)])?;
            }
            self.review.mark_shown(one)?;
        }
        if !self.versions.is_empty() {
            output::note("to accept these: rootbound held accept --in-git; or delete the refs that have them");
        }
        Ok(())
    }

    pub fn accept(&self, force: bool) -> Outcome {
        let mut objections = 0;
        for one in &self.versions {
            if let Some(why) = self.review.objection_to(one, force)? {
                output::note(format_args!("refused: {}: {why}", one.path()));
                objections += 1;
            }
        }
        if objections > 0 {
            let message = format!("nothing was accepted, because of {}", counted(objections, "refusal"));
            return Err(Failure::new(Exit::Findings, message).remedy("deal with those, or name other paths only"));
        }
        if self.json {
            self.print_json(false)?;
        }
        self.versions.iter().try_for_each(|one| self.review.accept(one))?;
        if !self.versions.is_empty() {
            let count = counted(self.versions.len(), "version");
            output::note(format_args!(
                "accepted {count}; your files are as they were, and git restore PATH gives you the one that is staged"
            ));
        }
        Ok(())
    }

    fn print_json(&self, with_patch: bool) -> Outcome {
        let mut all = Vec::new();
        for one in &self.versions {
            let change = self.review.change_by(one)?;
            let entry = DiffEntry::of(&change);
            all.push(JsonVersion {
                entry: json_entry(&self.review, &entry),
                blob: one.version.id.to_string(),
                refs: refs_of(one),
                patch: with_patch.then(|| patch_text(&self.review, &entry)).transpose()?,
            });
        }
        output::json(&all)
    }
}

fn refs_of(one: &Unreviewed) -> Vec<String> {
    one.holders.iter().map(ToString::to_string).collect()
}
