//! Keeps out of a plan the refs and the unfinished commands that a mount would keep from the host's git.

use crate::changes::Item;
use crate::changes::diff::unreadable;
use crate::changes::gate::{self, NamesOnly};
use crate::changes::plan::{Plan, Source, Step};
use crate::rules::{GitFile, GitRole, Rules};
use crate::sys::path::RelPath;

const MAX_READ: u64 = 1 << 30;

impl Plan {
    /// What an `undo` brings back has been through a mount, or is the host's. `origins` sees to that.
    pub(super) fn check_git_state(&self, step: &Step) -> Result<(), String> {
        let change = &step.change;
        let Some(new) = change
            .new
            .as_ref()
            .filter(|new| step.is_callers() && new.stat.is_regular())
        else {
            return Ok(());
        };
        for source in &self.policy.sources {
            for file in source.rules.git_files_at(&change.path) {
                if !steers_by_content(&file) {
                    continue;
                }
                let content = Source::read(step.source.as_ref(), new, MAX_READ).map_err(unreadable)?;
                let in_root =
                    |old: &Item| Source::read(Some(&Source::of(self.policy.root.dir(), old)), old, MAX_READ).ok();
                let old = || change.old.as_ref().and_then(in_root).unwrap_or_default();
                let prospects = NamesOnly::new(&source.rules, &self.policy.root, &file);
                gate::check_as_it_is(&file, old, &content, &prospects)?;
            }
        }
        Ok(())
    }
}

/// Whether a file that was at `from` would steer the host's git at `to`, although no mount has checked it for that.
pub(super) fn comes_unchecked(rules: &Rules, from: &RelPath, to: &RelPath) -> bool {
    let was = rules.git_files_at(from);
    let is_same =
        |old: &GitFile, new: &GitFile| old.name == new.name || (old.role == GitRole::Ref && new.role == GitRole::Ref);
    let will_be = rules.git_files_at(to);
    let mut steering = will_be
        .iter()
        .filter(|new| steers_by_content(new) || new.role == GitRole::Reftable);
    steering.any(|new| !was.iter().any(|old| is_same(old, new)))
}

fn steers_by_content(file: &GitFile) -> bool {
    matches!(file.role, GitRole::Ref | GitRole::PackedRefs | GitRole::Unfinished)
}
