//! Changing the rules of a live mount.

use super::Mirror;
use crate::rules::{Restriction, RuleSet};
use crate::sys::path::Escaped;

impl Mirror {
    pub fn rules(&self) -> RuleSet {
        self.guard.rules().set().clone()
    }

    /// Puts `set` in force, and returns once the kernel has dropped what the old rules let it cache.
    ///
    /// A descriptor cannot be taken back: with passthrough the daemon does not even see its use. So the result names,
    /// escaped, each file that is still open in a way that the new rules refuse.
    pub fn replace_rules(&self, set: RuleSet) -> Result<Vec<String>, String> {
        let rules = self.guard.rules().replaced_by(set)?;
        let still_open = self.access.between_requests(|| {
            self.guard.replace_rules(rules);
            self.open_against_rules()
        });
        self.cache.recheck_everything();
        Ok(still_open)
    }

    /// The files, escaped, that callers could write unseen after the host had made them guarded ones.
    pub fn written_unseen(&self) -> Vec<String> {
        if self.features().passthrough {
            for id in self
                .handles
                .nodes()
                .into_iter()
                .filter(|&id| self.handles.is_written(id))
            {
                self.guard.note_unseen_writer(&self.access, id);
            }
        }
        Vec::from_iter(self.guard.written_unseen())
    }

    /// The open files that are now hidden, or that are open for writing and now fall under any rule.
    fn open_against_rules(&self) -> Vec<String> {
        let mut paths = Vec::new();
        for id in self.handles.nodes() {
            if let Ok(Some((path, ruling))) = self.guard.ruling_for(&self.access, id)
                && (ruling.restriction == Restriction::Hidden || self.handles.is_written(id))
            {
                paths.push(Escaped(path.bytes()).to_string());
            }
        }
        paths.sort();
        paths
    }
}
