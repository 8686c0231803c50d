//! What the commands show and do, as a user meets them.

use super::{check, sh};
use crate::support::{Mode, Scratch};

#[test]
fn a_run_says_what_it_changed_and_undo_takes_it_back() {
    check(include_str!(
        "commands/a_run_says_what_it_changed_and_undo_takes_it_back.sh"
    ));
}

#[test]
fn paths_select_what_is_taken_back() {
    check(
        r#"
        mkdir dir; put dir/a a; put dir/b b; put c c; before=$(tree)
        inside 'mv dir moved; put moved/b edited; put c edited; put new new'
        rootbound undo dir/a "$SRC/c"
        holds dir/a a; holds c c; holds moved/a a; holds new new; absent dir/b
        exits 2 rootbound undo ../elsewhere
        exits 2 rootbound undo --since 1 unknown; contains "$output" "nothing at 'unknown' was changed"
        same "$(rootbound history new | cut -c1)" 1
        rootbound undo --since 1; is "$before"
        "#,
    );
}

#[test]
fn checkpoints_mark_a_live_mount_and_have_names() {
    let scratch = Scratch::new(Mode::USER);
    let _mount = scratch.mount("--undo");
    sh(
        &scratch,
        include_str!("commands/checkpoints_mark_a_live_mount_and_have_names.sh"),
    );
}

#[test]
fn skipped_paths_are_judged_by_where_they_were_at_the_checkpoint() {
    check(include_str!(
        "commands/skipped_paths_are_judged_by_where_they_were_at_the_checkpoint.sh"
    ));
}

#[test]
fn an_agent_has_it_unless_told_otherwise() {
    check(
        r#"
        export SHELL=/bin/sh; put f one
        rootbound agent shell --no-undo -- -c 'echo two >f'; exits 2 rootbound changes
        rootbound run -- sh -c 'echo three >f'; exits 2 rootbound changes
        rootbound agent shell -- -c 'rm f'; rootbound undo; holds f three
        printf 'version = 1\nundo = true\nundo-limit = "1 MB"\nundo-skip = "*.log"\n' >"$OUT/policy"
        rootbound run --policy "$OUT/policy" --name job -- touch a.log b; prints 'added file b' changes --since job
        for size in 2 -1G lots; do exits 2 rootbound run --undo --undo-limit=$size -- true; contains "$output" 10GiB; done
        "#,
    );
}

#[test]
fn odd_names_modes_and_files_come_back() {
    check(
        r#"
        names=($'new\nline' $'\xff\x1b[31m' 'x (deleted)' ' -')
        for name in "${names[@]}"; do put "$name" old; done
        mkdir closed; put closed/f f; put unreadable u; put writeonly w; mkfifo pipe; truncate -s 100G sparse
        setfattr -n user.note -v kept unreadable; chmod 0 unreadable; chmod 200 writeonly; chmod 500 closed
        tree() { find . -printf '%p %y %m\n' | sort; cat "${names[@]}" closed/f 2>&1 || true; }; before=$(tree)
        inside 'chmod 700 closed; chmod 750 .; rm -rf closed unreadable pipe sparse; for f in *; do echo new >>"./$f"; done'
        listed=$(rootbound changes --stat); [[ $listed != *$'\x1b'* ]]
        undoes "$before"
        chmod 600 unreadable writeonly; holds unreadable u; holds writeonly w; prints kept getfattr --only-values -n user.note unreadable
        prints '0 107374182400' stat -c '%b %s' sparse
        "#,
    );
}

#[test]
fn a_path_is_read_as_it_was_meant_or_the_error_says_what_to_type() {
    check(include_str!(
        "commands/a_path_is_read_as_it_was_meant_or_the_error_says_what_to_type.sh"
    ));
}

#[test]
fn a_large_run_ends_with_the_counts_of_changes() {
    check(
        r#"
        mkdir d; for f in d/{1..400} old linked; do echo old >$f; done; ln linked "$OUT/store"
        exits 0 inside 'sed -i s/old/new/ d/*; mv old new; echo more >>linked'
        contains "$output" '402 changes (401 changed, 1 renamed) in'
        contains "$(rootbound changes --stat)" '402 changes (401 changed, 1 renamed) in'
        "#,
    );
}

#[test]
fn a_build_notices_what_has_come_back() {
    check(
        r#"
        for f in edited replaced a b; do put $f $f; done; put mode old; touch -d 2020-01-01 ./*
        inside 'put edited new; sed -i s/r/R/ replaced; mv a t; mv b a; mv t b; chmod +x mode'
        touch "$OUT/built"; sleep 0.02; rootbound undo
        prints $'./a\n./b\n./edited\n./replaced' eval 'find . -type f -newer "$OUT/built" | sort'
        "#,
    );
}

#[test]
fn a_damaged_log_stops_only_what_needs_that_run() {
    check(
        r#"
        for f in a b c d; do inside "put $f new"; done
        echo '[1,' >>"$(store)/2/log"; put "$(store)/3/log" nonsense
        exits 0 rootbound history; contains "$output" '2/log is damaged'; contains "$output" '3/log is damaged'
        prints $'1\n4' eval 'rootbound history 2>/dev/null | cut -c1'
        for flag in --run=2 --run=3 --since=1; do exits 2 rootbound undo $flag; contains "$output" 'log is damaged'; done
        rootbound undo; rootbound undo --run 1; prints $'b\nc' ls
        "#,
    );
}

#[test]
fn the_history_tells_runs_apart() {
    check(
        r#"
        put a 1; put b 1; git init -q
        rootbound run --undo -- sed -i s/1/2/ a
        rootbound run --undo --name second -- sh -c 'git add a; rm b'
        lines() { rootbound history | cut -d' ' -f1,9- | sed -E 's/[0-9]+ paths?/N/'; }
        rootbound undo --run 1
        prints "1 run sed -i s/1/2/ a: N touched (a, ...), undone
2 run sh -c git add a; rm b 'second': N touched (b, ...)
3 undo --run 1: N touched (a, ...)" lines
        rootbound undo
        same "$(lines | grep undone | cut -c1)" 3
        "#,
    );
}
