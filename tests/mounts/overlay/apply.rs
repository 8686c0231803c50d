//! What `apply` writes.

use super::{as_both, host, work};
use crate::support::have;

#[test]
fn every_kind_of_change_lands_and_leaves_the_overlay_empty() {
    as_both(|scratch| {
        scratch.host(
            "mkdir -p was-dir/sub fresh a/x b/y locked; touch was-dir/sub/f fresh/old a/x/1 b/y/2 locked/f was-file kept
            ln -s kept link; chmod 555 locked",
        );
        work(
            scratch,
            "",
            r#"
            rm -r was-dir was-file fresh
            mkdir -m 2750 was-file fresh
            echo new | tee was-dir was-file/f fresh/new locked/f $'odd\n\xff name' unreadable
            ln kept twin; ln was-dir was-file/twin; ln -sfn fresh link; mkfifo pipe
            rename2 a swap; rename2 b a; rename2 swap b
            touch -d 2001-02-03 was-dir
            python3 -c 'import os; os.setxattr("fresh/new", "user.note", b"kept")'
            chmod 0 unreadable
            tree . >"$SCRATCH/expected"
            "#,
        );
        host(
            scratch,
            r#"
            keeps exits 0 rootbound apply --dry-run "$OVER"
            contains "$output" "replaced directory was-dir by a file"
            rootbound apply "$OVER"
            tree . | diff -a "$SCRATCH/expected" -
            prints 2001-02-03 date -r was-dir +%F
            prints "[b'kept']" python3 -c 'import os; print([os.getxattr("fresh/new", n) for n in os.listxattr("fresh/new")])'
            prints "" ls -A "$OVER/upper"
            keeps exits 0 rootbound apply "$OVER"
            contains "$output" "applied no changes"
            "#,
        );
    });
}

#[test]
fn paths_select_changes_and_the_directories_that_they_need() {
    as_both(|scratch| {
        scratch.host("mkdir old; echo 1 >old/1; echo 2 >old/2");
        work(
            scratch,
            "",
            "mkdir -p new/deep; touch new/{other,deep/f} top; rename2 old moved",
        );
        host(
            scratch,
            r#"
            rootbound apply "$OVER" new/deep/f "$SRC/old"
            prints $'.\n./new\n./new/deep\n./new/deep/f' find
            for bad in ../out /etc "" missing; do keeps exits 2 rootbound apply "$OVER" "$bad"; done
            keeps exits 2 rootbound apply "$OVER" --root "$OUT"
            rootbound apply "$OVER" --root .
            prints $'1\n2' cat moved/{1,2} new/other top
            "#,
        );
    });
}

#[test]
fn what_the_preset_lets_through_a_mount_lands() {
    if !have("git") {
        return;
    }
    as_both(|scratch| {
        scratch.host(
            r#"
            git init -q
            git init -q "$OUT/upstream"; cd "$OUT/upstream"; mkdir .vscode; touch .vscode/tasks.json
            git add .; git commit -qm first
            "#,
        );
        work(
            scratch,
            "--preset agent",
            r#"git config user.name Other; git clone -q "$OUT/upstream" clone"#,
        );
        host(
            scratch,
            r#"rootbound apply "$OVER"; prints Other git config user.name; test -f clone/.vscode/tasks.json"#,
        );
    });
}

#[test]
fn links_to_allowed_targets_need_the_option_again_and_the_hosts_own_may_move() {
    as_both(|scratch| {
        scratch.host(r#"mkdir d; ln -s "$OUT" d/hosts"#);
        work(
            scratch,
            r#"--allow-link-to "$OUT""#,
            r#"ln -s "$OUT/canary" allowed; rename2 d e"#,
        );
        host(
            scratch,
            r#"
            declines "add --allow-link-to $OUT"
            contains "$output" "because of 1 refusal"
            rootbound apply "$OVER" --allow-link-to "$OUT"
            prints "$OUT/canary"$'\n'"$OUT" readlink allowed e/hosts
            "#,
        );
    });
}

#[test]
fn a_renamed_directory_keeps_its_holes_and_its_hard_links() {
    as_both(|scratch| {
        scratch.host(
            "mkdir -p d/sub; echo linked >d/a; ln d/a d/sub/b; ln d/a d/edited
            echo start >d/sparse; truncate -s 100M d/sparse; echo middle >>d/sparse; truncate -s 200M d/sparse",
        );
        work(
            scratch,
            "",
            "echo more >>d/edited; rename2 d e; truncate -s 1T vast; echo end >>vast",
        );
        host(
            scratch,
            r#"
            before=$(cksum <d/sparse)
            rootbound apply "$OVER"
            test e/a -ef e/sub/b; holds e/a linked; holds e/edited $'linked\nmore'
            prints "$before" cksum <e/sparse; prints end tail -c 4 vast
            # overlayfs itself copies in pieces of 1 MiB.
            (($(du -ck e/sparse vast | tail -1 | cut -f1) < 4096))
            "#,
        );
    });
}
