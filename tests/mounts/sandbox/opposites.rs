//! Options that contradict each other: the later source wins, and on the command line the last word.

use super::check;

/// `policy LINE...` writes `../policy`.
const POLICY: &str = r#"policy() { printf '%s\n' 'version = 1' "$@" >../policy; }"#;

#[test]
fn the_last_word_on_undo_wins() {
    check(&format!(
        r#"
        {POLICY}
        runs() {{ rootbound history --json | grep -c '"id"' || true; }}
        # adds COUNT COMMAND...: the command, given a script, adds so many runs to the history.
        adds() {{ local before; before=$(runs); "${{@:2}}" -c 'echo x >>f'; same $(($(runs) - before)) "$1"; }}
        adds 1 rootbound run --no-undo --undo -- sh; adds 0 rootbound run --undo --no-undo -- sh
        adds 1 rootbound agent shell --no-undo --undo --
        policy 'no-undo = true'
        adds 0 rootbound agent shell --policy ../policy --; adds 1 rootbound agent shell --undo --policy ../policy --
        policy 'no-undo = true' 'undo = true'; adds 0 rootbound run --policy ../policy -- sh
        policy 'undo = false'
        adds 0 rootbound agent shell --policy ../policy --; adds 1 rootbound agent shell --policy ../policy --undo --

        by_fstab() {{ rootbound "$SRC" "$MNT" -o "$1"; (cd "$MNT"; sh "${{@:2}}"); rootbound unmount "$MNT"; }}
        adds 1 by_fstab no-undo,undo; adds 0 by_fstab undo,no_undo
        "#
    ));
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
        policy 'no-network = true'; [[ $(seen) != "$own" ]]; prints "$own" seen --network host
        policy 'network = "host"'; [[ $(seen --no-network) != "$own" ]]
        "#
    ));
}
