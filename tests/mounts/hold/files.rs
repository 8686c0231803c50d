//! Single changes to guarded files: what the mount shows, and what the host keeps.

use super::{HOLD, finish, host, work};
use crate::support::{in_coherent_modes, in_every_mode, with_and_without_overlay};

#[test]
fn every_kind_of_change_succeeds_inside_and_stays_off_the_host() {
    with_and_without_overlay(|scratch| {
        scratch.host(
            "mkdir -p .vscode .idea/x .husky
            for f in .vscode/{write,append,cut,mode,gone,moved,over} .idea/x/f .envrc; do put $f host; done
            put plain plain
            cp -a . ../before",
        );
        work(
            scratch,
            include_str!("files/every_kind_of_change_succeeds_inside_and_stays_off_the_host.sh"),
        );
        host(
            scratch,
            r#"
            diff -r --exclude moved ../before .; holds .vscode/moved host; holds moved host; test ! -x .vscode/mode
            rootbound held diff; rootbound held accept
            diff -r --no-dereference ../inside .; test -x .vscode/mode
            prints "" waiting
            "#,
        );
    });
}

#[test]
fn what_is_held_outlasts_the_mount_until_it_is_dropped() {
    in_every_mode(|scratch| {
        scratch.host("mkdir .vscode; put .vscode/a host; put .envrc host");
        work(scratch, "rm -r .vscode; put .envrc inside; put .mcp.json new");
        let mount = scratch.mount(HOLD);
        mount.sh(r#"
            absent .vscode; holds .envrc inside; holds .mcp.json new
            rootbound held drop --root "$SRC"
            eventually holds .vscode/a host; holds .envrc host; absent .mcp.json
            eventually prints $'.envrc\n.vscode' ls -A
            "#);
    });
}

#[test]
fn a_change_that_is_taken_back_leaves_nothing_to_review() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir .vscode; put .vscode/a host");
        work(
            scratch,
            "put .vscode/a other; rm -r .vscode; mkdir .vscode; put .vscode/a host; put .envrc x; rm .envrc",
        );
        host(
            scratch,
            r#"prints "" waiting; prints "" find "$HOME" -path '*/files/*'"#,
        );
    });
}

#[test]
fn all_holding_mounts_of_a_root_show_the_same() {
    in_every_mode(|scratch| {
        scratch.host("mkdir .vscode; put .vscode/a host");
        let _second = scratch.mount_at(&scratch.src, &scratch.dir.join("second"), HOLD);
        scratch.mount(HOLD).sh(r#"
            holds ../second/.vscode/a host; absent ../second/.vscode/b; prints a ls ../second/.vscode
            put .vscode/a one; put b b; mv b .vscode/b
            holds ../second/.vscode/a one; holds ../second/.vscode/b b
            eventually prints $'a\nb' ls ../second/.vscode
            put ../second/.vscode/a longer; holds .vscode/a longer
            rm ../second/.vscode/b; eventually absent .vscode/b
            rm -r .vscode; eventually absent ../second/.vscode
        "#);
    });
}

#[test]
fn the_hosts_later_change_shows_and_the_held_one_waits_as_a_conflict() {
    in_coherent_modes(|scratch| {
        scratch.host("put .mcp.json host");
        let mount = scratch.mount(HOLD);
        mount.sh(r#"put .mcp.json inside; put "$SRC/.mcp.json" later; eventually holds .mcp.json later"#);
        host(
            scratch,
            r#"
            exits 1 rootbound held accept; contains "$output" "conflict: .mcp.json"; holds .mcp.json later
            rootbound held accept --force; holds .mcp.json inside
            "#,
        );
    });
}

#[test]
fn a_directory_carries_what_is_held_and_what_arrives_with_it_is_held() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p app/.vscode stage; put app/.vscode/a host; put app/f f; put stage/tasks.json evil");
        work(
            scratch,
            "put app/.vscode/b new; mv app web; mv stage .vscode
            holds web/.vscode/a host; holds web/.vscode/b new; holds .vscode/tasks.json evil; absent app stage",
        );
        host(
            scratch,
            "holds web/f f; absent .vscode/tasks.json {app,web}/.vscode/b
            rootbound held accept
            holds web/.vscode/a host; holds web/.vscode/b new; holds .vscode/tasks.json evil; absent app stage",
        );
    });
}

#[test]
fn a_large_directory_of_held_files_lists_and_empties() {
    in_every_mode(|scratch| {
        scratch.host("mkdir .claude; touch .claude/host-{1..300}");
        work(
            scratch,
            "touch .claude/a-rather-long-name-{1..900}
            prints 1200 eval 'ls .claude | sort -u | wc -l'; prints 1200 eval 'ls .claude | wc -l'
            rm -r .claude",
        );
        scratch.host("prints 300 eval 'ls .claude | wc -l'");
    });
}

#[test]
fn no_other_name_leads_to_the_hosts_guarded_file() {
    with_and_without_overlay(|scratch| {
        scratch.host("put .mcp.json host; mkdir .vscode; put .vscode/a host; put .vscode/b host; put .vscode/c host");
        let mount = scratch.mount(HOLD);
        mount.sh("ln .mcp.json twin; put twin evil; ln -s .vscode/a link; put link evil; mv .vscode/b b; put b evil");
        mount.py(r#"
            reader = os.open(".vscode/c", os.O_RDONLY)
            for change in [lambda: write(f"/proc/self/fd/{reader}", b"evil"), lambda: os.fchmod(reader, 0o777)]:
                try:
                    change()
                except OSError:
                    pass
        "#);
        finish(scratch, mount);
        scratch.host("for f in .mcp.json .vscode/{a,b,c}; do holds $f host; prints 644 stat -c %a $f; done");
    });
}

#[test]
fn what_cannot_be_held_is_refused_with_the_reason() {
    with_and_without_overlay(|scratch| {
        scratch.host("put .mcp.json host; put f f");
        scratch.mount(HOLD).sh(r#"
            refused EPERM rename2 f .mcp.json EXCHANGE; logged "use two renames"
            rm .mcp.json; refused EPERM mkdir .mcp.json; logged "cannot take the place"
        "#);
    });
}
