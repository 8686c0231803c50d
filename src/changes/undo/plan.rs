//! Makes a plan of the changes that take a root back, and says where each comes from.

use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashMap;

use super::record::KeptFile;
use super::{Provenance, Rewind, Span};
use crate::changes::Change;
use crate::changes::plan::{Author, KeptBy, Obstacle, Origin, Plan, Policy, Proof, Source, Step, Verdict};
use crate::contain::door::Root;
use crate::rules::guard::RootSurvey;
use crate::rules::{RootConfig, RootKind};
use crate::sys::failure::Outcome;
use crate::sys::path::{Escaped, RelPath};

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
        let mut runs = HashMap::default();
        for run in &self.span.runs {
            let kept_by = KeptBy {
                rules: run.header.rules.clone(),
                guarded: run.header.guarded.clone(),
            };
            runs.insert(run.number, Rc::new(kept_by));
        }
        let changes = std::mem::take(&mut self.changes).into_iter();
        let mut plan = Plan::new(self.policy.clone(), changes.map(|it| self.step(it, &runs)).collect());
        plan.unreadable = self.unreadable.clone();
        let mut verdict = plan.check()?;
        self.changes = verdict.changes().cloned().collect();
        self.check_store()?;
        for (path, why) in self.doubtful_refs() {
            verdict.add(Obstacle::Conflict(path, why.into()));
        }
        Ok(verdict)
    }

    fn step(&self, change: Change, runs: &HashMap<u64, Rc<KeptBy>>) -> Step {
        let found = &self.origins[&change.path];
        let store = Escaped::path(self.span.store.path());
        let origin = Origin {
            now_at: found.now_at.clone(),
            survivor: found.survivor.clone(),
            kept_from: found.kept_from.clone(),
            kept_by: found.kept_by.and_then(|run| runs.get(&run).cloned()),
            kept_at: found.kept.map(|KeptFile { run, file }| format!("{store}/{run}/{file}")),
            is_only_time: self.is_only_time(&change, found),
            is_moved_whole: (change.new.as_ref()).is_some_and(|then| self.is_moved_whole(&change.path, then, found)),
            replaces_whole: (change.old.as_ref()).is_some_and(|now| now.is_dir() && self.is_skipped(now)),
        };
        Step {
            author: Author::Restored(Box::new(origin)),
            source: self.source(found),
            change,
        }
    }

    /// Where the content of a regular file of the checkpoint is.
    pub(super) fn source(&self, origin: &Provenance) -> Option<Source> {
        let Some(KeptFile { run, file }) = origin.kept else {
            return Some(Source::of(self.root.dir(), origin.survivor.as_ref()?));
        };
        Some(Source {
            dir: self.span.store.dir().clone(),
            path: RelPath::default().with(&format!("{run}/{file}")),
            proof: Proof::Private,
        })
    }

    /// Fails unless the store has all the content that is needed.
    fn check_store(&self) -> Outcome {
        for Change { path, new, .. } in &self.changes {
            let (Some(then), Some(KeptFile { run, file })) = (new, self.origins[path].kept) else {
                continue;
            };
            let kept = self.open_kept(KeptFile { run, file }).and_then(|kept| kept.stat());
            // A file that was being written when it was kept may have grown meanwhile.
            if !kept.is_ok_and(|kept| kept.size >= then.stat.size) {
                let why = format!("it should hold what {} was", Escaped(path.bytes()));
                return Err(self.span.store.damaged(format!("{run}/{file}"), &why));
            }
        }
        Ok(())
    }
}
