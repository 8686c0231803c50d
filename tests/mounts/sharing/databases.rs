//! Databases that the host and the mount have open at once.

use super::as_user;
use crate::support::{Mode, Scratch, cannot_run, in_coherent_modes, setting};

/// `create MODE` makes `db` in that journal mode. `verify ROWS` checks it, and that the workers did take turns.
const WORKERS: &str = include_str!("databases/helpers.sh");

fn add_worker(scratch: &Scratch) {
    std::fs::write(
        scratch.src.join("worker.py"),
        include_str!("databases/sqlite_worker.py"),
    )
    .unwrap();
}

#[test]
fn sqlite_on_the_host_and_in_a_sandbox_commits_every_row() {
    let each = setting("ROOTBOUND_ROWS", 100_000) / 4;
    as_user(
        add_worker,
        &format!(
            r#"{WORKERS}
            create wal
            for name in host1 host2; do python3 worker.py db $name {each} 4 & jobs+=($!); done
            agent 'python3 worker.py db agent1 {each} 4 & python3 worker.py db agent2 {each} 4; wait $!'
            finish "${{jobs[@]}}"
            verify $((4 * {each}))"#
        ),
    );
}

#[test]
fn sqlite_works_on_both_sides_in_every_mode_and_with_every_journal() {
    in_coherent_modes(|scratch| {
        add_worker(scratch);
        scratch.mount("").sh(&format!(
            r#"{WORKERS}
            cd "$SRC"
            for journal in wal delete; do
                rm -f db; create $journal
                python3 worker.py db host 1500 2 &
                python3 worker.py "$MNT/db" mount 1500 2
                finish $!
                verify 3000
            done"#
        ));
    });
}

#[test]
fn sqlite_works_in_two_sandboxes_at_once() {
    as_user(
        add_worker,
        &format!(
            r#"{WORKERS}
            create wal
            agent 'python3 worker.py db first 4000 2' &
            agent 'python3 worker.py db second 4000 2'
            finish $!
            verify 8000"#
        ),
    );
}

#[test]
fn a_reader_beside_the_hosts_writer_gets_right_answers_and_does_no_harm() {
    for flags in ["--read-only", ""] {
        let scratch = Scratch::new(Mode::USER);
        add_worker(&scratch);
        scratch.host(&format!("{WORKERS} create wal; truncate -s 70M large"));
        scratch.mount(flags).py(include_str!(
            "databases/a_reader_beside_the_hosts_writer_gets_right_answers_and_does_no_harm.py"
        ));
        scratch.host(&format!("{WORKERS} prints ok sql 'pragma integrity_check'"));
    }
}

#[test]
fn connections_that_stay_open_see_each_others_commits_at_once() {
    in_coherent_modes(|scratch| {
        // The locks alone must do it. An event would make the kernel read the files anew, a moment later.
        scratch.mount("--without inotify").py(include_str!(
            "databases/connections_that_stay_open_see_each_others_commits_at_once.py"
        ));
    });
}

#[test]
fn one_side_has_an_lmdb_database_at_a_time() {
    let scratch = Scratch::new(Mode::USER);
    if scratch
        .host("python3 -c 'import lmdb' 2>/dev/null || echo missing")
        .contains("missing")
    {
        return cannot_run("python3-lmdb is missing; run scripts/setup test");
    }
    let mount = scratch.mount("");
    mount.py(include_str!("databases/one_side_has_an_lmdb_database_at_a_time.py"));
    mount.sh("logged 'only one side can at a time'");
}
