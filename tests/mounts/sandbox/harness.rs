//! `--name`, `exec`, `stop`, `--quiet`, `--report` and `apply --json`.

use super::{as_both_users, check, sh};

/// `start [OPTION...]` starts the run `job`, and `field EXPRESSION` reads its report as `r`.
const HARNESS: &str = include_str!("harness/helpers.sh");

#[track_caller]
fn harness(script: &str) {
    check(&format!("{HARNESS}{script}"));
}

#[test]
fn exec_is_confined_exactly_like_the_first_command() {
    harness(include_str!(
        "harness/exec_is_confined_exactly_like_the_first_command.sh"
    ));
}

#[test]
fn exec_passes_streams_signals_and_endings() {
    harness(include_str!("harness/exec_passes_streams_signals_and_endings.sh"));
}

#[test]
fn stop_ends_every_process_and_returns_after_the_report() {
    harness(include_str!(
        "harness/stop_ends_every_process_and_returns_after_the_report.sh"
    ));
}

#[test]
fn a_name_is_one_runs_until_that_ends_or_is_killed() {
    harness(include_str!(
        "harness/a_name_is_one_runs_until_that_ends_or_is_killed.sh"
    ));
}

#[test]
fn the_report_says_how_a_run_ended_and_whose_failure_it_was() {
    harness(include_str!(
        "harness/the_report_says_how_a_run_ended_and_whose_failure_it_was.sh"
    ));
}

#[test]
fn the_report_has_the_runs_changes_and_its_findings() {
    harness(
        r#"
        git init -q; put .gitignore .env; put .env SECRET=1; put old 1; git add .; git commit -qm first
        inside --undo --report "$OUT/report" 'put new 1; rm old; put .gitignore ""'
        changes='[(it["root"], it["run"], it["added"], it["git"]) for it in r["changes"]]'
        prints "[('$SRC', '1', 1, False)]" field "$changes" "$OUT/report"
        files='" ".join(it["status"] + ":" + it["path"] for it in r["changes"][0]["files"])'
        prints 'changed:.gitignore added:new deleted:old' field "$files" "$OUT/report"
        # A finding stays until it is resolved.
        inside --undo --report "$OUT/report" true
        prints "[] $SRC .env secret-not-ignored" \
            field '" ".join([str(r["changes"]), *map(r["findings"][0].get, ["root", "path", "kind"])])' "$OUT/report"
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
    harness(include_str!("harness/apply_prints_one_object_however_it_ends.sh"));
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
