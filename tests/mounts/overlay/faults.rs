//! A full disk, a damaged ledger, a moved root and a deleted overlay directory. None but the last costs any work.

use super::{as_both, host, mount, with_helpers, work};
use crate::support::{Mode, Scratch};

/// Puts `$OVER` on a small disk of its own. [`FILL`] can then take what is left.
fn use_small_disk(scratch: &Scratch) {
    scratch.admin(
        r#"
        mkdir "$SCRATCH/disk"; mount -t tmpfs -o "size=1m,nr_inodes=400,uid=$(stat -c %u .)" tmpfs "$SCRATCH/disk"
        install -d -m 700 -o "$(stat -c %u .)" -g "$(stat -c %g .)" "$SCRATCH"/{disk/,}over
        mount --bind "$SCRATCH"/{disk/,}over
        "#,
    );
}

/// Runs `test` as both users. Where tmpfs has no attributes for a user, that user's mount must be refused instead.
fn on_a_small_disk(test: impl Fn(&Scratch)) {
    as_both(|scratch| {
        use_small_disk(scratch);
        if scratch.mode.user && scratch.host("setfattr -n user.a ../disk || echo none").contains("none") {
            host(scratch, REFUSES);
        } else {
            test(scratch);
        }
    });
}

const REFUSES: &str =
    r#"exits 2 rootbound mount --overlay "$OVER" "$SRC" "$MNT"; contains "$output" "cannot keep extended attributes""#;

