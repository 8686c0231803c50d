//! Ways for a command to write beside its plan, which clippy must reject. scripts/test-door adds this file to `apply`, and
//! expects an error on exactly the lines that say `rejected`.

use crate::changes::trees;
use crate::contain::door::{self, Root};
use crate::sys::path::Name;

fn without_a_plan(root: &Root, name: Name<'_>) {
    let _ = door::Writer::in_dir(root.dir()).unlink(name); // rejected
    let _ = trees::remove_tree(root.dir(), name); // rejected
    let _ = std::fs::remove_dir_all(root.path()); // rejected
}
