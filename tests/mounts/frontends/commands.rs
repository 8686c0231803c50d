//! Help, manual pages and completions.

use crate::support::{Mode, Scratch, have};

const COMMANDS: &str = r#"
    commands=$(rootbound --help | sed -n '/^Commands:/,/^$/s/^  \([a-z-]\+\) .*/\1/p' | grep -vx help)
    contains "$commands" docker-plugin
"#;

#[test]
fn every_command_has_help_with_examples_and_a_place_in_the_manual() {
    let scratch = Scratch::new(Mode::ROOT);
    std::fs::write(
        scratch.src.join("cli.md"),
        include_str!("../../../docs/reference/cli.md"),
    )
    .unwrap();
    let script = r#"
        contains "$(rootbound --help)" 'Exit codes:'
        for command in $commands; do
            contains "$(rootbound "$command" --help)" $'Examples:\n  '
            grep -qF "| \`$command" cli.md || fail "docs/reference/cli.md lacks $command"
        done
    "#;
    scratch.host(&[COMMANDS, script].concat());
}

#[test]
fn the_manual_pages_render() {
    let script = r#"
        rootbound man --into man1
        rootbound man | cmp - man1/rootbound.1
        for command in $commands; do test -s "man1/rootbound-$command.1"; done
        absent man1/rootbound-docker-volume.1
        contains "$(man --warnings -l man1/rootbound.1 2>warnings)" 'EXIT CODES'
        page=$(man --warnings -l man1/rootbound-mount.1 2>>warnings)
        contains "$page" EXAMPLES
        contains "$page" --allow-link-to
        holds warnings ''
    "#;
    if have("man") {
        Scratch::new(Mode::ROOT).host(&[COMMANDS, script].concat());
    }
}

#[test]
fn bash_completes_commands_options_and_values() {
    Scratch::new(Mode::ROOT).host(
        r#"
        rootbound completions bash >script
        offers() {
            bash -c '. ./script; COMP_WORDS=("$0" "$@"); COMP_CWORD=$#
                _rootbound rootbound "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"; echo "${COMPREPLY[*]}"' rootbound "$@"
        }
        prints docker-plugin offers dock
        prints --read-only offers mount --rea
        prints agent offers mount --preset a
        for shell in zsh fish; do contains "$(rootbound completions $shell)" allow-link-to; done
        exits 2 rootbound completions cmd
        "#,
    );
}
