//! Skipped names, such as `target`: what they never cover, and what is said of them.

use super::check;

/// `repository DIR` makes one that tracks `src/target/c`, with a built file beside that.
fn with_repository(script: &str) {
    check(&format!("{}\n{script}", include_str!("skipped/helpers.sh")));
}

#[test]
fn a_tracked_file_comes_back_however_it_was_destroyed() {
    with_repository(include_str!(
        "skipped/a_tracked_file_comes_back_however_it_was_destroyed.sh"
    ));
}

#[test]
fn so_it_does_in_every_kind_of_work_tree() {
    with_repository(include_str!("skipped/so_it_does_in_every_kind_of_work_tree.sh"));
}

#[test]
fn a_file_that_comes_to_be_tracked_is_recorded_from_then_on() {
    with_repository(
        r#"
        repository .; before=$(sources)
        inside 'mkdir src/target/d; put src/target/d/new 1; git add -f src/target/d; put src/target/d/new 2'
        contains "$(changes)" src/target/d/new; rootbound undo; prints "$before" sources; absent src/target/d

        rootbound mount . "$MNT" --undo; put "$MNT/src/target/built" unrecorded
        put src/target/built hosts; git add -f src/target/built; put "$MNT/src/target/built" lost
        rootbound undo; holds src/target/built hosts
        "#,
    );
}

#[test]
fn the_hosts_files_stay_in_a_directory_that_the_run_has_made_and_its_own_go() {
    check(include_str!(
        "skipped/the_hosts_files_stay_in_a_directory_that_the_run_has_made_and_its_own_go.sh"
    ));
}

#[test]
fn a_file_of_the_runs_stays_if_the_host_has_written_to_it_meanwhile() {
    check(
        r#"
        rootbound mount . "$MNT" --undo
        for dir in own edited again; do mkdir -p "$MNT/$dir/target"; put "$MNT/$dir/target/c" run; done
        echo more >>"$MNT/own/target/c"; touch -d 2001-01-01 "$MNT/own/target/c"; mv "$MNT"/own/target/{c,d}
        echo hosts | tee -a edited/target/c >>again/target/c; echo more >>"$MNT/again/target/c"
        rootbound unmount "$MNT"; rootbound undo
        absent own; holds edited/target/c $'run\nhosts'; holds again/target/c $'run\nhosts\nmore'
        "#,
    );
}

#[test]
fn the_ending_names_them_and_a_run_that_changed_only_those_is_the_latest() {
    check(
        r#"
        exits 0 inside 'put good x; mkdir -p {a,b}/__pycache__ target; put target/f x'
        contains "$output" " in $SRC (not recorded: __pycache__, target); to see"; [[ $output != *$'\n'* ]]
        exits 0 inside 'rm target/f'; same "$output" "rootbound: changes only under skipped names in $SRC (not recorded: target)"
        exits 0 rootbound undo; contains "$output" 'changes under target are not recorded'; holds good x
        rootbound undo --run 1; absent good a
        "#,
    );
}
