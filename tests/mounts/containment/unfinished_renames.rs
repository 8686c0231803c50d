//! Links that are served after the daemon has answered a rename, and before the kernel has moved the directory.

use super::is_roots_default;
use crate::support::with_and_without_overlay_in;

fn follow_while_deepening(link_exists: bool) {
    with_and_without_overlay_in(is_roots_default, |scratch| {
        scratch.host("mkdir a out; put out/canary inside");
        scratch.export("LINK_EXISTS", link_exists);
        scratch
            .mount("")
            .py(include_str!("unfinished_renames/follow_while_deepening.py"));
    });
}

#[test]
fn a_new_link_waits_for_the_rename_that_contains_it() {
    follow_while_deepening(false);
}

#[test]
fn an_existing_link_waits_for_the_rename_that_contains_it() {
    follow_while_deepening(true);
}

/// The barrier takes only an entry that the kernel has for proof, so it must go by the name that the directory has now.
#[test]
fn a_link_is_accepted_whatever_became_of_the_name_that_its_directory_was_moved_to() {
    with_and_without_overlay_in(is_roots_default, |scratch| {
        scratch.host("mkdir a; put f inside");
        scratch.mount("").py(include_str!(
            "unfinished_renames/a_link_is_accepted_whatever_became_of_the_name_that_its_directory_was_moved_to.py"
        ));
    });
}