#[test]
fn a_filesystem_without_extended_attributes_is_refused() {
    as_both(|scratch| {
        scratch.admin(r#"mkdir ../over; mount -t ramfs ramfs ../over; chown "$(stat -c %u .)" ../over"#);
        host(scratch, REFUSES);
    });
}

const FILL: &str = r#"
    fill() { refused ENOSPC dd if=/dev/zero of="$SCRATCH/disk/filler" oflag=append conv=notrunc; }
    fill_inodes() { refused ENOSPC touch "$SCRATCH"/disk/$RANDOM-{1..400}; }
"#;

#[test]
fn a_ledger_beyond_the_limit_is_refused_and_the_work_lands_without_it() {
    as_both(|scratch| {
        scratch.host("echo base | tee edited gone");
        work(scratch, "", "echo mine | tee edited added; rm gone");
        host(
            scratch,
            r#"
            truncate -s 3G "$OVER/ledger"
            refuses() { keeps exits 2 prlimit --data=200000000 rootbound "$@"; contains "$output" "limit of 256 MiB"; }
            refuses diff "$OVER"; refuses apply "$OVER"; refuses discard "$OVER" added
            refuses mount --overlay "$OVER" "$SRC" "$MNT"
            contains "$output" "delete it"
            rm "$OVER/ledger"
            declines "2 conflicts"
            rootbound apply --force "$OVER"
            prints $'mine\nmine' cat ./*
            "#,
        );
    });
}

#[test]
fn a_record_that_a_full_disk_cuts_short_spoils_no_other() {
    on_a_small_disk(|scratch| {
        scratch.host("echo base | tee next $(printf '%0200d ' {1..40})");
        let script = r#"
            fill
            for name in 0*; do rm "$name" || break; done
            test -e "$name"; refused ENOSPC rm "$name"
            rm "$SCRATCH/disk/filler"
            echo mine >>next; rm 0*
        "#;
        work(scratch, "", &format!("{FILL}{script}"));
        host(scratch, r#"rootbound apply "$OVER"; prints $'base\nmine' cat ./*"#);
    });
}

#[test]
fn work_is_reviewed_discarded_and_applied_from_a_full_disk() {
    for fill in ["fill", "fill; fill_inodes"] {
        on_a_small_disk(|scratch| {
            scratch.host("mkdir remade; echo base | tee edited gone unwanted remade/old");
            let script =
                "rm -r gone remade; mkdir -p new/{1..150} remade; echo mine | tee edited unwanted {new,remade}/f";
            work(scratch, "", script);
            let script = format!(
                r#"{FILL}
                {fill}; contains "$(rootbound diff "$OVER" edited)" +mine
                {fill}; keeps rootbound discard "$OVER" unwanted
                {fill}; rootbound apply "$OVER" remade/f
                holds remade/old base; prints "deleted file remade/old" changes remade
                {fill}; rootbound apply "$OVER"
                prints $'mine\nmine\nmine\nbase' cat edited {{new,remade}}/f unwanted
                absent gone remade/old; test -d new/150
                prints "" ls -A "$OVER/upper"
                "#
            );
            host(scratch, &script);
        });
    }
}

#[test]
fn a_full_overlay_mounts_again_so_that_room_can_be_made() {
    on_a_small_disk(|scratch| {
        scratch.host("echo base | tee f g");
        work(scratch, "", "echo mine >>f; refused ENOSPC cp /dev/zero junk");
        host(
            scratch,
            r#"
            # New rules would have to be recorded.
            exits 3 rootbound mount --overlay "$OVER" --hide other "$SRC" "$MNT"
            contains "$output" "the overlay's disk is full"
            "#,
        );
        work(scratch, "", "rm junk; eventually put g mine");
        host(
            scratch,
            r#"rootbound apply "$OVER"; prints $'base\nmine\nmine' cat f g"#,
        );
    });
}

/// Only root's overlay renames a directory without copying it, and so needs room for the copy later.
#[test]
fn a_renamed_directory_that_does_not_fit_holds_up_nothing_else() {
    let scratch = Scratch::new(Mode::ROOT);
    use_small_disk(&scratch);
    scratch.host("mkdir small large; head -c 100K /dev/urandom >small/f; head -c 2M /dev/urandom >large/f");
    work(&scratch, "", "rename2 small s; refused ENOSPC cp /dev/zero s/junk");
    host(&scratch, r#"rootbound discard "$OVER" s/junk; rootbound apply "$OVER""#);
    work(
        &scratch,
        "",
        r#"rename2 large l; echo mine | tee other unwanted; tree . | grep -v unwanted >"$SCRATCH/expected""#,
    );
    host(
        &scratch,
        r#"
        keeps exits 3 rootbound apply "$OVER"
        contains "$output" "move the overlay directory to another disk with mv"; absent "$OVER/stage"
        rootbound apply "$OVER" other; rootbound discard "$OVER" unwanted
        mv "$SCRATCH"/{disk/over,roomy}
        rootbound apply "$SCRATCH/roomy"
        tree . | diff "$SCRATCH/expected" -
        "#,
    );
}

#[test]
fn a_ledger_with_a_second_name_is_never_written_in_place() {
    on_a_small_disk(|scratch| {
        scratch.host("echo base >f");
        work(scratch, "", "echo mine >f; mkdir new");
        let script = r#"
            cd "$SCRATCH/disk"; ln over/ledger other; before=$(cksum other); fill
            keeps exits 3 rootbound apply "$OVER"; contains "$output" "the overlay's disk is full"
            prints "$before" cksum other
        "#;
        host(scratch, &format!("{FILL}{script}"));
    });
}

#[test]
fn a_root_without_room_loses_nothing() {
    as_both(|scratch| {
        scratch.admin(r#"mount -t tmpfs -o "size=1m,uid=$(stat -c %u .),gid=$(stat -c %g .)" tmpfs "$SRC""#);
        scratch.host("echo base >f");
        work(scratch, "", "head -c 2M /dev/urandom | tee f >\"$SCRATCH/expected\"");
        host(
            scratch,
            r#"exits 3 rootbound apply "$OVER"; contains "$output" "the root's disk is full"; prints f ls -A; holds f base"#,
        );
        scratch.admin(r#"mount -o remount,size=4m "$SRC""#);
        host(scratch, r#"rootbound apply "$OVER"; cmp f "$SCRATCH/expected""#);
    });
}

#[test]
fn a_renamed_root_is_named_with_the_root_option() {
    as_both(|scratch| {
        scratch.host("echo base | tee f g h");
        work(scratch, "", "echo mine | tee -a f g");
        host(
            scratch,
            include_str!("faults/a_renamed_root_is_named_with_the_root_option.sh"),
        );
    });
}

#[test]
fn a_deleted_overlay_directory_is_reported_and_nothing_more_is_served() {
    as_both(|scratch| {
        scratch.host("echo base | tee f g");
        let mount = mount(scratch, "");
        mount.sh(&with_helpers(
            r#"echo mine >f; mv "$OVER" "$OVER.renamed"; echo more >>f"#,
        ));
        assert_eq!(mount.status()["state"], "serving");
        host(scratch, r#"chmod -R u+rwx "$OVER.renamed"; rm -r "$OVER.renamed""#);
        assert_eq!(mount.status()["state"], "root-lost");
        scratch.host(r#"refused EIO cat "$MNT/g"; refused EIO put "$MNT/new" text"#);
        assert!(mount.log().contains("the overlay directory was deleted"));
    });
}

#[test]
fn another_directory_at_the_roots_path_does_not_get_its_changes() {
    let scratch = Scratch::new(Mode::USER);
    let mount = scratch.mount(r#"--overlay "$SCRATCH/over""#);
    mount.sh("put work text");
    mount.unmount();
    scratch.host(
        r#"cd ..; mv src archived; mkdir src
        exits 2 rootbound apply over; contains "$output" 'another directory'; absent src/work
        rootbound apply over --root archived; holds archived/work text"#,
    );
}
