//! What the host, or another run, does meanwhile.

use super::{check, sh};
use crate::support::{Mode, Scratch};

#[test]
fn what_the_host_changed_afterwards_is_a_conflict_and_is_kept_under_force() {
    check(
        r#"
        # case RUN HOST CONFLICT
        case_() {
            cd "$SCRATCH"; rm -rf src ~/.local; mkdir -p src/dir; cd src; put dir/f old; put g old; before=$(tree)
            inside "$1" 2>/dev/null; eval "$2"
            declines "conflict: $3"
            undoes "$before" --force 2>/dev/null
        }
        case_ 'put g new' 'echo host >>g' 'g: the host has changed it'
        case_ 'put g new' 'cp -p g ../time; put g NEW; touch -r ../time g' 'g: the host has changed it'
        case_ 'put g new' 'put t host; mv t g' 'g: the host has changed it'
        case_ 'put dir/f new' 'rm -r dir' 'dir/f: the host has deleted it'
        case_ 'put dir/f new' 'rm -r dir; ln -s "$OUT" dir' 'dir: the host has changed it'
        case_ 'rm g' 'put g host' 'g: the host has made it'
        case_ 'put n new' 'echo host >>n' 'n: the host has changed it'
        case_ 'mkdir d' 'put d/h host' 'd/h: the host has made it'
        case_ 'mv g h' 'put g host' 'g: the host has made it'
        case_ 'mv g dir/f' 'put t old; mv t dir/f' 'dir/f: the host has changed it'
        case_ 'chmod 600 g' 'chmod 640 g' 'g: the host has changed it'
        absent "$OUT/f"
        "#,
    );
}

#[test]
fn so_is_what_it_changed_between_two_changes_of_a_run() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("for f in a b c d; do put $f old; done");
    let _mount = scratch.mount("--undo --cache none");
    sh(
        &scratch,
        r#"
        before=$(tree)
        for f in a b c new; do put "$MNT/$f" first; done; rm "$MNT/d"
        is_closed() { rootbound status --json | grep -q '"open_files": 0'; }; eventually is_closed; sleep 0.05
        for f in a b d new; do put $f "the host's"; done; put t "the host's"; mv t c
        cd "$MNT"; echo second >>a; put t second; mv t b; echo second >>c; put d second; echo second >>new
        for f in a b c d new; do declines "conflict: $f:"; done
        same "$(grep -rlx "the host's" "$(store)" | wc -l)" 5
        rootbound undo --force; is "$before"
        "#,
    );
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
    check(
        r#"
        for f in one two both; do put $f old; done; before=$(tree)
        for name in first second; do
            rootbound run --undo --name $name -- sleep infinity 2>"$OUT/$name" &
            eventually rootbound exec $name -- true
        done
        in_() { rootbound exec "$1" -- sh -ec "$2"; sleep 0.1; }
        in_ second 'echo 2 >two; echo 2 >>both; mkdir dir'
        in_ first 'echo 1 >one; echo 1 >>both; echo 1 >dir/f'
        in_ second 'mv dir moved'
        rootbound stop first; rootbound stop second
        contains "$(<"$OUT/first")" 'rootbound undo --since 1'
        # To the second, the first is the host.
        declines 'conflict: both'; declines 'conflict: moved/f'
        rootbound undo two; holds two old; holds one 1
        undoes "$before" --since first
        "#,
    );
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
