//! Readies what the preset needs outside the root, before the daemon is confined: the user's git configs, and the guard's
//! memory.

use std::path::Path;

use landlock::{AccessFs, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreatedAttr};

use super::confine::Rights;
use crate::config::MountOptions;
use crate::rules::Preset;
use crate::rules::guard::RootSurvey;
use crate::sys::failure::{Context, Outcome};
use crate::sys::path::absolute_spelling;

/// False if the mount has no preset, and no reload can give it one.
pub fn is_needed(options: &MountOptions) -> bool {
    options.rules().preset != Preset::None || options.policy.is_some()
}

pub fn prepare(survey: &RootSurvey, options: &MountOptions, mountpoint: &Path, rights: &Rights) {
    if !is_needed(options) {
        return;
    }
    survey.set_mount_point(absolute_spelling(mountpoint).unwrap_or_default());
    // Without a memory the mount still works. What would have to be remembered is refused or held.
    if !options.read_only
        && let Ok(dir) = survey.memory().make()
        && let Rights::Owner { uid, .. } = rights
    {
        let _ = std::os::unix::fs::fchown(dir, Some(uid.as_raw()), None);
    }
}

/// Git replaces a config with a new file, and may include any other. So no narrow Landlock rule could let the daemon follow
/// the user's. One thread reads them instead. With `landlock` it can write only the guard's memory.
pub fn start_outside_thread(survey: &RootSurvey, landlock: bool) -> Outcome {
    let everything = PathFd::new("/").or_failed("cannot open /")?;
    let memory = survey.memory().open().ok();
    let confine = move || {
        let ruleset = Ruleset::default().handle_access(<AccessFs as landlock::Access>::from_all(landlock::ABI::V5))?;
        let reading = PathBeneath::new(everything, AccessFs::ReadFile | AccessFs::ReadDir);
        let mut ruleset = ruleset.create()?.add_rule(reading)?;
        if let Some(memory) = memory {
            let writing = AccessFs::MakeReg | AccessFs::WriteFile | AccessFs::Truncate | AccessFs::RemoveFile;
            ruleset = ruleset.add_rule(PathBeneath::new(memory, writing))?;
        }
        ruleset.restrict_self()
    };
    let on_start = move || {
        if landlock && let Err(error) = confine() {
            tracing::warn!("cannot confine the thread that reads git configs with Landlock: {error}");
        }
    };
    let outside = &survey.memory().outside;
    outside.start(on_start).or_failed("cannot start a thread")
}
