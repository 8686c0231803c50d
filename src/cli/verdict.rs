//! Tells the user what stands in the way of `apply`, `held accept` or `undo`.

use std::path::Path;

use super::output;
use crate::changes::diff::counted;
use crate::changes::plan::{Approved, Blocked, Verdict};
use crate::changes::undo::Undoable;
use crate::sys::failure::{Exit, Failure, Outcome};
use crate::sys::path::Escaped;

/// Where the obstacles are printed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Listing {
    /// On standard output: the refusals, and then the conflicts, also those that `--force` overrides.
    Whole,
    /// On standard error, since the output may be JSON: for each path, the first that stands.
    Notes,
    /// The command prints them as JSON.
    None,
}

/// Prints the obstacles, and returns the plan if none of them stands. `remedy` says what the user can do otherwise.
pub fn approve<'a>(
    verdict: &'a Verdict,
    force: bool,
    listing: Listing,
    root: &Path,
    remedy: impl FnOnce(Blocked) -> String,
) -> Outcome<Approved<'a>> {
    let mut obstacles = Vec::from_iter(verdict.obstacles());
    if listing == Listing::Notes {
        obstacles.retain(|obstacle| obstacle.is_refusal() || !force);
        obstacles.dedup_by_key(|obstacle| obstacle.path());
        obstacles.into_iter().for_each(output::note);
    } else if listing == Listing::Whole {
        obstacles.sort_by_key(|obstacle| !obstacle.is_refusal());
        obstacles.into_iter().try_for_each(output::line)?;
    }
    verdict.approve(force).map_err(|blocked| {
        let count = match blocked {
            Blocked::Refusals(count) => counted(count, "refusal"),
            Blocked::Conflicts(count) => counted(count, "conflict"),
        };
        let message = format!("nothing was written to {}, because of {count}", Escaped::path(root));
        Failure::new(Exit::Findings, message).remedy(remedy(blocked))
    })
}

/// How the `command` is recorded.
pub fn undoable(command: String, no_undo: bool) -> Undoable {
    if no_undo {
        return Undoable::No;
    }
    let warn = |text: &str| output::note(text);
    Undoable::Yes { command, warn }
}
