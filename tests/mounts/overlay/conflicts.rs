//! The host's changes since the overlay took its version.

use super::{as_both, host, work};

#[test]
fn what_the_host_changed_made_or_deleted_is_a_conflict() {
    as_both(|scratch| {
        scratch.host("mkdir emptied parent; echo base | tee edited saved deleted doomed chmodded emptied/old parent/f");
        work(
            scratch,
            "",
            r#"
            echo mine | tee -a edited saved deleted made clean parent/f
            chmod 600 chmodded
            rm -r doomed emptied
            # In place, with the size and the time that it had.
            touch -r "$SRC/edited" "$SCRATCH/time"
            echo host >"$SRC/edited"
            touch -r "$SCRATCH/time" "$SRC/edited"
            "#,
        );
        host(
            scratch,
            include_str!("conflicts/what_the_host_changed_made_or_deleted_is_a_conflict.sh"),
        );
    });
}

#[test]
fn host_changes_that_the_overlay_took_or_never_touched_are_none() {
    as_both(|scratch| {
        scratch.host("mkdir d; echo base | tee in-place saved agreed d/other");
        work(
            scratch,
            "",
            r#"
            cat in-place
            echo host >>"$SRC/in-place"
            sed -i s/base/host/ "$SRC/saved"
            echo mine | tee -a in-place saved agreed d/new
            echo mine >>"$SRC/agreed"
            echo host | tee "$SRC"/d/{other,later}
            chmod 750 "$SRC/d"
            "#,
        );
        host(
            scratch,
            r#"
            rootbound apply "$OVER"
            holds in-place $'base\nhost\nmine'
            holds saved $'host\nmine'
            prints $'host\nmine\nhost' cat d/{later,new,other}
            prints 750 stat -c %a d
            "#,
        );
    });
}

#[test]
fn a_stale_version_that_overlayfs_copied_is_a_conflict() {
    as_both(|scratch| {
        // A version counts as seen only once it is older than a tick of the clock.
        scratch.host("echo base >f; sleep 0.05");
        work(
            scratch,
            "",
            r#"exec 3<f; sed -i s/base/host/ "$SRC/f"; echo mine >>f; holds f $'base\nmine'"#,
        );
        host(scratch, "declines 'conflict: f: the host has changed it'");
    });
}

#[test]
fn a_file_made_in_place_of_a_version_that_was_never_seen_is_a_conflict() {
    as_both(|scratch| {
        scratch.host("echo base >f");
        work(
            scratch,
            "",
            r#"exec 3<f; (cd "$SRC"; exec 4>>f; sed -i s/base/host/ f; echo unseen >&4); echo mine >>f; holds f mine"#,
        );
        host(scratch, "declines 'conflict: f: the host has made it'");
    });
}

#[test]
fn a_renamed_directory_loses_no_host_edit() {
    as_both(|scratch| {
        scratch.host("mkdir d; echo base | tee d/carried d/edited");
        work(scratch, "", "rename2 d e; echo mine >>e/edited");
        host(
            scratch,
            r#"
            echo host | tee d/edited d/carried
            declines "conflict: d/edited: the host has changed it"
            # A redirect carries the present version along, and a copy does not.
            if ((EUID)); then
              contains "$output" "conflict: d/carried"
            else
              rootbound apply --force "$OVER"
              holds e/carried host
            fi
            "#,
        );
    });
}

#[test]
fn work_goes_on_after_an_apply() {
    as_both(|scratch| {
        scratch.host("mkdir d; echo base | tee d/f d/g");
        work(scratch, "", "echo one | tee -a d/f d/g");
        host(
            scratch,
            r#"rootbound apply "$OVER" d/f; echo host >>d/f; prints "changed file d/g" changes"#,
        );
        work(scratch, "", "echo two | tee -a d/f d/g");
        host(
            scratch,
            r#"rootbound apply "$OVER"; holds d/f $'base\none\nhost\ntwo'; holds d/g $'base\none\ntwo'"#,
        );
    });
}

#[test]
fn a_file_that_the_host_has_open_for_writing_is_a_conflict() {
    as_both(|scratch| {
        scratch.host("put log base");
        work(scratch, "", "echo mine >>log");
        host(
            scratch,
            r#"exec 3>>log; declines 'conflict: log: a process has it open'; exec 3>&-; rootbound apply "$OVER""#,
        );
    });
}
