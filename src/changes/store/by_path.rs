//! The stores that version 0.1.0 made. Each is named after the path of its root, and nothing says which directory was there.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, UNIX_EPOCH};

use super::identity::RootIdentity;
use super::location::{FoundPlace, HOSTS_ENDING, ScratchPlace, StoreKind, entries_of, plain_name, scratch_ending};
use crate::contain::door::Root;
use crate::sys::sha256;

/// Those for the real path `root`.
pub fn stores_at(state: &Path, root: &Path) -> Vec<FoundPlace> {
    let mut stores = Vec::new();
    for (kind, ending) in [
        (StoreKind::Held, ""),
        (StoreKind::Undo, ""),
        (StoreKind::Hosts, HOSTS_ENDING),
    ] {
        let place = state.join(kind.dir()).join(name_for(root) + ending);
        if place.exists() {
            let ending = ending.into();
            stores.push(FoundPlace { kind, place, ending });
        }
    }
    let scratch = entries_of(&state.join(StoreKind::Scratch.dir()));
    stores.extend(scratch.filter_map(|place| scratch_of(root, place)));
    stores
}

fn scratch_of(root: &Path, place: PathBuf) -> Option<FoundPlace> {
    let named = ScratchPlace::read(&place)?;
    let name = name_for(&root.join(".").join(OsStr::from_bytes(named.path.bytes())));
    (named.root == root && place.ends_with(name)).then(|| FoundPlace {
        kind: StoreKind::Scratch,
        ending: scratch_ending(&named.path),
        place,
    })
}

/// A store that was there before `root` was made is that of an earlier directory at its path.
pub fn is_older_than(store: &FoundPlace, root: &Root) -> bool {
    // Where the store has no birth time, it is at least as old as its last change.
    let made = store.place.metadata().and_then(|it| it.created().or(it.modified()));
    match (made, RootIdentity::by_birth(root).birth) {
        (Ok(made), Some(birth)) => made < UNIX_EPOCH + Duration::from_nanos(birth.unsigned_abs()),
        _ => false,
    }
}

fn name_for(path: &Path) -> String {
    format!("{}-{}", plain_name(path), &sha256(path.as_os_str().as_bytes())[..24])
}
