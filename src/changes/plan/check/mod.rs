//! Judges a plan by the tree that it would leave. [`Plan::check`] lists every check, in order.
//!
//! A check returns its reason for refusing a step. One that holds whatever the rules are belongs in `contents`. `rules`
//! judges a caller's changes by the rules, and `origins` what an `undo` brings back. `obeyed` finds the untouched files that
//! the host would come to run, and `open_files` those that are still being written. `git_state` reads refs and unfinished
//! git commands.

mod contents;
mod git_state;
mod obeyed;
mod objects;
mod open_files;
mod origins;
mod rules;

use std::fmt;

use super::{Author, Plan, Step};
use crate::changes::Change;
use crate::changes::diff::unreadable;
use crate::rules::RuleSet;
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, RelPath};
use contents::Links;
use origins::Origins;
use rules::RuleCheck;

/// Why a path does not land, and the reason in words.
pub enum Obstacle {
    /// `--force` does not lift it.
    Refused(RelPath, String),
    Conflict(RelPath, String),
}

/// A plan, and what stands in its way.
pub struct Verdict {
    plan: Plan,
    obstacles: Vec<Obstacle>,
    /// What has been taken out of the plan so that the rest can land, and why.
    pub left_out: Vec<(RelPath, String)>,
    replaced_at_guarded_places: Vec<RelPath>,
}

/// How many obstacles keep a plan from being written. Conflicts count only if nothing is refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocked {
    Refusals(usize),
    Conflicts(usize),
}

/// A plan that may be written. Only [`Verdict::approve`] makes one.
pub struct Approved<'a>(&'a Verdict);

impl Plan {
    pub fn check(mut self) -> Outcome<Verdict> {
        // These two change the steps, so they come first.
        let policy = self.policy.clone();
        let (origins, left_out) = Origins::leave_out_untrusted(&policy, &mut self.steps)?;
        open_files::mark(&policy.root, &mut self.steps);

        let false_objects = self.check_objects();
        self.refusals.extend(false_objects);

        let rules = RuleCheck::new(&self);
        let mut links = Links::new(&self);
        let mut check = |step: &Step| {
            if let Author::Reviewed(review) = &step.author {
                review.objection.clone().map_or(Ok(()), Err)?;
            }
            self.check_destination(step)?;
            rules.check(step)?;
            self.check_git_state(step)?;
            origins.check_move(step)?;
            contents::check_privileges(step)?;
            links.check(step)
        };
        let refused = |(path, why): &(RelPath, String)| Obstacle::Refused(path.clone(), why.clone());
        let mut obstacles = Vec::from_iter(self.refusals.iter().map(refused));
        for step in &self.steps {
            let path = || step.change.path.clone();
            obstacles.extend(check(step).err().map(|why| Obstacle::Refused(path(), why)));
            obstacles.extend(conflict_of(step).map(|why| Obstacle::Conflict(path(), why)));
        }
        for (path, errno) in &self.unreadable {
            obstacles.push(Obstacle::Refused(path.clone(), unreadable(*errno)));
        }
        obstacles.extend(self.newly_obeyed(&origins));
        Ok(Verdict {
            replaced_at_guarded_places: origins.replaced_at_guarded_places(&self.steps),
            plan: self,
            obstacles,
            left_out,
        })
    }
}

/// Why `step` needs `--force`.
fn conflict_of(step: &Step) -> Option<String> {
    let conflict = step.change.conflict;
    let Author::Reviewed(review) = &step.author else {
        return conflict.map(|conflict| conflict.to_string());
    };
    // A review does not show the host's secrets, so the user has not seen what would be lost.
    Some(match (conflict, review.replaces_secret) {
        _ if let Some(doubt) = &review.doubt => doubt.clone(),
        (Some(conflict), false) => conflict.to_string(),
        (Some(conflict), true) => format!("{conflict}, and it is hidden"),
        (None, true) if step.change.new.is_some() => "it would replace a hidden file".into(),
        (None, true) => "it would delete a hidden file".into(),
        // One NUL byte would otherwise take a script past the review.
        (None, false) => format!("no diff can show it: {}", review.unshowable.as_ref()?),
    })
}

impl Obstacle {
    pub fn is_refusal(&self) -> bool {
        matches!(self, Self::Refused(..))
    }

    pub fn path(&self) -> &RelPath {
        let (Self::Refused(path, _) | Self::Conflict(path, _)) = self;
        path
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path();
        let path = Escaped(if path.is_root() { b"." } else { path.bytes() });
        match self {
            Self::Refused(_, why) => write!(f, "refused: {path}: {why}"),
            Self::Conflict(_, why) => write!(f, "conflict: {path}: {why}"),
        }
    }
}

impl Verdict {
    /// Sorted by path, and without what was left out.
    pub fn changes(&self) -> impl ExactSizeIterator<Item = &Change> + Clone {
        self.plan.steps.iter().map(|step| &step.change)
    }

    /// The same, with their authors.
    pub fn steps(&self) -> &[Step] {
        &self.plan.steps
    }

    pub fn obstacles(&self) -> &[Obstacle] {
        &self.obstacles
    }

    /// A command may add an obstacle that only it can know of. It cannot take one away.
    pub fn add(&mut self, obstacle: Obstacle) {
        self.obstacles.push(obstacle);
    }

    /// `force` overrides conflicts, and never a refusal.
    pub fn approve(&self, force: bool) -> Result<Approved<'_>, Blocked> {
        let refusals = self.obstacles.iter().filter(|it| it.is_refusal()).count();
        match (refusals, self.obstacles.len()) {
            (0, conflicts) if conflicts == 0 || force => Ok(Approved(self)),
            (0, conflicts) => Err(Blocked::Conflicts(conflicts)),
            (refusals, _) => Err(Blocked::Refusals(refusals)),
        }
    }
}

impl<'a> Approved<'a> {
    pub(super) fn plan(&self) -> &'a Plan {
        &self.0.plan
    }

    /// Whether `--force` has overridden a conflict.
    pub fn is_forced(&self) -> bool {
        !self.0.obstacles.is_empty()
    }

    /// The rules that it has passed.
    pub fn rule_sets(&self) -> Vec<RuleSet> {
        Vec::from_iter(self.plan().policy.sources.iter().map(|source| source.set.clone()))
    }

    pub fn may_have_held(&self) -> bool {
        self.plan().policy.has_held
    }

    /// Sorted. The paths at which restoring replaces what is guarded because a config or a link points there.
    pub fn replaced_at_guarded_places(&self) -> &[RelPath] {
        &self.0.replaced_at_guarded_places
    }
}
