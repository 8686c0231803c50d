//! Finds the files that a plan leaves alone, and yet makes the host's tools run or obey.
//!
//! A link, a `.git` file or a config can point at a file that was an ordinary one until then, so any caller may have
//! written it. A caller's unreviewed change needs no such look: the rules refuse whatever could point, unless the user has
//! exempted it or a new repository brings it as its own.

use std::sync::Arc;

use super::Obstacle;
use super::open_files::is_being_written;
use super::origins::Origins;
use crate::changes::plan::{Plan, Policy, Step, planned_file};
use crate::rules::guard::RootSurvey;
use crate::sys::path::RelPath;

/// A survey of the root as `steps` would leave it. `None` if they can point at nothing that matters.
pub(super) fn survey_after(policy: &Policy, steps: &[Step]) -> Option<Arc<RootSurvey>> {
    if !policy.has_preset() || steps.iter().all(Step::is_callers) {
        return None;
    }
    // A file that only gets its old time is one that stays, and is judged as such.
    let replaces = |step: &&Step| step.origin().is_none_or(|origin| !origin.is_only_time);
    let planned = steps.iter().filter(replaces).map(|Step { change, source, .. }| {
        let file = change.new.as_ref().map(|new| planned_file(new, source.clone()));
        (change.path.clone(), file)
    });
    Some(policy.config.survey.after(planned.collect()))
}

impl Plan {
    pub(super) fn newly_obeyed(&self, origins: &Origins<'_>) -> Vec<Obstacle> {
        let Some(places) = origins.survey_after.clone().map(RootSurvey::new_places) else {
            return Vec::new();
        };
        let mut obstacles = Vec::new();
        if !places.is_complete {
            let why = "a config or a directory cannot be read, so it is not known what the changes point at";
            obstacles.push(Obstacle::Conflict(
                places.bad_config.clone().unwrap_or_default(),
                why.into(),
            ));
        }
        let is_reviewed = self.steps.iter().any(Step::is_reviewed);
        for (path, kind) in places.files() {
            if is_reviewed {
                obstacles.extend(self.unless_shown(path));
            } else if let Some(rule) = origins.coming_guard(&path, kind) {
                let why = format!(
                    "any caller may have written it, and what comes back would make your tools obey it ({rule}); move \
                     it aside first, and back afterwards if you trust it"
                );
                obstacles.push(Obstacle::Refused(path, why));
            }
        }
        obstacles
    }

    /// A review covers such a file if it has shown it, and nobody can still be writing to it.
    fn unless_shown(&self, path: RelPath) -> Option<Obstacle> {
        let because = |why: &str| format!("your tools would come to run or obey it, and {why}");
        Some(match self.shown.get(&path) {
            None => {
                let why = because("rootbound held diff has not shown it as it is now; look at that");
                Obstacle::Refused(path, why)
            }
            Some(_) if is_being_written(&self.policy.root, &path) => {
                Obstacle::Refused(path, because("it is open for writing; end that process"))
            }
            Some(Err(why)) => Obstacle::Conflict(path, because(&format!("no diff can show it: {why}"))),
            Some(Ok(())) => return None,
        })
    }
}
