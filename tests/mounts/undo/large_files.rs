//! Only what is written is kept: nothing for an open, and the overwritten ranges of a large file.

use super::{check, sh};
use crate::support::{Mode, Scratch, have, in_every_mode};

const KEPT: &str =
    r#"kept_kib() { du -sk --apparent-size "$(store)"/[0-9]* | awk '{ sum += $1 } END { print sum }'; }"#;

#[test]
fn a_file_that_was_only_open_keeps_what_the_host_has_appended() {
    in_every_mode(|scratch| {
        scratch.host("put f old; put g old");
        let _mount = scratch.mount("--undo");
        sh(
            scratch,
            r#"
            exec 3<>"$MNT/f"; put "$MNT/g" new; echo host >>f; exec 3>&-
            rootbound undo; holds f $'old\nhost'; holds g old
            "#,
        );
    });
}

#[test]
fn appends_to_huge_files_keep_next_to_nothing_and_lose_none_of_the_hosts() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("truncate -s 3G huge; truncate -s 50M log");
    let _mount = scratch.mount("--undo --undo-limit 1MiB");
    let script = r#"
        inode=$(stat -c %i huge); echo more >>"$MNT/huge"
        for turn in {1..60}; do echo "run $turn" >>"$MNT/log"; echo "host $turn" >>log; done
        (($(kept_kib) < 100))
        contains "$(rootbound changes huge)" '5 bytes appended'
        rootbound undo huge; prints "$inode $((3 << 30))" stat -c '%i %s' huge
        exits 1 rootbound undo --run 1; contains "$output" 'conflict: log'
        rootbound undo --run 1 --force; same "$(tail -c +$(((50 << 20) + 1)) log)" "$(printf 'host %s\n' {1..60})"
        "#;
    sh(&scratch, &format!("{KEPT}\n{script}"));
}

#[test]
fn runs_that_only_read_a_large_database_keep_nothing() {
    check(&format!(
        r#"{KEPT}
        put notes mine
        python3 -c 'import sqlite3; sqlite3.connect("db").executescript("create table t(a); insert into t values (7)")'
        truncate -s 1100M db; inside 'rm notes'
        for _ in 1 2; do
          inside --undo-limit 1MiB "python3 -c 'import sqlite3; assert [(7,)] == [*sqlite3.connect(\"db\").execute(\"select a from t\")]'"
        done
        (($(kept_kib) < 20)); rootbound undo; holds notes mine
        "#
    ));
}

#[test]
fn commits_to_a_large_database_are_taken_back_by_the_page() {
    check(&format!(
        r#"{KEPT}
        sql() {{ echo "python3 -c 'import sqlite3, sys; sqlite3.connect(\"db\").executescript(sys.argv[1])' '$1'"; }}
        bash -c "$(sql 'pragma journal_mode = wal; create table t(a, b); insert into t values (1, randomblob(4000000))
          ; create table u(a)')"
        before=$(tree); inside "$(sql 'insert into u values (randomblob(9000)); insert into u values (2)')"
        (($(kept_kib) < 100)); undoes "$before"
        "#
    ));
}

#[test]
fn ranges_come_back_to_a_read_only_file_and_never_to_a_guarded_path() {
    check(
        r#"
        truncate -s 2M data tool; before=$(tree)
        inside 'echo new 1<>data; chmod 400 data'; undoes "$before"
        git init -q; mkdir hooks; mv tool hooks/pre-commit
        inside 'echo one 1<>hooks/pre-commit'; inside 'echo two 1<>hooks/pre-commit'; git config core.hooksPath hooks
        exits 0 rootbound undo; contains "$output" 'hooks/pre-commit'; prints two head -c 3 hooks/pre-commit
        "#,
    );
}

/// With inodes of 128 bytes, ext4 has times of whole seconds.
#[test]
fn where_times_are_coarse_an_edit_of_the_same_size_is_still_noticed() {
    if !have("mkfs.ext4") {
        return;
    }
    let scratch = Scratch::new(Mode::ROOT);
    scratch.admin(r#"truncate -s 64M "$SCRATCH/disk"; mkfs.ext4 -qI 128 "$SCRATCH/disk" &>/dev/null; mount -o loop "$SCRATCH/disk" "$SRC""#);
    scratch.host("put small old; truncate -s 2M large");
    let _mount = scratch.mount("--undo");
    sh(
        &scratch,
        r#"
        head -c 2M /dev/zero >"$MNT/made"
        for f in small large made; do echo run 1<>"$MNT/$f"; echo you 1<>$f; done
        for f in small large made; do declines "conflict: $f" $f; done
        "#,
    );
}
