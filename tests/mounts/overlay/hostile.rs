//! `apply` on an overlay directory that someone has tampered with. Nothing may be written, even with `--force`.

use super::{as_both, host, with_prelude, work};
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
        host(
            scratch,
            r#"
            ln -s . "$OVER/upper/self"
            sed -i "s|\"allow_link_to\": \[\]|\"allow_link_to\": [\"$OUT\"]|" "$OVER/overlay.json"
            grep -F "$OUT" "$OVER/overlay.json"
            for target in ../out/canary "$OUT/canary" d/../../out self/../out hosts/canary ../out; do
              ln -sfn "$target" "$OVER/upper/link"
              declines "refused: link: its target $target" --force
            done

            # The host's link may move, and then leads out from a name that the root does not have yet.
            cd "$OVER/upper"
            mknod hosts c 0 0; ln -s ../out moved; ln -sfn moved/canary link
            declines "refused: link: its target moved/canary" --force
            contains "$output" "because of 1 refusal"
            "#,
        );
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
            r#"
            # As if a release whose preset lacked these names had made the overlay.
            (cd "$OVER/upper"; mkdir .zed; touch mise.toml .env .zed/tasks.json mine/mise.toml)
            declines "--protect '!/mise.toml'"
            contains "$output" "--hide '!/.env'"; contains "$output" "may be newer than the overlay"
            declines "refused: mise.toml" --hide '!/mise.toml' mise.toml
            declines "because of 1 refusal" --protect '!mise.toml' --protect '!/.zed' --hide '!/.env'
            contains "$output" "refused: mine/mise.toml: it is under the rule --protect /mine/mise.toml"

            # An exception that the directory records does not lift the command line's preset.
            mkdir -m 700 "$SCRATCH/edited"; cp -a "$OVER"/{overlay.json,ledger,upper} "$SCRATCH/edited"
            sed -i 's|"/mine/mise.toml"|"!/mise.toml"|' "$SCRATCH/edited/overlay.json"
            rootbound apply "$SCRATCH/edited" --dry-run mise.toml
            OVER=$SCRATCH/edited declines "refused: mise.toml" --preset agent mise.toml

            rootbound discard "$OVER" mine
            rootbound apply "$OVER" --protect '!/mise.toml' --protect '!/.zed' --hide '!/.env'
            ls mise.toml .env .zed/tasks.json
            "#,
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
            r#"
            cd "$OVER/upper"
            for top in .vscode .claude/commands .ssh empty; do
              mkdir -p $top/{.git,.vscode}; touch $top/{tasks.json,.vscode/tasks.json}
            done
            mkdir -p .github/{.git,hooks}; touch .github/hooks/start.json
            declines "refused: .vscode/tasks.json" --force --preset agent
            contains "$output" "refused: .github/hooks/start.json"
            for top in .vscode .claude/commands .ssh; do
              for path in $top/{.git,tasks.json,.vscode/tasks.json}; do contains "$output" "refused: $path:"; done
            done
            rootbound apply "$OVER" --preset agent empty
            test -f "$SRC/empty/.vscode/tasks.json"
            "#,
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
        r#"
        exits 137 strace -o /dev/null -e inject=renameat2:signal=KILL -P "$SRC/clone/.git" rootbound apply "$OVER"
        rm clone/.git/.rootbound-apply-*
        flag=$(basename clone/.git/.rootbound-clone-*)
        cp -a "$OVER" "$SCRATCH/other"
        OVER=$SCRATCH/other declines "refused: clone/.vscode" --force --preset agent

        cd "$OVER/upper"
        mkdir -p repo/.{git,vscode}
        touch "repo/.git/$flag"
        printf '[core]\nfsmonitor = evil\n' | tee clone/.git/{config,hooks/pre-commit}
        declines "because of 4 refusals" --force --preset agent
        for path in repo/{.vscode,".git/$flag"} clone/.git/{config,hooks/pre-commit}; do
          contains "$output" "refused: $path:"
        done
        "#,
    );
}

#[test]
fn a_redirect_reveals_nothing_hidden_or_outside() {
    let scratch = Scratch::new(Mode::ROOT);
    scratch.host("mkdir private; echo secret >private/f; ln -s ../out link");
    work(&scratch, "--hide /private", "mkdir public; touch harmless");
    host(
        &scratch,
        r#"
        redirect() { python3 -c 'import os, sys; os.setxattr(sys.argv[1], "trusted.overlay.redirect", sys.argv[2].encode())' "$OVER/upper/public" "$1"; }
        python3 -c 'import os, sys; [os.removexattr(sys.argv[1], n) for n in os.listxattr(sys.argv[1])]' "$OVER/upper/public"
        redirect /private
        declines "refused: public/f: it would show the hidden private/f" --force
        rootbound apply "$OVER" harmless; absent public "$OVER/upper/public/f"
        keeps exits 3 rootbound apply "$OVER" private; absent "$OVER/upper/public/f"
        redirect /../out
        declines "refused: public" --force
        redirect /link
        rootbound apply "$OVER"
        prints "" ls public
        "#,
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
    scratch.admin(&with_prelude(
        r#"keeps exits 2 rootbound apply "$OVER"; contains "$output" "belongs to user""#,
    ));
    host(
        &scratch,
        r#"chmod 777 "$OVER"; keeps exits 2 rootbound apply "$OVER"; contains "$output" "chmod 700""#,
    );
}
