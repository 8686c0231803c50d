//! Options that contradict each other: the later source wins, and on the command line the last word.

use super::check;

/// `policy LINE...` writes `../policy`.
const POLICY: &str = r#"policy() { printf '%s\n' 'version = 1' "$@" >../policy; }"#;

#[test]
fn the_last_word_on_undo_wins() {
    check(&[POLICY, include_str!("opposites/the_last_word_on_undo_wins.sh")].join("\n"));
}

#[test]
fn a_false_in_a_policy_turns_off_what_agent_turns_on() {
    check(&format!(
        r#"
        {POLICY}
        policy 'hold = false' 'whole-repository = false'; repository .; put top 1; mkdir sub; cd sub
        rootbound agent shell --policy "$SCRATCH/policy" -- -ec 'test ! -e ../top; if touch .envrc; then exit 1; fi'
        rootbound agent shell --policy "$SCRATCH/policy" --hold --whole-repository -- -ec 'test -e ../top; touch .envrc'
        "#
    ));
}

#[test]
fn the_command_line_chooses_the_network_over_a_file() {
    check(&format!(
        r#"
        {POLICY}
        own=$(readlink /proc/self/ns/net); seen() {{ rootbound run --policy ../policy "$@" -- readlink /proc/self/ns/net; }}
        policy 'no-network = true'; got=$(seen); [[ $got != "$own" ]]; prints "$own" seen --network host
        policy 'network = "host"'; got=$(seen --no-network); [[ $got != "$own" ]]
        "#
    ));
}
