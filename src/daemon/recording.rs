//! Begins the run of a mount with `--undo`, before the daemon is confined.

use super::confine::Rights;
use super::{Frontend, MountRequest};
use crate::changes::store::state_dir;
use crate::changes::undo::record::{History, RunHeader, RunWriter, SkipList};
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::Escaped;

/// `None` if the mount records nothing.
pub fn begin(request: &MountRequest, rights: &Rights) -> Outcome<Option<RunWriter>> {
    let (options, root) = (&request.config.mount, request.root.path());
    if !options.records_changes() {
        return Ok(None);
    }
    // Callers could otherwise edit what was kept.
    if root.starts_with(state_dir()?) {
        let failure = Failure::bad_input(format!("{} is where --undo keeps things", Escaped::path(root)));
        return Err(failure.remedy("choose another root, or set XDG_STATE_HOME"));
    }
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
        run.give_to(uid.as_raw())
            .or_failed("cannot give the history to the root's owner")?;
    }
    Ok(Some(run))
}
