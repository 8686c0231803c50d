//! The volume plugin, with a real Docker engine.

use super::{with_copy_of, with_engine};
use crate::support::{Mode, Scratch, cannot_run};

#[test]
fn a_watcher_in_a_container_hears_the_hosts_edits_unless_that_is_turned_off() {
    with_engine(
        &Scratch::new(Mode::ROOT),
        include_str!("docker_plugin/a_watcher_in_a_container_hears_the_hosts_edits_unless_that_is_turned_off.sh"),
    );
}

#[test]
fn any_container_user_works_in_a_volume_and_no_host_user_does() {
    with_engine(
        &Scratch::new(Mode::ROOT),
        include_str!("docker_plugin/any_container_user_works_in_a_volume_and_no_host_user_does.sh"),
    );
}

#[test]
fn a_volume_holds_changes_for_a_review() {
    with_engine(
        &Scratch::new(Mode::ROOT),
        r#"
        start_plugin --allow-root "$SRC"
        docker volume create -d rootbound -o root="$SRC" -o preset=agent -o hold ws
        contained -v ws:/workspace --user 4321 'echo held >.mcp.json'
        prints held contained -v ws:/workspace 'cat .mcp.json'
        absent .mcp.json
        rootbound held accept; holds .mcp.json held; prints 1234 stat -c %u .mcp.json
        "#,
    );
}

#[test]
fn volumes_are_counted_and_survive_restarts_and_crashes() {
    with_engine(
        &Scratch::new(Mode::ROOT),
        include_str!("docker_plugin/volumes_are_counted_and_survive_restarts_and_crashes.sh"),
    );
}

#[test]
fn the_compose_example_runs() {
    let scratch = with_copy_of("mount-examples/docker-compose", Mode::ROOT);
    if scratch
        .host("docker compose version || command -v docker-compose || true")
        .is_empty()
    {
        return cannot_run("Docker Compose is missing; run scripts/setup test");
    }
    with_engine(&scratch, include_str!("docker_plugin/the_compose_example_runs.sh"));
}
