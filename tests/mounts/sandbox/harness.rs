//! `--name`, `exec`, `stop`, `--quiet`, `--report` and `apply --json`.

use super::{as_both_users, check, sh};

/// `start [OPTION...]` starts the run `job`, and `field EXPRESSION` reads its report as `r`.
const HARNESS: &str = r#"
    start() {
        rootbound run --name job --report ../report "$@" -- sleep infinity &
        run=$!
        eventually rootbound exec job -- true
    }
    field() { python3 -c "import json; r = json.load(open('${2:-../report}')); print($1)"; }
    trap 'rootbound stop job --timeout 0 2>/dev/null || true' EXIT
"#;

#[track_caller]
fn harness(script: &str) {
    check(&format!("{HARNESS}{script}"));
}

#[test]
fn exec_is_confined_exactly_like_the_first_command() {
    harness(
        r#"
        put .env secret; mkdir d
        put probe 'grep -E "^(Cap|NoNewPrivs|Seccomp|[UG]id|Groups|SigBlk)" /proc/self/status; readlink /proc/self/ns/*
            cat /proc/self/mountinfo; env | sort; ls /proc/self/fd; cat .env ../out/canary 2>&1; :'
        rootbound run --name job --no-network --env MINE=1 -- sh -c 'sh probe >/tmp/first; mv /tmp/first .; sleep infinity' &
        eventually test -s first
        exec 7</
        OTHER=1 rootbound exec job -- sh -c 'sh probe' | diff first - >&2
        rootbound exec job -- sh -c '! ls /proc/1/fd/0 && ! readlink /proc/$PPID/fd/0'
        prints "$SRC/d 2 3" sh -c 'cd d; TWO=2 rootbound exec job --env TWO --env MINE=3 -- sh -c "echo \$PWD \$TWO \$MINE"'
        prints "$SRC" sh -c 'cd /usr; rootbound exec job -- pwd'
        exits 2 rootbound exec job -- true </
        contains "$output" "a standard stream is a directory"
        "#,
    );
}

#[test]
fn exec_passes_streams_signals_and_endings() {
    harness(
        r#"
        start
        prints $'in\nerr' sh -c 'echo in | rootbound exec job -- sh -c "cat; echo err >&2" 2>&1'
        exits 7 rootbound exec job -- sh -c 'exit 7'
        exits 127 rootbound exec job -- missing
        exits 143 rootbound exec job -- sh -c 'kill $$'

        # What one command leaves running, the next can use and end.
        rootbound exec job -- sh -c 'sleep 1000 >/dev/null 2>&1 & echo $! >/tmp/pid'
        rootbound exec job -- sh -c 'kill $(cat /tmp/pid)'

        for signal in TERM KILL; do
            rootbound exec job -- sh -c 'sleep 1234; :' &
            eventually rootbound exec job -- pgrep -fx 'sleep 1234'
            kill -$signal $!
            eventually fails rootbound exec job -- pgrep -fx 'sleep 1234'
        done
        for n in {1..20}; do rootbound exec job -- touch made$n & all+=($!); done
        wait "${all[@]}"
        prints 20 sh -c 'ls made* | wc -l'
        "#,
    );
}

#[test]
fn stop_ends_every_process_and_returns_after_the_report() {
    harness(
        r#"
        start
        rootbound exec job -- sh -c 'trap "sleep 0.2; touch tidied; exit" TERM; touch ready; while :; do sleep 1; done' &
        eventually test -e ready
        rootbound stop job
        prints 'stopped None job' field 'r["ending"], r["failure"], r["run"]'
        test -e tidied
        wait || true
        eventually nothing_left
        exits 2 rootbound stop job
        exits 2 rootbound exec job -- true
        contains "$output" "no run is named job"

        rootbound run --name job --report ../report -- sh -c 'trap "" TERM; touch deaf; sleep infinity' &
        eventually test -e deaf
        rootbound stop job --timeout 1
        prints 'stopped 9 137' field 'r["ending"], r["signal"], r["exit_code"]'
        "#,
    );
}

#[test]
fn a_name_is_one_runs_until_that_ends_or_is_killed() {
    harness(
        r#"
        start
        contains "$(rootbound status --json)" '"run": "job"'
        exits 4 rootbound run --name job --report ../report -- touch second
        absent second
        kill -STOP $run
        rootbound stop job
        prints stopped field 'r["ending"]'
        start
        kill -KILL $run
        eventually fails rootbound exec job -- true
        rootbound run --name job -- true
        eventually nothing_left
        exits 2 rootbound run --name ../job -- true
        "#,
    );
}

