//! The rules that an overlay's changes must pass.
//!
//! The overlay directory is not trusted. What it records can only add rules, so the command line alone says which link
//! targets are allowed, and which paths are exempt from a rule that the command line gives.

use std::os::unix::ffi::OsStrExt;

use super::Overlay;
use crate::changes::plan::Policy;
use crate::rules::{Restriction, RootConfig, Rule, Ruling};
use crate::sys::failure::{Failure, Outcome};
use crate::sys::path::{Escaped, RelPath};

impl Overlay {
    /// The rules of the latest mount, and those of the command line, which are in `config`.
    pub(super) fn policy(&self, config: &RootConfig) -> Outcome<Policy> {
        let terms = &self.store.manifest.terms;
        // No change may replace the logs and the policy file that the mount had inside the root.
        let ruling = Ruling {
            restriction: Restriction::Protected,
            rule: Rule::Own("a file of the mount's own"),
        };
        let own = terms
            .own_files
            .iter()
            .filter_map(|file| RelPath::parse(file.0.as_os_str().as_bytes()).ok());
        let own = Vec::from_iter(own.filter(|path| !path.is_root()).map(|path| (path, ruling.clone())));

        let mut policy = Policy::new(&self.root, config.clone(), self.has_held());
        policy.add_recorded(&terms.rules, &own).map_err(|problem| {
            let problem = Escaped(problem.as_bytes());
            Failure::bad_input(format!("the overlay's rules are damaged: {problem}"))
        })?;
        policy.add_given(false)?;
        Ok(policy)
    }
}
