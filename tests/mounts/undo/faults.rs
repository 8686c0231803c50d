//! Kills, full and damaged stores, and the stored format.

use std::time::Duration;

use super::{check, sh};
use crate::hold::kills::EACH_POINT;
use crate::support::{Mode, Scratch, have, setting};

const WORK: &str = include_str!("faults/helpers.sh");

fn kill_at_each_point(script: &str) {
    if have("strace") {
        let scratch = Scratch::new(Mode::ROOT);
        scratch.export("STRIDE", setting("ROOTBOUND_KILL_STRIDE", 3));
        scratch.allow(Duration::from_secs(600));
        sh(
            &scratch,
            &format!("{EACH_POINT}{WORK}{script}\npoints=$(each_point | wc -l); ((points >= 20 / STRIDE))"),
        );
    }
}

#[test]
fn after_a_kill_of_the_daemon_all_that_happened_can_be_undone() {
    kill_at_each_point(
        r#"
        attempt() {
          start
          rootbound mount --foreground . "$MNT" --undo 2>/dev/null & daemon=$!
          eventually test -e "$MNT/gone"; put "$MNT/first" x
          strace -f "$@" -p $daemon 2>"$SCRATCH/attached" &
          eventually grep -q attached "$SCRATCH/attached"
          (cd "$MNT" && work) 2>/dev/null || true
          rootbound unmount "$MNT" 2>/dev/null; wait; rm "$SCRATCH/attached"
          rootbound undo >&2; is "$before"
        }"#,
    );
}

#[test]
fn after_a_kill_of_undo_the_next_one_finishes_and_can_be_taken_back() {
    kill_at_each_point(
        r#"
        attempt() {
          start; rootbound mount . "$MNT" --undo; (cd "$MNT"; work); rootbound unmount "$MNT"; after=$(tree)
          strace -f "$@" rootbound undo 2>/dev/null || true
          # It may have been killed as it said that it was done.
          grep -qs finished "$(store)/2/log" || rootbound undo >&2
          is "$before"; rootbound undo >&2; is "$after"
        }"#,
    );
}

#[test]
fn a_file_that_was_open_at_a_kill_is_the_runs_until_the_host_edits_it() {
    check(
        r#"
        put a old; put b old
        rootbound mount --foreground . "$MNT" --undo & eventually test -e "$MNT/a"
        exec 3>"$MNT/a" 4>"$MNT/b"; sleep 0.05; echo new >&3; echo new >&4
        kill -KILL $!; exec 3>&- 4>&-; rootbound unmount "$MNT"
        has_ended() { exits 0 rootbound history; [[ $output != *live* ]]; }; eventually has_ended; sleep 0.05
        echo host >>b
        declines 'conflict: b'; rootbound undo a; holds a old
        "#,
    );
}

#[test]
fn a_full_disk_refuses_changes_and_still_lets_them_be_undone() {
    let scratch = Scratch::new(Mode::USER);
    scratch.admin("mkdir ~/.local; mount -t tmpfs -o mode=777,size=2m tmpfs ~/.local");
    sh(
        &scratch,
        r#"
        for f in 1 2 3; do head -c 700K /dev/urandom >$f; done; before=$(tree)
        exits 0 inside --undo-limit 1GiB 'echo >>1; echo >>2; refused ENOSPC put 3 x; refused ENOSPC rm 3; put new x'
        contains "$output" 'the disk on which --undo keeps things is full'
        exits 3 rootbound undo; contains "$output" --no-redo
        rootbound undo --no-redo; is "$before"
        exits 2 rootbound undo; contains "$output" 'cannot be taken back'
        "#,
    );
}

#[test]
fn a_damaged_or_newer_store_is_refused_untouched() {
    check(include_str!("faults/a_damaged_or_newer_store_is_refused_untouched.sh"));
}

#[test]
fn format_1_is_read() {
    let scratch = Scratch::new(Mode::USER);
    std::fs::write(scratch.out.join("log"), include_str!("log-v1.jsonl")).unwrap();
    sh(
        &scratch,
        r#"
        inside 'put first x'; rm first; cp "$OUT/log" "$(store)/1/log"; put "$(store)/1/1" edited; put "$(store)/1/2" removed
        mkdir moved; put moved/f changed; put new x
        contains "$(rootbound history)" "1.1    2026-01-01T00:00:01Z  checkpoint 'half'"
        rootbound undo --force
        holds dir/f edited; holds $'\xff' removed; prints target readlink link; prints v getfattr --only-values -n user.k $'\xff'
        absent new moved
        "#,
    );
}
