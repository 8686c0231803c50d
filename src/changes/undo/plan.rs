//! Makes a plan of the changes that take a root back, and says where each comes from.

use std::sync::Arc;

use super::{Rewind, Span};
use crate::changes::plan::{Plan, Policy, Proof, Step, Verdict};
use crate::contain::door::Root;
use crate::rules::guard::RootSurvey;
use crate::rules::{RootConfig, RootKind};
use crate::sys::failure::Outcome;
use crate::sys::release_free_memory;

/// The rules that the runs of `span` had.
pub(super) fn policy(root: &Root, survey: Arc<RootSurvey>, span: &Span) -> Outcome<Policy> {
    let config = RootConfig {
        survey,
        kind: RootKind::of(root)?,
        scope: Default::default(),
        allowed: Default::default(),
        rule_set: Default::default(),
        own_files: Vec::new(),
    };
    let mut policy = Policy::new(root, config, span.may_have_held());
    for set in span.rule_sets() {
        policy.add(set, Vec::new(), false).map_err(|why| span.damaged(&why))?;
    }
    Ok(policy)
}

impl Rewind {
    /// Checks everything, and writes nothing. The steps go into the verdict.
    pub fn check(&mut self) -> Outcome<Verdict> {
        let mut plan = Plan::new(self.policy.clone(), std::mem::take(&mut self.steps));
        plan.unreadable = self.unreadable.clone();
        plan.refusals.clone_from(&self.git.refusals);
        plan.git_dirs.clone_from(&self.git.dirs);
        let verdict = plan.check()?;
        release_free_memory();
        self.check_store(verdict.steps())?;
        Ok(verdict)
    }

    /// Fails unless the store has all the content that is needed.
    fn check_store(&self, steps: &[Step]) -> Outcome {
        for step @ Step { change, source, .. } in steps {
            let kept = source.as_ref().filter(|source| matches!(source.proof, Proof::Private));
            let Some((then, kept)) = change.new.as_ref().filter(|new| new.made.is_none()).zip(kept) else {
                continue;
            };
            let patch = step.origin().and_then(|origin| origin.patch.as_ref());
            let size = patch.map_or(then.stat.size, |patch| patch.base_size());
            let stat = kept.open().and_then(|file| file.stat());
            // A file that was being written when it was kept may have grown meanwhile.
            if !stat.is_ok_and(|stat| stat.size >= size) {
                let why = format!(
                    "it should hold what {} was, unless an undo on a full disk has moved that back",
                    change.path
                );
                return Err(self.span.store.damaged(kept.path.as_path(), &why));
            }
        }
        Ok(())
    }
}
