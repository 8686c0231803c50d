//! What the host, or another run, does meanwhile.

use super::{check, sh};
use crate::support::{Mode, Scratch};

#[test]
fn what_the_host_changed_afterwards_is_a_conflict_and_is_kept_under_force() {
    check(include_str!(
        "host/what_the_host_changed_afterwards_is_a_conflict_and_is_kept_under_force.sh"
    ));
}

#[test]
fn what_the_host_wrote_between_two_changes_of_a_run_stays_or_comes_back() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("for f in a b c d; do put $f old; done");
    let _mount = scratch.mount("--undo --cache none");
    sh(
        &scratch,
        r#"
        for f in a b c new; do put "$MNT/$f" first; done; rm "$MNT/d"
        is_closed() { rootbound status --json | grep -q '"open_files": 0'; }; eventually is_closed; sleep 0.05
        for f in a b d new; do put $f "the host's"; done; put t "the host's"; mv t c
        cd "$MNT"; echo second >>a; put t second; mv t b; put c second; put d second; echo second >>new
        eventually is_closed
        # These two still have the host's line, in place of the run's.
        declines 'because of 2 conflicts'; contains "$output" 'conflict: a:'; contains "$output" 'conflict: new:'
        exits 0 rootbound undo --force; contains "$output" "b gets back a version of the host's"
        cd "$SRC"; holds a old; absent new; for f in b c d; do holds $f "the host's"; done
        "#,
    );
}

#[test]
fn edits_of_other_lines_are_merged_whatever_tool_has_made_them() {
    check(include_str!(
        "host/edits_of_other_lines_are_merged_whatever_tool_has_made_them.sh"
    ));
}

#[test]
fn what_does_not_collide_is_no_conflict() {
    check(
        r#"
        mkdir dir gone; put dir/f old; put g old; put h old; put gone/i old
        inside 'mv dir moved; put g new; rm -r gone; put n new'
        put h host; put moved/f host; put moved/added host; rm n; mkdir gone; put gone/i old; put gone/j host
        rootbound undo
        holds g old; holds gone/i old; absent moved
        for f in h dir/f dir/added gone/j; do holds $f host; done
        "#,
    );
}

#[test]
fn two_runs_on_one_root_are_taken_back_apart_or_together() {
    check(include_str!(
        "host/two_runs_on_one_root_are_taken_back_apart_or_together.sh"
    ));
}

#[test]
fn a_file_that_the_host_has_open_for_writing_is_not_replaced_under_it() {
    check(
        r#"
        put log old; put moved old; before=$(tree); inside 'echo run >>log; put new run; mv moved away'
        exec 3>>log 4>>new 5>>away
        declines 'conflict: log: a process has it open for writing' 3>&- 4>&- 5>&-; contains "$output" 'conflict: new'
        exec 3>&- 4>&-; rootbound undo; is "$before"
        echo host >&5; holds moved $'old\nhost'
        "#,
    );
}
