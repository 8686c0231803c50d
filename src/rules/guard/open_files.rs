//! A file may be open for writing already when the host makes a hook of it.

use std::collections::BTreeSet;

use super::RuleGuard;
use crate::contain::door::Access;
use crate::contain::tree::NodeId;
use crate::refusals::{Reason, Result};
use crate::rules::{Preset, Rule};
use crate::sys::backing::Kind;
use crate::sys::path::RelPath;

impl RuleGuard {
    /// Whether the file `id` may still be changed through a descriptor that is open for writing.
    pub fn check_write(&self, access: &Access, id: NodeId) -> Result<()> {
        match self.guarded_since_open(access, id) {
            Some((path, rule)) => Err(Reason::Protected(rule).at(path).into()),
            None => Ok(()),
        }
    }

    /// With passthrough the daemon sees no write, so all that it can do is to name such a file.
    pub fn note_unseen_writer(&self, access: &Access, id: NodeId) {
        if let Some((path, _)) = self.guarded_since_open(access, id) {
            let path = path.to_string();
            if self.written_unseen.lock().insert(path.clone()) {
                tracing::warn!("{path} was open for writing when it became guarded, and may have been changed since");
            }
        }
    }

    /// Those files, escaped.
    pub fn written_unseen(&self) -> BTreeSet<String> {
        self.written_unseen.lock().clone()
    }

    fn guarded_since_open(&self, access: &Access, id: NodeId) -> Option<(RelPath, Rule)> {
        let rules = self.rules();
        if rules.set().preset == Preset::None {
            return None;
        }
        let (paths, identity) = {
            let tree = access.tree();
            (tree.recent_paths(id), tree.identity(id).ok()?)
        };
        paths.into_iter().find_map(|path| {
            rules.places_at(&path, Kind::File)?;
            let rule = self.preset_rule_on(&path)?;
            // A held file is written in the store.
            let (_, host) = self.root.dir().bare().inspect(&path).ok()?;
            (host.identity == identity).then_some((path, rule))
        })
    }
}
