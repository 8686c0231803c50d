//! `--scratch`: kept directories of native speed in the place of build directories.

use super::{check, sh};
use crate::support::{Mode, Scratch, have, with_and_without_overlay};

#[test]
fn it_is_kept_for_each_root_until_it_is_removed() {
    check(include_str!("scratch/it_is_kept_for_each_root_until_it_is_removed.sh"));
}

#[test]
fn it_shadows_what_the_host_has_under_every_feature() {
    if !have("bwrap") {
        return;
    }
    with_and_without_overlay(|scratch| {
        let cache = format!("{:?}", scratch.mode.cache);
        let only = if scratch.mode.overlay {
            "--overlay ../over"
        } else {
            "--undo"
        };
        sh(
            scratch,
            &format!(
                r#"
                git init -q; mkdir -p built web; put built/hosts 1; put file 1; ln -s /etc link; before=$(ls -AR)
                for flags in '--preset none' '--hold {only}' '--read-only' '--protect built --without readdirplus'; do
                    inside --cache {cache} $flags --scratch built --scratch file --scratch link --scratch web/new '
                        for dir in built file link web/new; do
                            prints "" ls -A $dir; put $dir/.env 1; ln -s /etc/passwd $dir/out; rm $dir/{{.env,out}}
                            type=$(stat -f -c %T $dir); [[ $type != fuse* ]]
                        done
                        prints "built file link web" eval "echo *"; prints web/new find web -mindepth 1 -type d'
                    same "$(ls -AR)" "$before"
                done
                "#
            ),
        );
    });
}

#[test]
fn nothing_that_the_host_does_sends_a_write_to_the_root() {
    check(include_str!(
        "scratch/nothing_that_the_host_does_sends_a_write_to_the_root.sh"
    ));
}

#[test]
fn the_directories_above_it_stay_in_place() {
    check(
        r#"
        mkdir -p a/b other; inside --scratch a/b/built '
            put a/b/built/f 1
            fails rmdir a/b; contains "$output" "not empty"
            for move in "a c" "a/b a/c" "other a/b"; do fails mv -T $move; contains "$output" "resource busy"; done
            holds a/b/built/f 1; mv other moved' 2>../said
        contains "$(<../said)" 'a scratch directory lies beneath it'
        "#,
    );
}

#[test]
fn a_path_that_cannot_work_is_refused() {
    check(
        r#"
        git init -q; mkdir -p real hidden inner/deep; ln -s real link
        for path in . .git .git/hooks ../out /etc '' missing/built link/built hidden/built '*/built' a,b; do
            exits 2 rootbound run --hide hidden --scratch "$path" -- touch ran
        done
        exits 2 rootbound run --scratch real --scratch real/built -- touch ran; contains "$output" overlaps
        exits 2 rootbound run --read-only --add inner/deep --scratch inner -- true
        exits 2 rootbound run --read-only --add inner --scratch inner/built -- true
        absent ran missing real/built; prints '[]' rootbound scratch --json; eventually nothing_left
        cd real; exits 2 rootbound agent shell --scratch built -- -c true; contains "$output" 'may start from here'
        "#,
    );
}

#[test]
fn links_in_it_steer_nothing_on_the_host() {
    check(
        r#"
        inside --scratch built 'for name in version place.json files out; do ln -s "$OUT" built/$name; done; absent built/out/canary
            mkdir -p built/$(printf d/%.0s {1..1100})'
        inside ~ 'absent .local/state/rootbound/scratch'
        ulimit -n 1024; rootbound scratch remove built; prints canary ls -A "$OUT"
        "#,
    );
}

#[test]
fn package_managers_work_in_it() {
    if !["bwrap", "npm", "pnpm", "uv"].into_iter().all(have) {
        return;
    }
    let scratch = Scratch::new(Mode::USER);
    scratch.lend_tools("", "tools");
    sh(&scratch, include_str!("scratch/package_managers_work_in_it.sh"));
}
