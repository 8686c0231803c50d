//! A mount handed to a real Docker engine as a bind mount.

use super::{with_copy_of, with_engine};
use crate::support::{Mode, Scratch};

#[test]
fn what_a_container_makes_is_right_on_the_host() {
    with_engine(
        &with_copy_of("mount-examples/docker-bind", Mode::ROOT),
        include_str!("docker_bind/what_a_container_makes_is_right_on_the_host.sh"),
    );
}

#[test]
fn the_known_traps_are_closed_or_explained() {
    with_engine(
        &Scratch::new(Mode::ROOT),
        include_str!("docker_bind/the_known_traps_are_closed_or_explained.sh"),
    );
}
