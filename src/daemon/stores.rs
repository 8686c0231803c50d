//! Opens what `--hold` and `--undo` keep outside the root, before the daemon is confined.

use super::confine::Rights;
use super::{Frontend, MountRequest};
use crate::changes::hold::{HeldFiles, HeldPlaces};
use crate::changes::overlay::held_dir;
use crate::changes::store::{RootStores, state_dir};
use crate::changes::undo::record::{History, RunHeader, RunWriter, SkipList};
use crate::contain::door::Root;
use crate::git::GitPlaces;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, absolute_spelling};

/// `None` without `--hold`.
pub fn open_held(request: &MountRequest, rights: &Rights) -> Outcome<Option<HeldPlaces>> {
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
    let mut git = GitPlaces::default();
    if let Frontend::Sandbox { repository, .. } = &request.frontend
        && let Some(path) = repository
    {
        let dir = Root::open(path, false)?.dir().clone();
        git.add(absolute_spelling(path).unwrap_or_default(), dir);
    }
    Ok(Some(HeldPlaces { store, git }))
}

/// `None` if the mount records nothing.
pub fn begin_run(request: &MountRequest, rights: &Rights) -> Outcome<Option<RunWriter>> {
    let options = &request.config.mount;
    if !options.records_changes() {
        return Ok(None);
    }
    require_outside_stores(request, "--undo keeps things")?;
    let header = RunHeader {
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
    let run = RunWriter::begin(store, header, options.undo_limit.as_u64())?;
    if let Rights::Owner { uid, .. } = rights {
        let given = run.give_to(uid.as_raw());
        given.or_failed("cannot give the history to the root's owner")?;
    }
    Ok(Some(run))
}

/// Callers could otherwise edit what waits for a review, or what was kept. `what_is_kept` finishes the message.
fn require_outside_stores(request: &MountRequest, what_is_kept: &str) -> Outcome {
    if request.root.path().starts_with(state_dir()?) {
        let failure = Failure::bad_input(format!(
            "{} is where {what_is_kept}",
            Escaped::path(request.root.path())
        ));
        return Err(failure.remedy("choose another root, or set XDG_STATE_HOME"));
    }
    Ok(())
}
