//! `/dev/fd/N` as the mount point.

use crate::support::{Mode, Scratch};

/// `hand FLAGS` mounts descriptor 9 on `$MNT`, as a privileged helper would.
const HAND: &str = include_str!("premounted_device/helpers.sh");

#[test]
fn a_daemon_without_privileges_serves_a_handed_device() {
    let script = include_str!("premounted_device/a_daemon_without_privileges_serves_a_handed_device.sh");
    Scratch::new(Mode::USER).admin(&[HAND, script].concat());
}

#[test]
fn the_daemon_enforces_its_own_options_and_leaves_the_mount_to_its_maker() {
    let script =
        include_str!("premounted_device/the_daemon_enforces_its_own_options_and_leaves_the_mount_to_its_maker.sh");
    Scratch::new(Mode::ROOT).admin(&[HAND, script].concat());
}

#[test]
fn an_unusable_descriptor_is_refused() {
    let script = include_str!("premounted_device/an_unusable_descriptor_is_refused.sh");
    Scratch::new(Mode::ROOT).admin(&[HAND, script].concat());
}
