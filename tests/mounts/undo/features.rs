//! Undo beside rules, holding, overlays and callers who mean harm.

use super::{check, sh};
use crate::support::{Mode, Scratch, in_every_mode};

#[test]
fn no_descriptor_mapping_or_other_name_spoils_what_was_kept() {
    in_every_mode(|scratch| {
        scratch.host("for f in written read path mapped linked hosts replaced; do put $f old; done; ln linked other");
        let mount = scratch.mount("--undo");
        mount.py(include_str!(
            "features/no_descriptor_mapping_or_other_name_spoils_what_was_kept.py"
        ));
        mount.unmount();
        scratch.host("rootbound undo; for f in *; do holds $f old; prints 644 stat -c %a $f; done; same $(ls | wc -l) 8; test linked -ef other");
    });
}

#[test]
fn no_caller_reaches_the_store_or_learns_of_a_hidden_file() {
    check(
        r#"
        mkdir app; put app/.env TOP-SECRET; put app/f f; put gone gone; before=$(tree)
        exits 0 inside --hold --report "$OUT/report" 'mv app web; rm gone; mkdir new; absent ~/.local/state'
        put new/.env TOP-SECRET
        shown=$(echo "$output"; cat "$OUT/report"; rootbound changes --all; rootbound changes --json; rootbound history)
        exits 1 grep -E 'SECRET|\.env' <<<"$shown"
        exits 0 rootbound undo --dry-run; exits 1 grep -F .env <<<"$output"
        rm new/.env; undoes "$before"; prints 700 stat -c %a "$(store)"
        inside ~ 'absent .local/state/rootbound; fails mv .local/state .local/moved'
        exits 2 rootbound run --undo "$(store)" -- true
        "#,
    );
}

#[test]
fn a_redo_lands_nothing_that_was_held() {
    check(
        r#"
        git init -q; mkdir .vscode; put .vscode/tasks.json host; put plain plain; before=$(tree)
        inside --hold 'put .git/hooks/pre-commit held; put .vscode/tasks.json held; git config user.name Other
            git config core.fsmonitor held; mv plain .envrc; put .mcp.json moved; mv .mcp.json out; mv .vscode folder'
        holds out moved; holds folder/tasks.json held; absent plain
        undoes "$before"; rootbound undo
        exits 1 grep -r held .git .vscode; absent .envrc; prints Other git config user.name
        contains "$(rootbound held)" .git/hooks/pre-commit
        "#,
    );
}

#[test]
fn a_reversed_rename_carries_nothing_across_a_rule_or_out_of_the_root() {
    check(
        r#"
        mkdir -p top/node_modules a/b vault; put top/f f
        inside --hide '/vault/*.db' 'mv top a/b/top; mv vault open; ln -s ../../../.. a/b/top/node_modules/up'
        declines 'the link a/b/top/node_modules/up would lead out' --force
        rm a/b/top/node_modules/up; ln -s ../../b a/b/top/up
        declines 'the link a/b/top/up would lead out' --force
        rm a/b/top/up; put open/planted.db x
        declines 'moving open/planted.db back would carry it across the rule --hide /vault/*.db' --force
        rm open/planted.db; rootbound undo; holds top/f f
        "#,
    );
}

#[test]
fn an_overlay_and_a_read_only_mount_record_nothing() {
    check(
        r#"
        put f old
        inside --overlay "$OUT/over" 'put f new'; inside --read-only 'fails put f new'
        holds f old; exits 2 rootbound undo
        rootbound mount . "$MNT" --undo --read-only
        exits 2 rootbound checkpoint "$MNT"; contains "$output" 'records no changes'
        rootbound unmount "$MNT"
        "#,
    );
}

#[test]
fn root_puts_back_owners_and_works_across_mounts() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir inner; mount -t tmpfs tmpfs inner; put inner/a a; put f f; put setuid s; chown -R 7:8 .; chmod 4755 setuid");
    let mount = scratch.mount("--undo --cross-mounts --as-user 0");
    mount.sh("mv inner/a inner/b; rm f; put setuid changed");
    mount.unmount();
    sh(
        &scratch,
        r#"rootbound undo; holds inner/a a; holds setuid s; prints $'7:8 644\n7:8 755' stat -c '%u:%g %a' f setuid"#,
    );
}
