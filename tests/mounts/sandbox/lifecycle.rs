//! Starting and ending: exit status, pipes, signals, the summary, and what is left afterwards.

use super::{as_both_users, check};

#[test]
fn exit_status_and_pipes_are_the_commands() {
    check(
        r#"
        # With the network, an older kernel gets a warning.
        exits 0 rootbound run --no-network -- true; same "$output" ""
        exits 130 rootbound run -- sh -c 'exit 130'
        exits 127 rootbound run -- no-such-program; contains "$output" --add-ro
        touch plain; exits 126 rootbound run -- ./plain
        same "$(echo in | rootbound run --no-network -- sh -c 'cat; echo err >&2' 2>../err)" in; holds ../err err
        same "$(rootbound run -- printf %s $'\xff' '' --help)" $'\xff--help'
        rootbound run -- yes | head -1 || same "${PIPESTATUS[0]}" 141
        # The reader sees the end while the command still runs.
        rootbound run -- sh -c 'exec >&-; until [ -e go ]; do sleep 0.01; done' | { cat; touch go; }
        "$ROOTBOUND" run -- sh -c 'sleep 600 & exit 0'
        eventually nothing_left"#,
    );
}

#[test]
fn signals_arrive_once_and_their_effect_shows() {
    as_both_users(|scratch| {
        scratch.host_py(
            r#"
            import subprocess
            def start(script):
                command = ["rootbound", "run", "--", "python3", "-uc", "import os, signal, time\n" + script]
                run = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, process_group=0)
                same(run.stdout.readline(), "ready\n")
                return run

            run = start("signal.pthread_sigmask(signal.SIG_BLOCK, range(1, 20)); print('ready')\n"
                        "while (got := signal.sigwait(range(1, 17))) != signal.SIGUSR2: print(int(got))")
            for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1:
                for send in os.killpg, os.kill:
                    send(run.pid, number)
                    same(run.stdout.readline(), f"{int(number)}\n")
                    time.sleep(0.05)
            run.send_signal(signal.SIGUSR2)
            same((run.stdout.read(), run.wait()), ("", 0))

            # `run` hears of a stop only after the job was continued. Continuing it again could undo the next stop.
            for _ in range(3):
                run = start("wanted = signal.SIGCONT, signal.SIGUSR2\n"
                            "signal.pthread_sigmask(signal.SIG_BLOCK, wanted); print('ready')\n"
                            "while signal.sigwait(wanted) == signal.SIGCONT: print('continued')")
                run.send_signal(signal.SIGSTOP)
                os.waitpid(run.pid, os.WUNTRACED)
                for number in signal.SIGTSTP, signal.SIGCONT:
                    os.killpg(run.pid, number)
                    time.sleep(0.05)
                same(run.stdout.readline(), "continued\n")
                run.send_signal(signal.SIGUSR2)
                same((run.stdout.read(), run.wait()), ("", 0))

            run = start("print('ready'); time.sleep(60)")
            run.send_signal(signal.SIGTSTP)
            same(os.WSTOPSIG(os.waitpid(run.pid, os.WUNTRACED)[1]), signal.SIGTSTP)
            run.send_signal(signal.SIGCONT)
            run.terminate()
            same(run.wait(), -signal.SIGTERM)
            same(start("print('ready'); os.kill(os.getpid(), signal.SIGSEGV)").wait(), -signal.SIGSEGV)"#,
        );
    });
}

#[test]
fn nothing_stays_after_sigkill_at_any_moment() {
    check(
        r#"
        mkdir ../lib
        "$ROOTBOUND" run --add ../lib -- sh -c 'touch started; sleep 600' & run=$!
        eventually test -e started
        detached() { prints 2 grep -c '"detached"' <(rootbound status --json); }
        eventually detached
        kill -KILL $run; eventually nothing_left
        for delay in 0.00{2,5,8} 0.01{1,4,8} 0.0{2,3,4,6}; do
            setsid "$ROOTBOUND" run --add ../lib -- sleep 600 & run=$!
            sleep $delay; kill -KILL -- -$run || kill -KILL $run
            wait $run || true
        done
        eventually nothing_left"#,
    );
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
