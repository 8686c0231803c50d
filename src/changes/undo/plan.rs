//! Makes a plan of the changes that take a root back, and says where each comes from.

use std::sync::Arc;

use super::{Rewind, Span};
use crate::changes::Change;
use crate::changes::plan::{Author, Obstacle, Origin, Plan, Policy, Source, Step, Verdict};
use crate::contain::door::Root;
use crate::rules::guard::RootSurvey;
use crate::rules::{RootConfig, RootKind};
use crate::sys::failure::Outcome;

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
    /// Checks everything, and writes nothing. Afterwards `changes` has only what is not left out.
    pub fn check(&mut self) -> Outcome<Verdict> {
        let changes = std::mem::take(&mut self.changes).into_iter();
        let mut plan = Plan::new(self.policy.clone(), changes.map(|it| self.step(it)).collect());
        plan.unreadable = self.unreadable.clone();
        let mut verdict = plan.check()?;
        self.changes = verdict.changes().cloned().collect();
        self.check_store()?;
        for (path, why) in self.doubtful_refs() {
            verdict.add(Obstacle::Conflict(path, why.into()));
        }
        Ok(verdict)
    }

    fn step(&self, change: Change) -> Step {
        let origin = &self.origins[&change.path];
        Step {
            author: Author::Restored(Box::new(origin.clone())),
            source: self.source(origin),
            change,
        }
    }

    /// Where the content of a regular file of the checkpoint is.
    pub(super) fn source(&self, origin: &Origin) -> Option<Source> {
        let in_root = origin.survivor.as_ref().map(|item| Source::of(self.root.dir(), item));
        origin.kept.clone().or(in_root)
    }

    /// Fails unless the store has all the content that is needed.
    fn check_store(&self) -> Outcome {
        for Change { path, new, .. } in &self.changes {
            let (Some(then), Some(kept)) = (new, &self.origins[path].kept) else {
                continue;
            };
            let stat = kept.open().and_then(|file| file.stat());
            // A file that was being written when it was kept may have grown meanwhile.
            if !stat.is_ok_and(|stat| stat.size >= then.stat.size) {
                let why = format!("it should hold what {path} was");
                return Err(self.span.store.damaged(kept.path.as_path(), &why));
            }
        }
        Ok(())
    }
}
