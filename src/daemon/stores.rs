//! Opens what `--hold`, `--undo` and the preset keep outside the root, before the daemon is confined.

use std::path::Path;
use std::sync::Arc;

use super::confine::Rights;
use super::{Frontend, MountRequest};
use crate::changes::hold::{HeldFiles, HeldPlaces};
use crate::changes::overlay::held_dir;
use crate::changes::store::{RootStores, state_dir};
use crate::changes::trust::TrustRecords;
use crate::changes::undo::record::{History, RunHeader, RunWriter, SkipList};
use crate::config::MountOptions;
use crate::contain::door::Root;
use crate::git::GitPlaces;
use crate::rules::Preset;
use crate::rules::guard::RootSurvey;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, absolute_spelling};

/// `None` without `--hold`.
pub fn open_held(
    request: &MountRequest,
    rights: &Rights,
    trust: Option<Arc<TrustRecords>>,
) -> Outcome<Option<HeldPlaces>> {
    let options = &request.config.mount;
    if !options.hold {
        return Ok(None);
    }
    require_outside_stores(request, "held changes are kept")?;
    let dir = match &options.overlay {
        Some(overlay) => held_dir(overlay),
        None => RootStores::of(&request.root)?.held(),
    };
    let store = HeldFiles::open_or_make(&dir, request.root.path())?;
    if let Rights::Owner { uid, .. } = rights {
        let given = store.give_to(uid.as_raw());
        given.or_failed("cannot give the store of held changes to the root's owner")?;
    }
    let git = git_places_beside(request)?;
    Ok(Some(HeldPlaces { store, git, trust }))
}

/// The records of what runs bring into repositories. `None` if no caller of the mount can bring anything.
pub fn open_trust(request: &MountRequest, survey: &RootSurvey, rights: &Rights) -> Outcome<Option<Arc<TrustRecords>>> {
    let options = &request.config.mount;
    if !needs_survey(options) || options.read_only || request.root.layer().is_some() {
        return Ok(None);
    }
    let records = TrustRecords::open(survey)?;
    if let (Some(records), Rights::Owner { uid, .. }) = (&records, rights) {
        let given = records.store().give_to(uid.as_raw(), &[]);
        given.or_failed("cannot give the records of commits to the root's owner")?;
    }
    Ok(records)
}

/// Where git's files may be read besides the root: in the repository of a linked worktree.
pub fn git_places_beside(request: &MountRequest) -> Outcome<GitPlaces> {
    let mut git = GitPlaces::default();
    if let Frontend::Sandbox { repository, .. } = &request.frontend
        && let Some(path) = repository
    {
        let dir = Root::open(path, false)?.dir().clone();
        git.add(absolute_spelling(path).unwrap_or_default(), dir);
    }
    Ok(git)
}

/// `None` if the mount records nothing.
pub fn begin_run(request: &MountRequest, rights: &Rights) -> Outcome<Option<RunWriter>> {
    let options = &request.config.mount;
    if !options.records_changes() {
        return Ok(None);
    }
    require_outside_stores(request, "--undo keeps things")?;
    let (pair, repository) = match &request.frontend {
        Frontend::Sandbox { pair, repository, .. } => (pair.clone(), repository.as_deref().and_then(absolute_spelling)),
        _ => (None, None),
    };
    let header = RunHeader {
        pair,
        repository,
        name: request.config.run.name.as_ref().map(ToString::to_string),
        command: match &request.frontend {
            Frontend::Sandbox { program, .. } => format!("run {program}"),
            _ => "mount".into(),
        },
        skip: SkipList::with_defaults(&options.undo_skip),
        rules: vec![options.rules()],
        holds: Some(options.hold),
        cross_mounts: options.cross_mounts,
        ..RunHeader::default()
    };
    let store = History::open_or_make(&request.root)?;
    let limit = (options.undo_limit).map_or_else(|| store.default_limit(), |limit| limit.as_u64());
    let run = RunWriter::begin(store, header, limit)?;
    if let Rights::Owner { uid, .. } = rights {
        let given = run.give_to(uid.as_raw());
        given.or_failed("cannot give the history to the root's owner")?;
    }
    Ok(Some(run))
}

/// False if the mount has no preset, and no reload can give it one.
pub fn needs_survey(options: &MountOptions) -> bool {
    options.rules().preset != Preset::None || options.policy.is_some()
}

/// Tells the survey where the mount is, and makes the guard's memory.
pub fn prepare_survey(survey: &RootSurvey, options: &MountOptions, mountpoint: &Path, rights: &Rights) {
    if !needs_survey(options) {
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

/// Callers could otherwise edit what waits for a review, or what was kept. `what_is_kept` finishes the message.
fn require_outside_stores(request: &MountRequest, what_is_kept: &str) -> Outcome {
    if request.root.path().starts_with(state_dir()?) {
        let root = Escaped::path(request.root.path());
        let failure = Failure::bad_input(format!("{root} is where {what_is_kept}"));
        return Err(failure.remedy("choose another root, or set XDG_STATE_HOME"));
    }
    Ok(())
}
