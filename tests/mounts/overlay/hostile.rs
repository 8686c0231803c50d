//! `apply` on an overlay directory that someone has tampered with. Nothing may be written, even with `--force`.

use super::{as_both, host, with_helpers, work};
use crate::support::{Mode, Scratch, have};

#[test]
fn a_destination_or_parent_that_has_become_a_symlink_is_refused() {
    as_both(|scratch| {
        scratch.host("mkdir d; touch f d/canary");
        work(scratch, "", "echo mine | tee f d/canary new harmless");
        host(
            scratch,
            r#"
            rm -r d f
            ln -s ../out d; ln -s ../out/canary f; ln -s ../out/canary new
            for path in d f new; do declines "refused: $path: it has become a symlink" --force; done
            declines "refused: d:" --force d/canary
            "#,
        );
    });
}

#[test]
fn a_link_that_would_escape_is_refused() {
    as_both(|scratch| {
        scratch.host("mkdir d; ln -s ../out hosts");
        work(scratch, "", "touch harmless");
        host(scratch, include_str!("hostile/a_link_that_would_escape_is_refused.sh"));
    });
}

#[test]
fn devices_and_privileged_files_are_refused() {
    let scratch = Scratch::new(Mode::ROOT);
    work(&scratch, "", "touch harmless setuid setgid capable");
    host(
        &scratch,
        r#"
        cd "$OVER/upper"
        mknod null c 1 3; chmod u+s setuid; chmod g+s setgid
        python3 -c 'import os; os.setxattr("capable", "security.capability", bytes([1, 0, 0, 2, 1] + [0] * 15))'
        declines "refused: null: it is a device node" --force
        for name in setuid setgid capable; do contains "$output" "refused: $name: it is setuid"; done
        "#,
    );
}

#[test]
fn the_rules_of_the_mount_and_of_the_command_line_both_hold() {
    as_both(|scratch| {
        scratch.host("mkdir -p .git/hooks; touch .git/config locked");
        work(scratch, "--preset agent --protect locked", "touch harmless");
        host(
            scratch,
            r#"
            mkdir -p "$OVER/upper/.git/hooks"
            mknod "$OVER/upper/locked" c 0 0
            printf '[core]\nfsmonitor = evil\n' | tee "$OVER"/upper/{.git/config,.git/hooks/pre-commit,.env}
            declines "because of 4 refusals" --force --protect '!locked' --preset none
            declines "because of 5 refusals" --force --protect harmless

            sed -i 's/"agent"/"none"/' "$OVER/overlay.json"
            declines "because of 1 refusal" --force
            printf 'version = 1\npreset = "agent"\n' >"$SCRATCH/policy.toml"
            declines "because of 4 refusals" --force --policy "$SCRATCH/policy.toml"
            "#,
        );
    });
}

#[test]
fn an_exception_on_the_command_line_lifts_the_recorded_preset_and_nothing_else() {
    as_both(|scratch| {
        work(scratch, "--preset agent --protect /mine/mise.toml", "mkdir mine");
        host(
            scratch,
            include_str!("hostile/an_exception_on_the_command_line_lifts_the_recorded_preset_and_nothing_else.sh"),
        );
    });
}

#[test]
fn a_new_repository_at_or_beneath_a_guarded_path_exempts_nothing() {
    as_both(|scratch| {
        scratch.host("mkdir -p .vscode .claude/commands .ssh .github empty");
        work(scratch, "", "touch harmless");
        host(
            scratch,
            include_str!("hostile/a_new_repository_at_or_beneath_a_guarded_path_exempts_nothing.sh"),
        );
    });
}

#[test]
fn the_hosts_repository_cannot_be_passed_off_as_a_half_applied_clone() {
    as_both(|scratch| {
        scratch.host("mkdir -p repo/.git; touch repo/.git/{HEAD,config}");
        work(scratch, "", "touch harmless");
        host(
            scratch,
            r#"
            cp -a repo "$OVER/upper"
            printf 'busy %s\0' repo repo/.{git,vscode} >>"$OVER/ledger"
            cd "$OVER/upper/repo"
            chmod 750 .git; mkdir .git/hooks .vscode
            printf '[core]\nfsmonitor = evil\n' | tee .git/{config,hooks/pre-commit} .vscode/tasks.json
            declines "because of 4 refusals" --force --preset agent
            "#,
        );
    });
}

#[test]
fn the_flag_of_a_half_applied_clone_cannot_be_borrowed_or_planted_and_lifts_no_git_rule() {
    if !have("strace") {
        return;
    }
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir -p repo/.git; touch repo/.git/HEAD");
    work(
        &scratch,
        "",
        "mkdir -p clone/.{git/hooks,vscode}; touch clone/.git/HEAD",
    );
    host(
        &scratch,
        include_str!("hostile/the_flag_of_a_half_applied_clone_cannot_be_borrowed_or_planted_and_lifts_no_git_rule.sh"),
    );
}

#[test]
fn a_redirect_reveals_nothing_hidden_or_outside() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir private; echo secret >private/f; ln -s ../out link");
    work(&scratch, "--hide /private", "mkdir public; touch harmless");
    host(
        &scratch,
        include_str!("hostile/a_redirect_reveals_nothing_hidden_or_outside.sh"),
    );
}

#[test]
fn the_parts_of_the_directory_are_not_followed() {
    as_both(|scratch| {
        work(scratch, "", "touch harmless");
        host(
            scratch,
            r#"
            ln -sf "$OUT/canary" "$OVER/ledger"
            keeps exits 2 rootbound apply "$OVER"
            rm -r "$OVER"/{ledger,upper}
            ln -s "$OUT" "$OVER/upper"
            for command in diff apply; do keeps exits 2 rootbound $command "$OVER"; done
            rootbound discard "$OVER"
            "#,
        );
    });
}

#[test]
fn another_users_overlay_is_refused() {
    let scratch = Scratch::new(Mode::USER);
    work(&scratch, "", "touch harmless");
    scratch.admin(&with_helpers(
        r#"keeps exits 2 rootbound apply "$OVER"; contains "$output" "belongs to user""#,
    ));
    host(
        &scratch,
        r#"chmod 777 "$OVER"; keeps exits 2 rootbound apply "$OVER"; contains "$output" "chmod 700""#,
    );
}
