//! `rootbound diff`.

use serde_json::{Value, json};

use super::{as_both, host, work};
use crate::support::have;

#[test]
fn git_apply_turns_the_root_into_what_the_overlay_shows() {
    if !have("git") {
        return;
    }
    as_both(|scratch| {
        scratch.host(
            r#"
            mkdir dir fresh; seq 100 >long; seq 5 >dir/same; seq 50 >dir/edited; printf 'a\r\nb' >crlf
            echo x | tee gone script becomes-link fresh/old emptied; touch empty-gone; ln -s long link
            "#,
        );
        work(
            scratch,
            "",
            r#"
            sed -i '1d; 50s/$/ edited/; 70a extra' long; printf 'no newline' >>long
            printf 'a\r\nc\r\n' >crlf; : >emptied
            rm -r gone empty-gone becomes-link fresh; ln -s long becomes-link; ln -sfn crlf link; chmod +x script
            mkdir fresh; touch fresh/new; rename2 dir 'new dir'; echo 51 >>'new dir/edited'
            printf 'caf\xe9\n' | tee $'odd\n"\\\xff' é
            tree . >"$SCRATCH/expected"
            printf '\0' >binary; mkfifo pipe; mkdir .git; echo text >.git/HEAD; printf '\e[2J\n' >escapes
            "#,
        );
        host(
            scratch,
            r#"
            rootbound diff "$OVER" >"$SCRATCH/patch"
            grep -aFx 'rename to "new dir/edited"' "$SCRATCH/patch"
            grep -aFx '# added file binary: binary' "$SCRATCH/patch"
            git apply "$SCRATCH/patch"
            tree . | diff -a "$SCRATCH/expected" -
            "#,
        );
    });
}

#[test]
fn stat_and_json_list_each_change_while_the_overlay_is_mounted() {
    as_both(|scratch| {
        scratch.host("mkdir d was-dir; seq 3 >d/f; seq 3 >edited; touch gone touched mode");
        work(
            scratch,
            "",
            r#"
            rename2 d e; sed -i s/2/two/ edited; rm gone; touch touched; chmod 600 mode; rmdir was-dir; ln -s e was-dir
            prints "renamed directory d to e
renamed file d/f to e/f
changed file edited | +1 -1
deleted file gone
changed file mode, mode 644 to 600
replaced directory was-dir by a symlink | +1 -0
6 changes (2 changed, 1 replaced, 2 renamed, 1 deleted) to $SRC" rootbound diff --stat "$OVER"
            "#,
        );
        let listed: Value = serde_json::from_str(&host(scratch, r#"rootbound diff --json "$OVER" edited"#)).unwrap();
        let side = |size| json!({"type": "file", "mode": "0644", "size": size, "target": null});
        let expected = json!([{
            "path": "edited", "status": "changed", "from": null, "old": side(6), "new": side(8),
            "lines_added": 1, "lines_removed": 1, "conflict": null,
        }]);
        assert_eq!(listed, expected);
    });
}

#[test]
fn names_and_content_cannot_drive_a_terminal() {
    as_both(|scratch| {
        let script = r#"printf 'a\e]0;title\a\rb\xc2\x9b\n' >$'name\e[2J'; ln -s $'\e[2J' link; echo plain >plain"#;
        work(scratch, "", script);
        scratch.host_py(include_str!("diff/names_and_content_cannot_drive_a_terminal.py"));
    });
}

#[test]
fn the_flag_that_git_apply_needs_in_a_subdirectory_is_named() {
    if !have("git") {
        return;
    }
    as_both(|scratch| {
        host(
            scratch,
            r#"
            git init -q; mkdir -p 'a b/c'; cd 'a b/c'; echo base | tee f old
            rootbound mount --overlay "$OVER" . "$MNT"; echo mine >>"$MNT/f"; mv "$MNT"/{old,new}; rootbound unmount "$MNT"
            note=$(rootbound diff "$OVER" 2>&1 >/dev/null)
            contains "$note" "git apply needs --directory="
            rootbound diff "$OVER" | eval git apply "${note##* needs }"
            prints $'base\nmine\nbase' cat f new; absent old
            "#,
        );
    });
}
