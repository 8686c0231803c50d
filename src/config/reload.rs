//! What it takes to resolve a live mount's rules again, after its policy file has changed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::policy_file::{Fingerprints, PolicyFile};
use super::{SANDBOX_DEFAULT, parse};
use crate::net::{HostRule, NetworkMode};
use crate::rules::{Preset, RuleSet};
use crate::sys::failure::Outcome;
use crate::sys::path::exact_path;

/// How a mount's rules came about. It is stored in the mount's record, which outlives a crash and so may be read by
/// another release. The fields keep their names.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PolicySource {
    /// The policy file, by the real path of its directory.
    #[serde(with = "exact_path")]
    pub file: PathBuf,
    /// The patterns of the command line, which come after the file's.
    pub(super) hide: Vec<String>,
    pub(super) protect: Vec<String>,
    /// The preset, if the command line named one.
    pub(super) preset: Option<Preset>,
    /// Shared by the mounts of one sandbox, which are reloaded together.
    pub sandbox: Option<String>,
    /// The file's other options, as they were at the start.
    pub(super) fixed: Fingerprints,
    pub(super) network: Option<RunningNetwork>,
}

/// A run keeps its mode. Otherwise, taking the last host off a list would open the whole network.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct RunningNetwork {
    pub mode: NetworkMode,
    /// Whether the command line names the mode.
    pub is_chosen: bool,
}

/// The keys that a live broker can follow.
const HOST_KEYS: [&str; 3] = ["allow-host", "host-port", "model-host"];

impl PolicySource {
    /// What the policy file says now.
    pub fn reread(&self) -> Outcome<PolicyFile> {
        PolicyFile::read(&self.file)
    }

    /// The rules that the mount would get if it were started now, with `file` as its policy.
    pub fn rules(&self, file: &PolicyFile) -> Outcome<RuleSet> {
        let defaults = Vec::from_iter(self.sandbox.is_some().then(|| SANDBOX_DEFAULT.into()));
        let hide = self.hide.iter().map(|pattern| format!("--hide={pattern}"));
        let protect = self.protect.iter().map(|pattern| format!("--protect={pattern}"));
        let given: Vec<OsString> = hide.chain(protect).map(OsString::from).collect();
        let mut rules = parse(&defaults, &file.flags, &given)?.mount.rules();
        if let Some(preset) = self.preset {
            rules.preset = preset;
        }
        Ok(rules)
    }

    /// What `file` lists, if the mount is in a run whose network has a list.
    pub fn hosts(&self, file: &PolicyFile) -> Outcome<Option<Vec<HostRule>>> {
        let options = parse(&[], &file.flags, &[])?.run.network;
        options.check()?;
        Ok(self.brokered().map(|_| options.rules()))
    }

    fn brokered(&self) -> Option<RunningNetwork> {
        self.network
            .filter(|network| self.sandbox.is_some() && network.mode.has_broker())
    }

    /// Whether a new run would get only the list, where this one has all public hosts.
    fn would_narrow(&self, file: &PolicyFile) -> bool {
        let (Some(running), Ok(options)) = (self.brokered(), parse(&[], &file.flags, &[])) else {
            return false;
        };
        let new = options.run.network;
        let has_list = new.default_network.is_some() || !new.allow_host.is_empty();
        running.mode == NetworkMode::Public && !running.is_chosen && new.mode() == NetworkMode::Listed && has_list
    }

    /// The keys that have changed since the start, and that a live mount cannot follow.
    pub fn stale_keys<'a>(&'a self, file: &'a PolicyFile) -> BTreeSet<&'a str> {
        let keys = self.fixed.keys().chain(file.fixed.keys()).map(String::as_str);
        let changed = keys.filter(|&key| self.fixed.get(key) != file.fixed.get(key));
        let stale = changed.filter(|key| self.brokered().is_none() || !HOST_KEYS.contains(key));
        stale.chain(self.would_narrow(file).then_some("network")).collect()
    }
}
