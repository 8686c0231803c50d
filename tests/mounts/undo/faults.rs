//! Kills, full and damaged stores, and the stored format.

use std::time::Duration;

use super::{check, sh};
use crate::hold::kills::EACH_POINT;
use crate::support::{Mode, Scratch, have, setting};

const WORK: &str = r#"
    start() {
      cd "$SCRATCH"; rm -rf src home/.local; mkdir -p src/{a/node_modules,b}; cd src
      for f in a/f a/node_modules/m b/f edited gone replaced; do put $f "old $f"; done; ln edited b/link; before=$(tree)
    }
    work() { echo more >>edited; rm gone; put t new; mv t replaced; rename2 a b EXCHANGE; chmod 700 a; mkdir d; ln -s a d/l; }
"#;

fn kill_at_each_point(script: &str) {
    if have("strace") {
        let (scratch, stride) = (Scratch::new(Mode::ROOT), setting("ROOTBOUND_KILL_STRIDE", 3));
        scratch.allow(Duration::from_secs(600));
        sh(
            &scratch,
            &format!(
                "stride={stride}; {EACH_POINT} {WORK} {script}\npoints=$(each_point | wc -l); ((points >= 20 / stride))"
            ),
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
        has_ended() { fails grep live <(rootbound history); }; eventually has_ended; sleep 0.05
        echo host >>b
        declines 'conflict: b'; rootbound undo a; holds a old
        "#,
    );
}

#[test]
fn the_limit_drops_the_oldest_runs_and_then_refuses_what_cannot_be_kept() {
    check(
        r#"
        for f in 1 2 3 4 5; do head -c 400K /dev/urandom >$f; done; head -c 2M /dev/urandom >big
        home+=(--undo-limit 1MiB); ids() { rootbound history | cut -d' ' -f1 | xargs; }
        inside 'rm 1'; inside 'rm 2'; prints '1 2' ids
        # No run is dropped for what could never fit.
        exits 0 inside 'fails rm big; contains "$output" quota; fails put big x'
        contains "$output" 'change big (2 times): what it would destroy does not fit within --undo-limit'
        contains "$output" 'raise --undo-limit'; prints '1 2' ids
        before=$(tree)
        rootbound run "${home[@]}" --name live -- sleep infinity 2>/dev/null & eventually rootbound exec live -- rm 3
        prints '2 3' ids
        inside 'rm 4; fails rm 5'; prints '3 4' ids
        rootbound stop live
        undoes "$before" --since 3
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
        exits 0 inside 'echo >>1; echo >>2; refused ENOSPC put 3 x; refused ENOSPC rm 3; put new x'
        contains "$output" 'the disk on which --undo keeps things is full'
        exits 3 rootbound undo; contains "$output" --no-redo
        rootbound undo --no-redo; is "$before"
        exits 2 rootbound undo; contains "$output" 'cannot be taken back'
        "#,
    );
}

#[test]
fn a_damaged_or_newer_store_is_refused_untouched() {
    check(
        r#"
        put f old; inside 'put f new'; cp -a "$(store)" "$OUT/whole"
        spoilt() {
            (cd "$(store)"; eval "$1"); was=$(find "$(store)" -printf '%p %s %T@\n')
            exits 2 rootbound undo --force; contains "$output" "$2"; holds f new
            [[ $1 != *version* ]] || exits 2 inside 'put f worse'
            prints "$was" find "$(store)" -printf '%p %s %T@\n'
            place=$(store); rm -r "$place"; cp -a "$OUT/whole" "$place"
        }
        spoilt 'put version 2' 'has format 2, and this version reads 1'
        spoilt 'put version junk' 'version is damaged'
        spoilt 'rm version' 'version is damaged'
        spoilt 'sed -i 2s/before/after/ 1/log' 'line 2 cannot be read'
        spoilt 'sed -i "2s|\"f\"|\"../out/canary\"|" 1/log' 'line 2 cannot be read'
        spoilt 'rm 1/1' 'it should hold what f was'
        spoilt 'put 1/1 ""' 'it should hold what f was'
        # A line that a crash has cut short is no damage.
        printf '[17,{"chan' >>"$(store)/1/log"; rootbound undo; holds f old
        "#,
    );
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
