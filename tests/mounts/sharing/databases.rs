//! Databases that the host and the mount have open at once.

use super::as_user;
use crate::support::{Mode, Scratch, cannot_run, in_coherent_modes, setting};

/// `create MODE` makes `db` in that journal mode. `verify ROWS` checks it, and that the workers did take turns.
const WORKERS: &str = r#"
    sql() { python3 -c 'import sqlite3, sys; print(*sqlite3.connect("db").execute(sys.argv[1]).fetchone() or ())' "$1"; }
    create() {
        python3 -c "import sqlite3; sqlite3.connect('db').executescript('''pragma journal_mode = $1;
            create table entries (name, number, data, unique (name, number)); create table counter as select 0 as total''')"
    }
    verify() {
        prints ok sql 'pragma integrity_check'
        prints "$1 $1" sql 'select count(*), total from entries, counter'
        turns=$(sql 'select count(*) from entries a, entries b where b.rowid = a.rowid + 1 and a.name < b.name')
        ((turns > $1 / 1000))
    }
    finish() { for job; do wait "$job"; done; }
"#;

fn add_worker(scratch: &Scratch) {
    std::fs::write(scratch.src.join("worker.py"), include_str!("sqlite_worker.py")).unwrap();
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
        scratch.mount(flags).py(r#"
            import sqlite3, subprocess

            # This uses up the room that the daemon has for remembering pages.
            if os.access("large", os.W_OK):
                large = open("large", "r+b")
                large.read()
            keeper = subprocess.Popen(
                [sys.executable, "-c", "import sqlite3; it = sqlite3.connect('db'); it.execute('pragma schema_version'); input(1)"],
                cwd=SRC, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
            )
            keeper.stdout.read(1)
            reader = sqlite3.connect("db", timeout=60)
            writer, seen = subprocess.Popen([sys.executable, "worker.py", "db", "host", "30000", "1"], cwd=SRC), set()
            while writer.poll() is None:
                total, last = reader.execute("select total, (select max(rowid) from entries) from counter").fetchone()
                same(total, last or 0)
                seen.add(total)
            keeper.communicate(b"\n")
            assert writer.returncode == 0 and len(seen) > 10, seen
        "#);
        scratch.host(&format!("{WORKERS} prints ok sql 'pragma integrity_check'"));
    }
}

#[test]
fn connections_that_stay_open_see_each_others_commits_at_once() {
    in_coherent_modes(|scratch| {
        // The locks alone must do it. An event would make the kernel read the files anew, a moment later.
        scratch.mount("--without inotify").py(r#"
            import multiprocessing, sqlite3

            def serve(path, pipe):
                connection = sqlite3.connect(path, isolation_level=None, uri=True)
                while query := pipe.recv():
                    pipe.send(connection.execute(query).fetchall())
                connection.close()

            def connect(path):
                ours, theirs = multiprocessing.Pipe()
                child = fork(lambda: serve(path, theirs))
                theirs.close()
                return lambda query: ours.send(query) or (ours.recv() if query else join(child))

            for journal in "wal", "delete":
                host = connect(f"{SRC}/{journal}")
                host(f"pragma journal_mode = {journal}"), host("create table t (x)")
                reader = connect(f"file:{MNT}/{journal}?mode=ro")
                same(reader("select count(*) from t"), [(0,)])
                mount = connect(f"{MNT}/{journal}")
                for row in range(60):
                    (host, mount)[row % 2]("insert into t values (zeroblob(3000))")
                    if row % 7 == 0:
                        host("pragma wal_checkpoint(truncate)")
                    for side in host, mount, reader:
                        same(side("select count(*) from t"), [(row + 1,)])
                # The last connection to close empties the log, with a row that it has never seen.
                host("insert into t values (0)")
                reader(None), host(None), mount(None)
                same(sqlite3.connect(f"{SRC}/{journal}").execute("select count(*) from t").fetchone(), (61,))
        "#);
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
    mount.py(r#"
        import lmdb

        def put(path, key, seconds=0):
            with lmdb.open(path, subdir=not path.endswith("file")) as database:
                write(f"{OUT}/{key}")
                for number in range(50):
                    with database.begin(write=True) as transaction:
                        transaction.put(f"{key} {number}".encode(), b"")
                    time.sleep(seconds / 50)
                write(f"{OUT}/{key} ends")

        def is_refused(path):
            try:
                put(path, "refused")
            except lmdb.LockError:
                return
            raise AssertionError("both sides have it")

        for name in "directory", "file":
            host = fork(lambda: put(f"{SRC}/{name}", f"host {name}", 1))
            eventually(lambda: os.path.exists(f"{OUT}/host {name}"))
            join(fork(lambda: is_refused(name)), host)

            callers = [fork(lambda: put(name, f"{number} {name}", 1)) for number in range(2)]
            eventually(lambda: all(os.path.exists(f"{OUT}/{number} {name}") for number in range(2)))
            assert not os.path.exists(f"{OUT}/0 {name} ends"), "the callers share it"
            join(fork(lambda: put(f"{SRC}/{name}", f"waiting {name}")), *callers)
            assert os.stat(f"{OUT}/waiting {name}").st_mtime >= os.stat(f"{OUT}/0 {name} ends").st_mtime
            same(lmdb.open(f"{SRC}/{name}", subdir=name != "file").stat()["entries"], 200)
    "#);
    mount.sh("logged 'only one side can at a time'");
}
