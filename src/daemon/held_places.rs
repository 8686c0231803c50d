//! Opens what a holding mount needs outside its root, before the daemon is confined.

use super::confine::Rights;
use super::{Frontend, MountRequest};
use crate::changes::hold::{HeldFiles, HeldPlaces};
use crate::changes::overlay::held_dir;
use crate::changes::store::{RootStores, state_dir};
use crate::contain::door::Root;
use crate::git::GitPlaces;
use crate::sys::failure::{Context, Failure, Outcome};
use crate::sys::path::{Escaped, absolute_spelling};

/// `None` without `--hold`.
pub fn open(request: &MountRequest, rights: &Rights) -> Outcome<Option<HeldPlaces>> {
    let (options, root) = (&request.config.mount, request.root.path());
    if !options.hold {
        return Ok(None);
    }
    // Callers could otherwise edit what waits for a review.
    if root.starts_with(state_dir()?) {
        let failure = Failure::bad_input(format!("{} is where held changes are kept", Escaped::path(root)));
        return Err(failure.remedy("choose another root, or set XDG_STATE_HOME"));
    }
    let dir = match &options.overlay {
        Some(overlay) => held_dir(overlay),
        None => RootStores::of(&request.root)?.held(),
    };
    let store = HeldFiles::open_or_make(&dir, root)?;
    if let Rights::Owner { uid, .. } = rights {
        store
            .give_to(uid.as_raw())
            .or_failed("cannot give the store of held changes to the root's owner")?;
    }
    let mut git = GitPlaces::default();
    if let Frontend::Sandbox {
        repository: Some(repository),
        ..
    } = &request.frontend
    {
        git.add(
            absolute_spelling(repository).unwrap_or_default(),
            Root::open(repository, false)?.dir().clone(),
        );
    }
    Ok(Some(HeldPlaces { store, git }))
}
