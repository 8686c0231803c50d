//! The volume plugin, with a real Podman.

use super::on_own_machine;
use crate::support::{Mode, Scratch, have};

/// Podman with settings, storage and locks of the test's own, and the image `busybox`.
const PODMAN: &str = include_str!("podman/set_up_podman.sh");

#[test]
fn podman_works_in_a_volume_and_shows_the_plugins_errors() {
    let script = include_str!("podman/podman_works_in_a_volume_and_shows_the_plugins_errors.sh");
    let scratch = Scratch::new(Mode::ROOT);
    if have("podman") && have("runc") && have("busybox") {
        on_own_machine(&scratch, &[PODMAN, script].concat());
    }
}
