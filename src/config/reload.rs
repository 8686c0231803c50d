//! What it takes to resolve a live mount's rules again, after its policy file has changed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::policy_file::{Fingerprints, PolicyFile};
use super::{parse, sandbox_defaults};
use crate::failure::Outcome;
use crate::path::exact_path;
use crate::rules::{Preset, RuleSet};

/// How a mount's rules came about. It is stored in the mount's record, which another release may read or have written,
/// so the fields keep their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolicySource {
    /// The policy file, by the real path of its directory.
    #[serde(with = "exact_path")]
    pub file: PathBuf,
    /// The patterns of the command line, which come after the file's.
    pub(super) hide: Vec<String>,
    pub(super) protect: Vec<String>,
    /// The preset, if the command line named one.
    preset: Option<Preset>,
    /// Shared by the mounts of one sandbox, which are reloaded together.
    pub sandbox: Option<String>,
    /// The file's other options, as they were at the start.
    fixed: Fingerprints,
}

impl PolicySource {
    pub(super) fn new(file: PathBuf, fixed: Fingerprints, given: RuleSet, names_preset: bool) -> Self {
        Self {
            file,
            hide: given.hide,
            protect: given.protect,
            preset: names_preset.then_some(given.preset),
            sandbox: None,
            fixed,
        }
    }

    /// What the policy file says now.
    pub fn reread(&self) -> Outcome<PolicyFile> {
        PolicyFile::read(&self.file)
    }

    /// The rules that the mount would get if it were started now, with `file` as its policy.
    pub fn rules(&self, file: &PolicyFile) -> Outcome<RuleSet> {
        let defaults = self.sandbox.as_ref().map(|_| sandbox_defaults()).unwrap_or_default();
        let hide = self.hide.iter().map(|pattern| format!("--hide={pattern}"));
        let protect = self.protect.iter().map(|pattern| format!("--protect={pattern}"));
        let given: Vec<OsString> = hide.chain(protect).map(OsString::from).collect();
        let mut rules = parse(&defaults, &file.flags, &given)?.mount.rules();
        if let Some(preset) = self.preset {
            rules.preset = preset;
        }
        Ok(rules)
    }

    /// The keys that have changed since the start, and that a live mount cannot follow.
    pub fn stale_keys<'a>(&'a self, file: &'a PolicyFile) -> BTreeSet<&'a str> {
        let keys = self.fixed.keys().chain(file.fixed.keys()).map(String::as_str);
        keys.filter(|&key| self.fixed.get(key) != file.fixed.get(key)).collect()
    }
}
