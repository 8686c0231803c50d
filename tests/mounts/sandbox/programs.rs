//! The user's programs start in the sandbox, and nothing around them shows.

use super::{sh, with_both_homes};
use crate::support::{Mode, Scratch, have};

/// `program FILE LINE` makes a script, and `node_at PREFIX` an installation of Node that says where it is.
const INSTALL: &str = r#"
    program() { mkdir -p "${1%/*}"; printf '%s\n' "${3:-#!/bin/sh}" "$2" >"$1"; chmod +x "$1"; }
    node_at() { program "$1/bin/node" "echo $2"; mkdir -p "$1/lib/node_modules"; }
"#;

#[track_caller]
fn installed(script: &str) {
    with_both_homes(&format!("{INSTALL}{script}"));
}

#[test]
fn a_command_from_an_npm_prefix_starts_with_its_packages() {
    if have("npm") {
        installed(
            r#"
            mkdir -p ../out/package/node_modules/dep; put ../out/package/node_modules/dep/index.js 'module.exports = "dep"'
            put ../out/package/node_modules/dep/package.json '{"name": "dep", "version": "1.0.0"}'
            put ../out/package/package.json '{"name": "tool", "version": "1.0.0", "bin": "cli.js", "dependencies": {"dep": "1"}, "bundleDependencies": true}'
            program ../out/package/cli.js 'console.log(require("dep"))' '#!/usr/bin/env node'
            tar -czf ../out/tool.tgz -C ../out package
            npm install --offline --global --prefix ~/.npm-global ../out/tool.tgz
            mkdir ~/.npm-global/etc; put ~/.npm-global/etc/npmrc secret
            PATH=~/.npm-global/bin:$PATH
            prints dep rootbound run "${home[@]}" -- tool
            inside "prints dep tool; absent $HOME/.npm-global/etc/npmrc"
            "#,
        );
    }
}

#[test]
fn a_linked_command_starts_with_its_interpreter_and_nothing_else() {
    installed(
        r#"
        mkdir -p ~/.local/bin; PATH=~/.local/bin:$PATH
        program ~/Downloads/tool 'echo linked'; put ~/Downloads/taxes secret
        ln -s ~/Downloads/tool ~/hop; ln -s ~/hop ~/.local/bin/tool
        ln -s ~/Downloads/taxes ~/.local/bin/data; ln -s ~/Downloads ~/.local/bin/dir
        inside "prints linked tool; absent $HOME/Downloads/taxes"

        # A venv that was made right in a project, and a script elsewhere that names its interpreter.
        python3 -m venv --without-pip ~/other; put ~/other/notes secret
        put "$(echo ~/other/lib/python3*)/site-packages/mine.py" 'print("venv")'
        program ~/scripts/py 'import mine' '#!'$HOME/other/bin/python; put ~/scripts/neighbour secret
        prints venv rootbound run "${home[@]}" -- ~/scripts/py
        ln -s ~/scripts/py ~/.local/bin
        inside "prints venv py; absent $HOME/other/notes $HOME/scripts/neighbour"
        "#,
    );
}

#[test]
fn what_a_command_can_write_decides_nothing_that_the_next_one_sees() {
    installed(
        r#"
        program ~/private/deploy 'echo secret'
        mkdir -p bin ~/.local/bin; PATH=$SRC/bin:~/.local/bin:$PATH
        ln -s ~/private/deploy bin/planted; ln -s "$SRC/bin/planted" ~/.local/bin/through
        program bin/wrapper 'true' '#!'$HOME/private/deploy
        for command in planted through wrapper; do
            fails rootbound run "${home[@]}" -- $command
            [[ $output != *secret* ]]
        done
        inside "absent $HOME/private/deploy"

        # The same, left by a run in another project.
        put ~/private/notes secret; mkdir -p ~/private/.venv/bin; PATH=~/private/.venv/bin:$PATH
        touch ~/private/.venv/pyvenv.cfg; ln -s .. ~/private/.venv/include
        program ~/private/script true '#!'$HOME/private/deploy; ln -s ../../script ~/private/.venv/bin
        inside "absent $HOME/private/notes $HOME/private/deploy"
        "#,
    );
}

#[test]
fn node_is_that_of_the_users_version_manager() {
    installed(
        r#"
        runs() { PATH=$2:$PATH exits 0 rootbound run "${home[@]}" -- sh -c node; same "$(tail -1 <<<"$output")" "$1"; }
        node_at ~/.local/share/mise/installs/node/22.1.0 mise; ln -s 22.1.0 ~/.local/share/mise/installs/node/22
        runs mise ~/.local/share/mise/installs/node/22/bin

        program ~/data/mise/shims/node 'exec "$MISE_DATA_DIR/installs/node/22/bin/node"'
        node_at ~/data/mise/installs/node/22 moved
        XDG_DATA_HOME=~/data runs moved ~/data/mise/shims

        node_at ~/.local/share/fnm/node-versions/v22/installation fnm
        mkdir -p ~/.local/state/fnm_multishells
        ln -s ~/.local/share/fnm/node-versions/v22/installation ~/.local/state/fnm_multishells/123
        runs fnm ~/.local/state/fnm_multishells/123/bin

        # These two have shims, which find the version by way of a variable or the home.
        node_at ~/.asdf/installs/nodejs/22 asdf; put ~/.tool-versions 'nodejs 22'
        program ~/.asdf/shims/node 'exec asdf exec node'
        program ~/go/bin/asdf 'exec ${ASDF_DATA_DIR:-~/.asdf}/installs/$(cat ~/.tool-versions /.tool-versions 2>&- | tr " " /)/bin/$2'
        runs asdf ~/.asdf/shims:"$HOME/go/bin"

        node_at ~/.volta/tools/image/node/22 volta
        program ~/.volta/bin/volta-shim 'exec ${VOLTA_HOME:-~/.volta}/tools/image/node/22/bin/node'
        ln -s volta-shim ~/.volta/bin/node
        runs volta ~/.volta/bin
        "#,
    );
}

#[test]
fn a_directory_that_is_left_out_is_named_if_another_program_then_runs() {
    if !have("bwrap") {
        return;
    }
    let script = r#"
        program ~/bin/mine 'echo mine'; PATH=~/bin:$PATH
        exits 0 rootbound run --no-network -- sh -c '! mine 2>&-'; same "$output" ""
        program ~/bin/ls 'echo mine'
        exits 0 rootbound run --no-network -- sh -c ls
        contains "$output" "$HOME/bin is left out, so /usr/bin/ls runs in place of yours"
        exits 0 rootbound run --no-network --add-ro ~/bin -- sh -c ls; same "$output" mine
    "#;
    sh(&Scratch::new(Mode::USER), &format!("{INSTALL}{script}"));
}
