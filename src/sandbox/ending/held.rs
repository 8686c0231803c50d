//! What `run` says of held changes when the command has ended.

use std::path::PathBuf;

use super::git_warnings::warning;
use super::pinned_roots::PinnedRoots;
use crate::changes::diff::tally;
use crate::changes::hold::HeldChange;
use crate::changes::hold::on_host::{HeldReview, head_of};
use crate::config::Config;
use crate::sandbox::view::grants::{Grants, Role};
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, Selection};

/// How many changes are named.
const SHOWN: usize = 20;

/// A directory in which the command's changes to guarded files are held.
pub struct HeldWatch {
    root: PathBuf,
    /// The commit that it was at when the command started.
    head: Option<String>,
    config: Config,
}

/// Call this before the command starts. What an overlay holds is in the overlay's own summary.
pub fn watch(grants: &Grants, config: &Config) -> Outcome<Vec<HeldWatch>> {
    let mut watches = Vec::new();
    for grant in grants.iter() {
        let has_overlay = grant.role == Role::Root && config.mount.overlay.is_some();
        if config.mount.hold && grant.writable && !has_overlay {
            watches.push(HeldWatch {
                root: grant.path.clone(),
                head: head_of(&grant.path),
                config: grants.config_for(grant, config)?,
            });
        }
    }
    Ok(watches)
}

impl HeldWatch {
    /// Gives `note` what waits, and what got into git if `git_changed`. Returns the review if anything waits.
    pub fn finish(&self, pinned: &PinnedRoots, git_changed: bool, note: &dyn Fn(&str)) -> Outcome<Option<HeldReview>> {
        let Some(path) = pinned.path_of(&self.root) else {
            return Ok(None);
        };
        let Some(review) = self.config.held_review(&path)? else {
            return Ok(None);
        };
        let changes = review.changes(&Selection::default())?;
        let root = Escaped::path(&path);
        if git_changed {
            let headline = format!("your own git may change guarded files in {root}");
            warning(&headline, &review.differing_in_git(self.head.as_deref())).inspect(|text| note(text));
        }
        if changes.is_empty() {
            return Ok(None);
        }
        let entries = Vec::from_iter(changes.iter().map(HeldChange::entry));
        let headline = format!("held in {root}: {}", tally(&entries));
        let listed = super::list(&headline, entries.iter().take(SHOWN), entries.len());
        note(&format!("{listed}\n  {}", review.how_to_review()));
        Ok(Some(review))
    }
}
