//! Other spellings, on a backing store that takes them for the same name and on one that does not.

use crate::support::{Mode, Scratch, have, in_modes};

const FLAGS: &str = "--preset agent --hide /Vault/ --hide caf\u{e9} --protect Makefile";
const FILES: &str =
    "mkdir -p Vault .git/hooks; for f in .env Vault/f caf\u{e9} Makefile .git/config; do put $f '#'; done";

/// Puts an NTFS volume on `$SRC`.
fn mount_ntfs(scratch: &Scratch, driver: &str) {
    scratch.admin(&format!(
        r#"truncate -s 8M "$OUT/disk"; mkntfs -qFf "$OUT/disk" 2>&1; setsid {driver} "$OUT/disk" "$SRC""#
    ));
}

#[test]
fn other_spellings_meet_the_same_rules() {
    if !have("lowntfs-3g") {
        return;
    }
    in_modes(
        |mode| !mode.user,
        |scratch| {
            mount_ntfs(scratch, "lowntfs-3g -o ignore_case");
            scratch.host(&format!("{FILES}; holds .ENV '#'; holds CAF\u{c9} '#'"));
            scratch
                .mount(FLAGS)
                .sh(include_str!("case_folding/other_spellings_meet_the_same_rules.sh"));
            scratch.host("holds Makefile '#'; holds .git/config '#'");
        },
    );
}

#[test]
fn a_dos_short_name_is_no_way_in() {
    if !have("lowntfs-3g") {
        return;
    }
    let scratch = Scratch::new(Mode::ROOT);
    mount_ntfs(&scratch, "ntfs-3g");
    scratch.host(
        r#"
        put .env secret
        setfattr -n system.ntfs_dos_name -v ENV~1 .env
        cd /
        umount "$SRC"
        eventually setsid lowntfs-3g -o ignore_case "$OUT/disk" "$SRC"
        holds "$SRC/ENV~1" secret
        "#,
    );
    scratch.mount("--preset agent").sh("refused ENOENT cat ENV~1");
}

#[test]
fn where_case_matters_they_are_other_files() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(FILES);
    scratch
        .mount(FLAGS)
        .sh("for name in .ENV vault makefile head ENV~1; do put $name x; holds $name x; done");
}
