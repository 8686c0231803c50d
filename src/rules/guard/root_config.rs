//! What a configuration means for one root: its rules, and where its links may lead.

use std::sync::Arc;

use super::{RootKind, RootSurvey};
use crate::contain::door::AllowedTargets;
use crate::contain::link::Scope;
use crate::rules::{RuleSet, Rules, Ruling, Site};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::RelPath;

/// All that is needed to judge a path or a link in one root. A mount adds what follows from its mount point.
#[derive(Clone)]
pub struct RootConfig {
    /// The absolute names that links may use for the root.
    pub scope: Scope,
    /// The files outside the root that links may name.
    pub allowed: AllowedTargets,
    pub kind: RootKind,
    pub survey: Arc<RootSurvey>,
    /// The rules that the user chose.
    pub rule_set: RuleSet,
    /// The daemon's own files that lie inside the root, with the rule that keeps each from the mount's users.
    pub own_files: Vec<(RelPath, Ruling)>,
}

impl RootConfig {
    /// With `holds`, the preset refuses nothing that can be held.
    pub fn rules(&self, holds: bool) -> Outcome<Rules> {
        let rules = self.compile(self.rule_set.clone(), self.own_files.clone(), holds);
        rules.map_err(Failure::bad_input)
    }

    /// The rules that another `set` gives in this root, with the daemon's `own` files in it.
    pub fn compile(&self, set: RuleSet, own: Vec<(RelPath, Ruling)>, holds: bool) -> Result<Rules, String> {
        let site = Site {
            own,
            holds,
            ..self.survey.site()
        };
        self.kind.rules(set, site)
    }
}
