//! Policy files: the options of `mount` and `run` as TOML, and what it takes to read them again for a live mount.

mod file;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::failure::{Failure, Outcome};
use crate::options::{MountOptions, RunOptions};
use crate::path::{Escaped, exact_path, real_location};
use crate::rules::{Preset, RuleSet};
use file::{Fingerprints, Policy};

/// What a reload needs to know of how a mount's rules came about.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Source {
    /// The policy file, by the real path of its directory.
    #[serde(with = "exact_path")]
    pub file: PathBuf,
    /// The rules of the command line, which come after the file's.
    pub hide: Vec<String>,
    protect: Vec<String>,
    preset: Option<Preset>,
    /// Shared by the mounts of one sandbox, which are reloaded together.
    pub sandbox: Option<String>,
    /// The file's other options, as they were at the start.
    fixed: Fingerprints,
}

/// What a policy file says now.
pub struct Revision(Policy);

/// Merges the policy file that `options` names into them. A second call changes nothing.
pub fn apply(options: MountOptions) -> Outcome<MountOptions> {
    apply_with_run(options, RunOptions::default()).map(|(options, _)| options)
}

/// Like [`apply`], for the options of `run` too.
pub fn apply_with_run(options: MountOptions, run: RunOptions) -> Outcome<(MountOptions, RunOptions)> {
    let (Some(given), None) = (&options.policy, &options.source) else {
        return Ok((options, run));
    };
    let file = real_location(given)?;
    let policy = Policy::read(&file)?;
    let source = Source {
        file,
        hide: options.hide.clone(),
        protect: options.protect.clone(),
        preset: options.preset,
        sandbox: None,
        fixed: policy.fixed,
    };
    Ok((
        MountOptions {
            source: Some(source),
            ..options
        }
        .over(policy.mount),
        run.over(policy.run),
    ))
}

/// Refuses a policy file that is reached by way of a symlink in `root`, which the root's users could have aimed.
pub fn refuse_detour(file: &Path, root: &Path) -> Outcome {
    let absolute = std::path::absolute(file).unwrap_or_else(|_| file.into());
    let is_detour = |path: &&Path| path.is_symlink() && real_location(path).is_ok_and(|at| at.starts_with(root));
    let Some(link) = absolute.ancestors().find(is_detour) else {
        return Ok(());
    };
    let (file, link) = (Escaped::path(file), Escaped::path(link));
    let failure = Failure::bad_input(format!(
        "cannot trust the policy file {file}: {link} is a symlink inside the root"
    ));
    Err(failure.remedy("use the real file, by its real path"))
}

impl Source {
    pub fn reread(&self) -> Outcome<Revision> {
        Policy::read(&self.file).map(Revision)
    }

    /// The rules that the mount would get if it were started now.
    pub fn rules(&self, Revision(policy): &Revision) -> RuleSet {
        let given = MountOptions {
            hide: self.hide.clone(),
            protect: self.protect.clone(),
            preset: self.preset,
            ..MountOptions::default()
        };
        let mut options = given.over(policy.mount.clone());
        if self.sandbox.is_some() {
            options.preset.get_or_insert(crate::sandbox::DEFAULT_PRESET);
        }
        options.rules()
    }

    /// The keys that have changed since the start, and that a live mount cannot follow.
    pub fn stale_keys<'a>(&'a self, Revision(policy): &'a Revision) -> BTreeSet<&'a str> {
        let keys = self.fixed.keys().chain(policy.fixed.keys()).map(String::as_str);
        keys.filter(|&key| self.fixed.get(key) != policy.fixed.get(key))
            .collect()
    }
}
