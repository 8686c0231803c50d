//! What the commands show and do, as a user meets them.

use super::{check, sh};
use crate::support::{Mode, Scratch};

#[test]
fn a_run_says_what_it_changed_and_undo_takes_it_back() {
    check(
        r#"
        mkdir -p src/deep; put src/deep/a one; put src/b two; put gone three; put same same; ln -s /usr/bin/env tool
        touch -d 2020-01-01 src/b gone; before=$(tree)
        exits 2 rootbound undo; contains "$output" 'no change to'
        exits 0 inside 'echo more >>src/b; mv src/deep src/moved; rm gone tool; put new four; touch same; put same same'
        same "$output" "rootbound: 6 changes (1 added, 1 changed, 2 renamed, 2 deleted) in $SRC; to see: rootbound changes; to take back: rootbound undo"
        prints 'deleted file gone
added file new
changed file src/b
renamed directory src/deep to src/moved
renamed file src/deep/a to src/moved/a
deleted symlink tool' changes
        prints 'changed file src/b' changes src/b
        contains "$(rootbound changes --json | tr -d ' \n')" '{"path":"src/moved/a","status":"renamed","from":"src/deep/a"'

        # The patch leads from then to now.
        after=$(tree); rootbound changes >"$OUT/patch"
        exits 0 rootbound undo --dry-run; contains "$output" 'would take back 6 changes'; is "$after"
        inode=$(stat -c %i src/moved/a)
        cd src; undoes "$before"; cd ..
        prints "$inode" stat -c %i src/deep/a
        prints $'2020\n2020' eval 'stat -c %y src/b gone | cut -c-4'
        git apply "$OUT/patch"; is "$after"

        # A run that changes nothing says nothing, and leaves nothing.
        listed=$(rootbound history)
        exits 0 inside 'cat same >/dev/null'; same "$output" ''
        prints "$listed" rootbound history
        contains "$listed" 'run bash: 7 paths touched'; contains "$listed" 'undo --since 1'
        "#,
    );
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
        exits 0 rootbound undo --since 1 unknown; contains "$output" 'nothing to take back'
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
        r#"
        cd "$MNT"; exec 3>log; echo one >&3
        prints 1.1 rootbound checkpoint "$MNT" first
        echo two >&3; put other x
        prints 1.2 rootbound checkpoint "$SRC"
        echo three >&3; exec 3>&-
        exits 2 rootbound checkpoint "$MNT" 1.5
        exits 2 rootbound undo --since 1.3; contains "$output" 'rootbound history lists them'
        contains "$(rootbound history --json | tr -d ' \n')" '"name":"first","command":"mount","live":true,"paths":2'
        rootbound undo --since 1.2; eventually holds log $'one\ntwo'
        rootbound undo --since first; eventually holds log one; eventually absent other
        # Work goes on, and is then the latest.
        put later x
        prints $'added file later\nadded file log' changes
        rootbound undo; prints '' ls "$SRC"
        "#,
    );
}

#[test]
fn skipped_paths_are_judged_by_where_they_were_at_the_checkpoint() {
    check(
        r#"
        mkdir -p src web/node_modules/dep node_modules/old logs cache/keep target; put src/a a; put web/node_modules/dep/i i
        put node_modules/old/i i; put logs/l l; put cache/keep/k k; put target/t t; ln src/a node_modules/old/linked
        touch -d 2020-01-01 src/a
        inside --undo-skip /logs/ --undo-skip '/cache/*' --undo-skip '!/cache/keep' --undo-skip '!target/' '
            put node_modules/old/linked edited; mv src node_modules/src; rm -r node_modules/src node_modules/old target
            mv web site; mkdir -p app/node_modules/dep; put app/node_modules/dep/i i; put app/index i
            mv site/node_modules/dep/i out; rm logs/l; mv cache other; rm -r other'
        fails grep -E 'logs|node_modules' <(changes)
        rootbound undo
        holds src/a a; holds cache/keep/k k; holds target/t t; test -d web/node_modules/dep
        absent app site out logs/l node_modules/old other
        # What was built from the run's version must not look newer.
        [[ $(stat -c %y src/a) != 2020* ]]
        rootbound undo; holds app/node_modules/dep/i i; test -d site/node_modules/dep
        "#,
    );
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
        [[ $(rootbound changes --stat) != *$'\x1b'* ]]
        undoes "$before"
        chmod 600 unreadable writeonly; holds unreadable u; holds writeonly w; prints kept getfattr --only-values -n user.note unreadable
        prints '0 107374182400' stat -c '%b %s' sparse
        "#,
    );
}

#[test]
fn a_large_run_ends_with_a_count_of_its_steps() {
    let scratch = crate::support::Scratch::new(crate::support::Mode::USER);
    scratch.host(
        r#"
        mkdir d; touch d/{1..1200} old
        exits 0 rootbound run --undo -- sh -c 'rm -r d; mv old new; mkdir ,{\"add\":'
        contains "$output" 'many changes (1 made, 0 changed, 1 renamed, 1201 deleted, counting each step)'
        rootbound undo; prints 1200 eval 'ls d | wc -l'
        "#,
    );
}
