//! The rules judge the real root, whatever an overlay shows of it.

use crate::support::{Mode, Scratch, have};

/// Only root's overlay renames a directory without copying it.
#[test]
fn a_file_that_the_host_adds_to_a_renamed_directory_keeps_its_rule() {
    let scratch = Scratch::new(Mode {
        overlay: true,
        ..Mode::ROOT
    });
    scratch.host("git init -q; mkdir -p d/sub; put d/sub/f x");
    scratch
        .mount("--hide /d/secret --hide /d/sub/secret --protect /d/fixed")
        .sh(include_str!(
            "overlays/a_file_that_the_host_adds_to_a_renamed_directory_keeps_its_rule.sh"
        ));
}

#[test]
fn other_spellings_meet_the_same_rules_through_an_overlay() {
    if !have("lowntfs-3g") {
        return;
    }
    let scratch = Scratch::new(Mode {
        overlay: true,
        ..Mode::ROOT
    });
    scratch.admin(
        r#"truncate -s 8M "$OUT/disk"; mkntfs -qFf "$OUT/disk" 2>&1; setsid lowntfs-3g -o ignore_case "$OUT/disk" "$SRC""#,
    );
    scratch.host("mkdir d; for file in .env d/.env plain; do put $file text; done");
    scratch.mount("--preset agent").sh("
        holds PLAIN text
        for path in .ENV d/.Env D/.ENV; do refused ENOENT cat $path; done
        refused EPERM mkdir .VSCode
    ");
}
