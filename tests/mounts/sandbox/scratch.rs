//! `--scratch`: kept directories of native speed in the place of build directories.

use super::{check, sh};
use crate::support::{Mode, Scratch, have, with_and_without_overlay};

#[test]
fn it_is_kept_for_each_root_until_it_is_removed() {
    check(
        r#"
        mkdir ../other; inside --scratch built 'put built/f one; mkdir built/closed; chmod 0 built/closed built'
        absent built; inside 'absent built'
        for spelling in built ./built/ "$SRC/built"; do inside --scratch "$spelling" --scratch built 'holds built/f one'; done
        put ../policy $'version = 1\nscratch = "built"'; inside --policy ../policy 'holds built/f one'
        inside ../other --scratch built --scratch $'odd\n\xff' 'absent built/f'
        contains "$(rootbound scratch)" "$SRC/built"$'\n'"  kept in $HOME/.local/state/rootbound/scratch/"
        contains "$(rootbound scratch)" 'odd\n\xff'

        rootbound run --scratch built --name job -- sleep infinity &
        eventually rootbound exec job -- true
        contains "$(rootbound scratch --json)" '"in_use": true'
        exits 4 rootbound scratch remove built
        rootbound stop job
        rmdir ../other; rootbound scratch remove built ../other
        prints '[]' rootbound scratch --json; exits 2 rootbound scratch remove built
        inside --scratch built 'prints "" ls -A built'

        kept=$(echo ~/.local/state/rootbound/scratch/*); put "$kept/version" 2; put "$kept/files/f" one
        exits 2 rootbound run --scratch built -- true; exits 2 rootbound scratch remove built
        contains "$output" 'unknown format'; holds "$kept/files/f" one
        "#,
    );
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
                            [[ $(stat -f -c %T $dir) != fuse* ]]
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
    check(
        r#"
        for flags in '' '--without expire-only' '--cache none'; do
            mkdir -p built web/built; put ../policy 'version = 1'
            rootbound run $flags --policy ../policy --scratch built --scratch web/built --name job -- sleep infinity &
            eventually rootbound exec job -- touch built/first web/built/first
            for change in 'rm -r built web/built' 'mkdir built web/built' 'mv built old' 'touch built' 'rootbound reload .'; do
                $change; put seen "$change"; eventually prints "$change" rootbound exec job -- cat seen
                rootbound exec job -- sh -ec 'ls built/first web/built/first; touch built/new web/built/new'
            done
            prints '' find . -name new

            # With the directory above it, the bind comes off. What is left takes no write.
            rm -r web; mkdir -p web/built; put web/seen 1; eventually rootbound exec job -- test -e web/seen
            rootbound exec job -- sh -c 'chmod 777 web/built; rmdir web/built; mv web/built web/away; touch web/built/new' || true
            prints 'web/built web/seen' eval 'echo web/*'; absent web/built/new
            rootbound stop job; rm -r ./*
        done
        "#,
    );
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
    sh(
        &scratch,
        r#"
        PATH=~/tools/bin:$PATH; mkdir -p package own; printf 'audit=false\nupdate-notifier=false\n' >~/.npmrc
        put package/package.json '{"name": "dep", "version": "1.0.0"}'; put package/index.js 'exports.n = 1'
        tar -czf dep.tgz package; rm -r package
        put own/package.json '{"name": "own", "version": "1.0.0"}'; put own/index.js 'exports.n = 2'
        put package.json '{"dependencies": {"dep": "file:dep.tgz", "own": "file:own"}}'
        put pyproject.toml $'[project]\nname = "p"\nversion = "1"\nrequires-python = ">=3"'
        inside --no-network --scratch node_modules --scratch .venv '
            works() { prints 3 node -p "require(\"dep\").n + require(\"own\").n"; }
            npm install; works; npm ci; works
            fails rm -rf node_modules; contains "$output" "resource busy"; prints "" ls -A node_modules
            pnpm install; works; pnpm install --force; works
            uv venv; uv venv --clear; uv sync --offline; uv run --offline python -c pass'
        absent node_modules .venv
        "#,
    );
}
