//! `rootbound held`, the store that it reads, and the other commands that speak of held changes.

use super::{HOLD, as_user, host, work};
use crate::support::{Mode, Scratch};

#[test]
fn list_diff_accept_and_drop() {
    as_user(include_str!("review/list_diff_accept_and_drop.sh"));
}

#[test]
fn only_what_diff_showed_is_accepted() {
    as_user(
        r#"
        inside 'put .mcp.json good'; rootbound held diff
        inside 'put .mcp.json evil'
        exits 1 rootbound held accept --force; contains "$output" "it has changed since"; absent .mcp.json
        rootbound held diff; inside 'put .envrc evil'
        exits 1 rootbound held accept; contains "$output" "refused: .envrc"; absent .mcp.json .envrc
        rootbound held accept .mcp.json; holds .mcp.json evil
        "#,
    );
}

#[test]
fn a_review_counts_from_its_start_however_it_ends() {
    as_user(
        r#"
        slips_past() { inside 'put .envrc evil'; exits 1 rootbound held accept; absent .envrc; rootbound held drop; }
        inside true; rootbound held diff; slips_past
        inside 'put .mcp.json x'; rootbound held diff; rootbound held drop .mcp.json; slips_past
        inside 'put .envrc good'; rootbound held diff --json; slips_past
        inside 'seq 100000 >.envrc'; rootbound held diff | head -1 || true; slips_past
        inside 'put .envrc unseen'; rootbound held accept
        "#,
    );
}

#[test]
fn what_no_diff_can_show_takes_force() {
    as_user(
        r#"
        inside 'printf "evil\n\0" >.envrc'
        exits 1 rootbound held accept; contains "$output" "no diff can show it: binary"; absent .envrc
        rootbound held accept --force; test -e .envrc
        "#,
    );
}

#[test]
fn a_diff_names_the_keys_of_a_config_even_if_their_lines_are_unchanged() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(r"git init -q; printf '[advice]\n#\n#\n#\n#\nfsmonitor = evil\n' >>.git/config");
    scratch.mount(HOLD).sh(r#"
        text=$(grep -v advice .git/config); exec 3>.git/config; echo "$text" >&3
        exits 0 rootbound held diff; contains "$output" "sets core.fsmonitor = evil"
    "#);
}

#[test]
fn a_file_in_the_place_of_a_directory_is_accepted_or_dropped_whole() {
    as_user(
        r#"
        mkdir -p d/.vscode; put d/.vscode/a host; inside 'rm -r d; put d work'
        exits 2 rootbound held drop d/.vscode/a; inside 'holds d work'
        rootbound held accept; holds d work
        "#,
    );
}

#[test]
fn a_held_link_is_judged_at_its_depth_and_again_when_it_lands() {
    as_user(
        r#"
        mkdir -p a/.vscode; put f f
        inside 'refused EPERM ln -s ../../../out/canary a/.vscode/l; ln -s ../../f a/.vscode/l; holds a/.vscode/l f
            fails rename2 a/.vscode .vscode; fails rename2 a/.vscode/l .envrc; ln -s /usr/bin/env a/.vscode/tool'
        exits 1 rootbound held accept --force; contains "$output" "refused: a/.vscode/tool"; absent a/.vscode/l
        mv a/.vscode a/aside; ln -s "$OUT" a/.vscode
        exits 1 rootbound held accept --force a/.vscode/l; absent "$OUT/l"
        rm a/.vscode; rootbound held diff
        rootbound held accept --allow-link-to /usr/bin; holds a/.vscode/l f; test -x a/.vscode/tool
        "#,
    );
}

#[test]
fn names_and_content_reach_the_terminal_escaped() {
    as_user(
        r#"
        exits 0 inside 'mkdir .vscode; printf "\e[2Jevil\r\n" >.vscode/$(printf "\e[1m\xff")'
        all=$output
        for command in "held" "held diff" "held --json" "check ." "held accept"; do
          all+=$(NO_COLOR=1 script -qc "rootbound $command" /dev/null | sed 's/\r$//')
        done
        contains "$all" evil; contains "$all" '\xff'
        [[ $all != *$'\e[2J'* && $all != *$'\e[1m'* && $all != *evil$'\r'* ]] || fail "$all"
        holds .vscode/$'\e[1m\xff' $'\e[2Jevil\r'
        "#,
    );
}

#[test]
fn log_explain_check_and_status_say_what_is_held() {
    let scratch = Scratch::new(Mode::USER);
    let mount = scratch.mount(&format!(r#"{HOLD} --audit-log "$OUT/audit""#));
    mount.sh(r#"
        put .mcp.json new
        for command in "log $MNT" "explain $MNT .mcp.json" "check $SRC" status held; do
          output=$(rootbound $command 2>&1) || true
          contains "$output" held; contains "$output" "rootbound held diff --root $SRC"
        done
        eventually grep -q '"held":true' "$OUT/audit"
    "#);
    assert_eq!(mount.status()["held"]["waiting"], 1);
    assert_eq!(mount.counter("refusals"), 0);
}

#[test]
fn on_a_terminal_a_run_offers_the_review() {
    let scratch = Scratch::new(Mode::USER);
    scratch.add_script("terminal.py", include_str!("../sandbox/terminal/terminal.py"));
    scratch.host_py(include_str!("review/on_a_terminal_a_run_offers_the_review.py"));
}

#[test]
fn a_damaged_or_newer_store_is_refused_untouched() {
    as_user(include_str!("review/a_damaged_or_newer_store_is_refused_untouched.sh"));
}

#[test]
fn the_store_of_a_root_that_has_moved_can_be_pointed_at_it() {
    as_user(
        r#"
        mkdir old; cd old; put .mcp.json host; inside 'put .mcp.json inside'; cd ..; cp -a old new; rm -r old; cd new
        exits 0 rootbound held; contains "$output" "--moved-from $SRC/old"
        exits 2 rootbound held --moved-from ../never
        rootbound held --moved-from ../old; inside 'holds .mcp.json inside'
        rootbound held accept; holds .mcp.json inside
        "#,
    );
}

#[test]
fn no_mount_reaches_the_store() {
    let scratch = Scratch::new(Mode::USER);
    work(&scratch, "put .mcp.json held");
    host(
        &scratch,
        r#"prints 700 stat -c %a "$(held_store)"; exits 2 rootbound run --hold "$(held_store)" -- true"#,
    );
    let home = scratch.mount_at(&scratch.dir.join("home"), &scratch.mnt, "");
    home.sh("absent .local/state/rootbound; fails mv .local moved; fails mkdir .local/state/rootbound");
}

/// Each kind of entry, as it must be read for as long as the format is called 1.
#[test]
fn a_store_of_format_1_opens() {
    let log = include_str!("log-v1.jsonl");
    as_user(&format!(
        r#"
        mkdir .idea .vscode; put .idea/f host; put .mcp.json host; put .env TOP-SECRET
        inside true; store=$(held_store); printf %s '{log}' >"$store/log"
        for name in $(grep -oP '"file":"\K\w+' "$store/log"); do put "$store/files/$name" held; done
        inside 'absent .idea; for f in .mcp.json .env .vscode/$(printf "\xff"); do holds $f held; done'
        rootbound held accept --force; absent .idea; holds .vscode/$'\xff' held; holds .mcp.json held
        "#
    ));
}