#[test]
fn the_report_says_how_a_run_ended_and_whose_failure_it_was() {
    harness(
        r#"
        ends() {
            exits "$1" rootbound run --quiet --report ../report "${@:3}"
            same "$(field 'r["exit_code"], r["ending"], r["failure"]')" "$1 $2"
        }
        ends 0 'exited None' -- true
        ends 3 'exited command' -- sh -c 'exit 3'
        ends 127 'exited command' -- sh -c 'exit 127'
        ends 127 'not-started command' -- missing
        ends 137 'killed command' -- sh -c 'kill -9 $$'
        ends 2 'not-started rootbound' --add ../missing -- true
        contains "$output" missing
        put ../policy 'nonsense'
        ends 2 'not-started rootbound' --policy ../policy -- true
        contains "$(field 'r["errors"]')" 'line 1'

        exits 0 rootbound run --quiet --hold --report /dev/fd/3 -- sh -c 'echo {} >.mcp.json; ln -s /etc/passwd l 2>&-; :' 3>../report
        same "$output" ""
        prints "1 l added .mcp.json $SRC" field 'r["refused"], r["refusals"][0]["path"], *(r["held"][0][key] for key in ("status", "path", "root"))'
        contains "$(field 'r["notes"]')" 'rootbound held diff'

        node -e 'const run = child_process.spawnSync("rootbound", ["run", "--report", "/dev/fd/3", "--", "true"], {stdio: Array(4).fill("pipe")})
            assert.equal(JSON.parse(run.output[3]).ending, "exited")'

        start --quiet 2>../said
        kill -KILL "$(rootbound status --json | python3 -c 'import json, sys; print(json.load(sys.stdin)[0]["pid"])')"
        rootbound stop job
        prints rootbound field 'r["failure"]'
        grep -q unknown ../said
        "#,
    );
}

#[test]
fn a_command_cannot_forge_the_report() {
    harness(
        r#"
        mkdir out
        inside --report out/report 'fails put out/report x; fails rm out/report; fails mv out other'
        prints exited field 'r["ending"]' out/report
        put kept text; ln -s kept planted
        exits 2 rootbound run --report planted -- touch ran
        mkdir guarded; put guarded/config text; ln -s guarded dir; mkfifo pipe
        exits 2 rootbound run --report dir/config -- touch ran
        exits 2 rootbound run --report pipe -- touch ran
        holds kept text; holds guarded/config text; absent ran
        "#,
    );
}

#[test]
fn each_audit_line_names_its_run_and_root() {
    harness(
        r#"
        mkdir ../more
        for name in "--name=one" "" ""; do
            rootbound run $name --add ../more --audit-log ../audit -- sh -c 'ln -s /etc/passwd .; ln -s /etc/passwd ../more; :'
        done
        python3 -c "if 1:
            import json
            lines = [json.loads(line) for line in open('../audit')]
            pairs = {(line['run'], line['root']) for line in lines}
            assert len(pairs) == 6 and {('one', '$SRC'), ('one', '$SCRATCH/more')} < pairs, pairs"
        "#,
    );
}

#[test]
fn apply_prints_one_object_however_it_ends() {
    harness(
        r#"
        put f old
        applies() {
            local code=0
            rootbound apply --json ../over "${@:2}" >../result || code=$?
            same "$code $(field 'r["applied"], [(c["path"], c["conflict"]) for c in r["changes"]], r["error"] is None' ../result)" "$1"
        }
        applies "2 False [] False"
        inside --overlay ../over 'put f new'
        applies "0 False [('f', None)] True" --dry-run
        applies "1 False [('f', None)] False" --protect f
        prints f field 'r["refusals"][0]["path"]' ../result
        put f "the host's"
        applies "1 False [('f', 'changed')] False"
        applies "0 True [('f', 'changed')] True" --force
        holds f new
        "#,
    );
}

#[test]
fn the_harness_example_does_what_its_readme_says() {
    as_both_users(|scratch| {
        let example = concat!(env!("CARGO_MANIFEST_DIR"), "/mount-examples/harness/harness.py");
        scratch.admin(&format!(r#"install -m 755 "{example}" "$OUT""#));
        sh(
            scratch,
            r#"
            exits 1 ../out/harness.py "$SRC" 'echo work >notes' 'ln -s /etc/passwd l'
            contains "$output" 'refused: symlink l'; absent notes
            exits 0 ../out/harness.py "$SRC" 'echo work >notes' 'echo {} >.mcp.json'
            contains "$output" $'added: notes\nheld: .mcp.json'
            holds notes work; absent .mcp.json
            exits 3 ../out/harness.py "$SRC/missing" true
            eventually nothing_left
            "#,
        );
    });
}
