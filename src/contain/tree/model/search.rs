//! Breadth-first search, so that a trace is as short as it can be, and random histories for beyond its reach.

use std::collections::VecDeque;
use std::fmt;
use std::mem::discriminant;

use foldhash::HashSet;

use super::Bounds;
use super::daemon::Variant;
use super::steps::{ModelState, Step};

#[derive(Default)]
pub struct SearchResult {
    states: usize,
    steps: u64,
    /// The most `..` in a link that reached the kernel.
    pub longest_climb: u32,
    pub escape: Option<Vec<String>>,
}

pub fn explore(variant: Variant, bounds: Bounds) -> SearchResult {
    let start = ModelState::new(variant);
    let mut outcome = SearchResult::default();
    let mut seen = HashSet::from_iter([start.key()]);
    // For each queued state but the first: the number of the state before it, and which of that one's steps led here.
    let mut origins = Vec::<(u32, u16)>::new();
    let mut queue = VecDeque::from([(start, 0)]);
    for number in 0.. {
        let Some((state, history)) = queue.pop_front() else {
            break;
        };
        for (choice, step) in (0..).zip(state.steps(bounds)) {
            outcome.steps += 1;
            let mut next = state.clone();
            next.take(step);
            if next.walk().is_some() {
                let back = |&(number, _): &(u32, u16)| Some(origins[number.checked_sub(1)? as usize]);
                let choices: Vec<_> = std::iter::successors(Some((number, choice)), back).collect();
                outcome.escape = Some(replay(variant, bounds, choices.iter().rev().map(|&(_, choice)| choice)));
                return outcome;
            }
            if next.daemon.tree.node_count() <= bounds.nodes + 1 && seen.insert(next.key()) {
                outcome.states += 1;
                if bounds.steps.is_none_or(|most| history + 1 < most) {
                    origins.push((number, choice));
                    queue.push_back((next, history + 1));
                }
            }
        }
        let climbs = state.kernel.dentries.iter().map(|dentry| dentry.entry.climb);
        outcome.longest_climb = climbs.fold(outcome.longest_climb, u32::max);
        state.assert_drains();
    }
    outcome
}

/// Follows one random history, and returns its trace if a link escapes.
pub fn wander(variant: Variant, bounds: Bounds, seed: u64) -> Option<Vec<String>> {
    let mut state = ModelState::new(variant);
    let mut choices = Vec::new();
    let mut random = fastrand::Rng::with_seed(seed);
    while Some(choices.len()) != bounds.steps {
        // Each kind of step is equally likely, or the many possible renames would crowd out the rest.
        let steps = state.steps(bounds);
        let mut kinds = Vec::new();
        for kind in steps.iter().map(discriminant) {
            kinds.extend((!kinds.contains(&kind)).then_some(kind));
        }
        let kind = random.choice(kinds)?;
        let alike: Vec<_> = (0..)
            .zip(steps)
            .filter(|(_, step)| discriminant(step) == kind)
            .collect();
        let (choice, step) = random.choice(alike)?;
        choices.push(choice);
        state.take(step);
        if state.walk().is_some() {
            return Some(replay(variant, bounds, choices.into_iter()));
        }
    }
    state.assert_drains();
    None
}

fn replay(variant: Variant, bounds: Bounds, choices: impl Iterator<Item = u16>) -> Vec<String> {
    let mut state = ModelState::new(variant);
    let mut lines = Vec::new();
    for choice in choices {
        let step = state.steps(bounds)[usize::from(choice)];
        let answered = state.kernel.renames.len();
        state.take(step);
        let refused = matches!(step, Step::RenameRequest { .. }) && state.kernel.renames.len() == answered;
        let verdict = if refused { " with an error" } else { "" };
        lines.push(format!("{step}{verdict}\n      {}", state.describe()));
        lines.extend(state.walk().map(|breach| breach.to_string()));
    }
    lines
}

impl fmt::Display for SearchResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let verdict = if self.escape.is_some() {
            "an escape"
        } else {
            "no escape"
        };
        write!(f, "{verdict} in {} states and {} steps", self.states, self.steps)?;
        (1..)
            .zip(self.escape.iter().flatten())
            .try_for_each(|(number, line)| write!(f, "\n  {number:2}. {line}"))
    }
}
