//! Ways round the door that the compiler must reject. scripts/test-door adds this file to `fs`, and expects an error on
//! exactly the lines that say `rejected`.

use std::sync::Arc;

use rustix::fs::OFlags;

use super::Mirror;
use crate::contain::door::{Access, Authorized, Browse, Dir, Object, OpenDir, OpenFile, Pinned};
use crate::sys::path::Name;

fn with_a_directory_or_an_object(dir: &Dir, object: &Object, name: Name<'_>) {
    dir.remove_tree(name); // rejected
    dir.make_whiteout(name); // rejected
    dir.unlink(name); // rejected
    object.chmod(0o777); // rejected
    object.reopen(OFlags::RDWR); // rejected
}

fn out_of_what_the_door_hands_back(access: &Access, browsing: &Authorized<'_, Browse>, dir: &OpenDir, pinned: &Pinned) {
    let _ = &access.root; // rejected
    let _ = &browsing.found; // rejected
    let _ = &dir.0; // rejected
    pinned.object(); // rejected
}

fn by_forging_an_open_file(object: Arc<Object>) {
    OpenFile::new(object, OFlags::RDWR); // rejected
}

fn by_landing_a_held_file_at_its_release(mirror: &Mirror, access: &Access) {
    let _ = &mirror.holding; // rejected
    access.holder(); // rejected
}
