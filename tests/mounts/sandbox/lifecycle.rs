//! Starting and ending: exit status, pipes, signals, the summary, and what is left afterwards.

use super::{as_both_users, check};

#[test]
fn exit_status_and_pipes_are_the_commands() {
    check(include_str!("lifecycle/exit_status_and_pipes_are_the_commands.sh"));
}

#[test]
fn signals_arrive_once_and_their_effect_shows() {
    as_both_users(|scratch| {
        scratch.host_py(include_str!("lifecycle/signals_arrive_once_and_their_effect_shows.py"));
    });
}

#[test]
fn nothing_stays_after_sigkill_at_any_moment() {
    check(include_str!("lifecycle/nothing_stays_after_sigkill_at_any_moment.sh"));
}

#[test]
fn without_a_sandbox_the_command_does_not_run() {
    check(
        r#"
        exits 3 env PATH="$SCRATCH/bin" rootbound run -- /usr/bin/touch ran
        contains "$output" "install the bubblewrap package"
        # The real bubblewrap, in a user namespace of the test's that may have no more.
        printf '#!/bin/sh\nexec %s --unshare-user --disable-userns --dev-bind / / %s "$@"\n' \
            "$(command -v bwrap)"{,} >"$SCRATCH/bin/bwrap"; chmod +x "$SCRATCH/bin/bwrap"
        exits 3 "$ROOTBOUND" run -- touch ran; contains "$output" user.max_user_namespaces
        exits 2 "$ROOTBOUND" run --log-file /nonexistent/log -- touch ran
        absent ran; eventually nothing_left"#,
    );
}

#[test]
fn refusals_are_summed_up_on_exit() {
    check(
        r#"
        exits 0 inside --protect '*.lock' --audit-log ../audit '
            exec 2>/dev/null
            for n in $(seq 20); do fails touch $n.lock; done
            fails ln -s ~/.ssh/id_ed25519 $(printf "key\033")'
        contains "$output" "21 refusals in $SRC, 1 of high severity"$'\n'"  symlink key\u{1b} -> $HOME/.ssh/id_ed25519 (ln)"
        contains "$output" "1.lock (touch): the path is protected by --protect *.lock"
        contains "$output" "and 16 more"
        prints 21 grep -c . ../audit"#,
    );
}

#[test]
fn the_agent_example_does_what_its_readme_says() {
    as_both_users(|scratch| {
        let example = concat!(env!("CARGO_MANIFEST_DIR"), "/mount-examples/agent");
        scratch.admin(&format!(r#"cp -r "{example}" "$OUT"; chmod -R a+rX "$OUT/agent""#));
        scratch.host(
            r#"
            git init -q; mkdir secrets; echo hunter2 | tee .env secrets/token; echo pinned >Cargo.lock
            exits 0 "$OUT/agent/start" sh -c 'echo work >notes; cat .env secrets/token; rm -f Cargo.lock; git add notes; git commit -qm notes'
            [[ $output != *hunter2* ]]; contains "$output" "refusals in $SRC"
            holds Cargo.lock pinned; prints notes git log --format=%s"#,
        );
    });
}
