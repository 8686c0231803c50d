//! `--undo-limit` and full disks: what is refused, what goes, and what is said.

use super::{check, sh};
use crate::support::{Mode, Scratch, have};

/// Runs `script` in a root on a disk of 16 MiB, first with the history on that disk, and then with it elsewhere.
fn on_a_small_disk(script: &str) {
    if have("bwrap") {
        for state in ["$MNT/state", "$OUT/state"] {
            let scratch = Scratch::new(Mode::USER);
            scratch.admin(r#"mount -t tmpfs -o mode=777,size=16m tmpfs "$MNT""#);
            let start = format!(r#"export XDG_STATE_HOME={state} SRC=$MNT/src; mkdir "$SRC"; cd "$SRC""#);
            sh(&scratch, &format!("{start}\n{script}"));
        }
    }
}

#[test]
fn deleting_making_renaming_and_git_go_on_past_the_limit() {
    check(include_str!(
        "limit/deleting_making_renaming_and_git_go_on_past_the_limit.sh"
    ));
}

#[test]
fn old_runs_go_only_for_room_and_are_named() {
    check(include_str!("limit/old_runs_go_only_for_room_and_are_named.sh"));
}

#[test]
fn a_deleted_file_that_is_still_open_is_copied_before_it_is_overwritten() {
    check(
        r#"
        head -c 300K /dev/urandom | tee a >b; before=$(tree); home+=(--undo-limit 700KiB)
        inside 'exec 3<>a 4<>b; rm a b; echo new >&3; fails eval "echo new >&4"'
        rootbound undo; is "$before"
        "#,
    );
}

#[test]
fn with_the_history_on_another_disk_only_what_cannot_be_copied_is_refused() {
    let scratch = Scratch::new(Mode::USER);
    scratch.admin("mkdir ~/.local; mount -t tmpfs -o mode=777,size=8m tmpfs ~/.local");
    sh(
        &scratch,
        r#"
        git init -q; head -c 100K /dev/urandom >a; head -c 5M /dev/zero >large; git add a; git commit -qm first
        exits 0 inside --undo-limit 100KiB 'rm a; fails rm large; mkdir d; put d/f x; git add d; git commit -qam next; git gc -q'
        contains "$output" 'raise --undo-limit'; rootbound undo; test -s a; prints first git log --format=%s
        # The default limit is half of so small a disk.
        inside 'fails rm large; contains "$output" quota'
        "#,
    );
}

#[test]
fn a_run_that_has_filled_the_disk_is_undone() {
    on_a_small_disk(include_str!("limit/a_run_that_has_filled_the_disk_is_undone.sh"));
}

#[test]
fn on_a_full_disk_the_ending_says_how_to_let_deleted_files_go() {
    on_a_small_disk(
        r#"
        head -c 4M /dev/zero >old; inside 'put first x'; fails dd if=/dev/zero of=fill
        exits 0 inside 'rm old; mkdir d; mv first d'
        if [[ $XDG_STATE_HOME == "$MNT"/* ]]; then
          refused ENOSPC dd if=/dev/zero of=new bs=1M count=1
          exits 0 inside 'rm fill'; contains "$output" 'to let them go: rootbound stores forget 3 2'
          eval "${output##*go: }"
        fi
        dd if=/dev/zero of=new bs=1M count=3
        "#,
    );
}
