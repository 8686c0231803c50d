//! No held work is lost, and none lands that the user has not been shown.

use super::{HOLD, as_user, host};
use crate::support::{Mode, Scratch, in_every_mode};

#[test]
fn only_what_a_list_named_is_accepted() {
    as_user(
        r#"
        inside 'put .mcp.json good'; rootbound held list; inside 'put .mcp.json evil'
        exits 1 rootbound held accept --force; contains "$output" 'has changed since rootbound held listed'; absent .mcp.json
        rootbound held --json; inside 'put .envrc evil'
        exits 1 rootbound held accept; contains "$output" 'refused: .envrc'; absent .mcp.json .envrc
        rootbound held list .envrc; rootbound held accept; holds .envrc evil

        rootbound held; inside 'put .envrc unlisted'; exits 1 rootbound held accept
        # A list shows no content, so it is no second look at what a diff has shown.
        rootbound held diff; inside 'put .envrc another'; rootbound held list; exits 1 rootbound held accept; holds .envrc evil
        "#,
    );
}

#[test]
fn a_diff_in_json_has_the_content() {
    as_user(
        r#"
        git init -q; put .env TOP-SECRET; inside 'put .envrc payload; git config core.fsmonitor program; put .env own'
        rootbound held diff --json | python3 -c 'if 1:
            import json, sys
            patches = {change["path"]: change["patch"] for change in json.load(sys.stdin)}
            assert "+payload\n" in patches[".envrc"] and "sets core.fsmonitor = program" in patches[".git/config"], patches
            assert "+own\n" in patches[".env"] and "SECRET" not in patches[".env"], patches'
        rootbound held accept .envrc; holds .envrc payload
        "#,
    );
}

#[test]
fn a_further_change_in_a_conflict_keeps_the_earlier_work() {
    as_user(include_str!(
        "losses/a_further_change_in_a_conflict_keeps_the_earlier_work.sh"
    ));
}

#[test]
fn a_damaged_copy_is_neither_shown_nor_accepted() {
    as_user(include_str!("losses/a_damaged_copy_is_neither_shown_nor_accepted.sh"));
}

#[test]
fn damage_is_told_from_a_callers_own_changes_while_the_mount_lives() {
    in_every_mode(|scratch| {
        let mount = scratch.mount(HOLD);
        mount.py(r#"
            for round in range(200):
                write(".envrc", b"first")
                with open(".envrc", "ab") as file: file.write(b" second")
                os.truncate(".envrc", 9)
                same(read(".envrc"), b"first sec")
            "#);
        mount.sh("put .mcp.json held");
        host(
            scratch,
            r#"
            file=$(grep -lx held "$(held_store)"/files/*); eventually grep -qF "\"seal\":[\"${file##*/}\"" "$(held_store)/log"
            truncate -s 0 "$file"; exits 1 rootbound held accept .mcp.json; contains "$output" 'is damaged'
            rootbound held accept .envrc; holds .envrc 'first sec'
            "#,
        );
    });
}

#[test]
fn what_is_written_after_an_accept_waits_again() {
    let scratch = Scratch::new(Mode::USER);
    scratch.mount(HOLD).sh(r#"
        for file in .envrc .env; do
            exec 3>$file; echo before >&3; rootbound held accept; holds "$SRC/$file" before
            echo after >&3; exec 3>&-
            holds $file $'before\nafter'; holds "$SRC/$file" before; contains "$(rootbound held diff)" +after
            rootbound held accept --force; holds "$SRC/$file" $'before\nafter'
        done
        eventually absent .env; put "$SRC/.envrc" host; eventually holds .envrc host; prints '[]' rootbound held --json
    "#);
}

#[test]
fn a_descriptor_follows_its_file_into_and_out_of_a_store_on_another_filesystem() {
    for mode in [Mode::ROOT, Mode::USER] {
        let scratch = Scratch::new(mode);
        scratch.admin(r#"mount -t tmpfs -o mode=777 tmpfs "$OUT""#);
        host(
            &scratch,
            r#"
            export XDG_STATE_HOME=$OUT/state; rootbound mount . "$MNT" --preset agent --hold --undo; cd "$MNT"
            for route in 'new .envrc' '.mcp.json out' 'far .env further'; do
                set -- $route; exec 3>$1; echo before >&3
                while (($# > 1)); do mv $1 $2; shift; done
                echo after >&3; exec 3>&-; eventually holds $1 $'before\nafter'
            done
            exec 3>both; mv both .envrc; echo by-name >>.envrc; echo by-descriptor >&3; exec 3>&-
            eventually prints '.envrc .envrc.earlier-1' waiting; holds .envrc by-name
            contains "$(rootbound held diff)" +by-descriptor
            cd /; rootbound unmount "$MNT"
            "#,
        );
    }
}

#[test]
fn a_config_that_is_open_takes_in_the_hosts_keys_once_it_is_closed() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("git init -q");
    scratch.mount(HOLD).sh(r#"
        exec 3>>.git/config; printf '[alias]\none = status\n' >&3
        git -C "$SRC" config user.name Host; rootbound held; prints status git config alias.one
        echo 'two = log' >&3; exec 3>&-
        eventually prints Host git config --local user.name; prints log git config alias.two
        prints Host git -C "$SRC" config --local user.name; fails git -C "$SRC" config alias.one
    "#);
}

#[test]
fn a_file_that_the_host_has_open_for_writing_is_not_replaced_under_it() {
    as_user(
        r#"
        put .envrc host; inside 'put .envrc held'; exec 3>>.envrc
        exits 1 rootbound held accept; contains "$output" 'a process has it open'; holds .envrc host
        exec 3>&-; rootbound held accept; holds .envrc held
        "#,
    );
}
