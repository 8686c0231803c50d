//! The user's programs start in the sandbox, and nothing around them shows.

use super::{sh, with_both_homes};
use crate::support::{Mode, Scratch, have};

/// `program FILE LINE` makes a script, and `node_at PREFIX` an installation of Node that says where it is.
const INSTALL: &str = include_str!("programs/helpers.sh");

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
    installed(include_str!(
        "programs/a_linked_command_starts_with_its_interpreter_and_nothing_else.sh"
    ));
}

#[test]
fn what_a_command_can_write_decides_nothing_that_the_next_one_sees() {
    installed(include_str!(
        "programs/what_a_command_can_write_decides_nothing_that_the_next_one_sees.sh"
    ));
}

#[test]
fn node_is_that_of_the_users_version_manager() {
    installed(include_str!("programs/node_is_that_of_the_users_version_manager.sh"));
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
