//! The user's settings are carried into the sandbox, without their secrets. What stays behind is named.

use super::{check, with_both_homes};
use crate::support::have;

#[test]
fn git_ignores_what_it_ignores_on_the_host() {
    with_both_homes(
        r#"
        git init -q; touch NOTES.private
        works() { inside 'git clean -qfd; git add -A; prints "" git ls-files'; test -e NOTES.private; }
        mkdir -p ~/.config/git; put ~/.config/git/ignore '*.private'
        works
        mkdir ~/dotfiles; mv ~/.config/git/ignore ~/dotfiles; ln -s dotfiles/ignore ~/'my ignore'
        git config -f ~/dotfiles/work core.excludesFile '~/my ignore'
        git config -f ~/.config/git/config "includeIf.gitdir:$SRC/.path" ~/dotfiles/work
        works
        "#,
    );
}

#[test]
fn git_lfs_stores_a_pointer() {
    if have("git-lfs") {
        with_both_homes(
            r#"
            git lfs install --skip-repo; git init -q; git lfs track '*.bin'
            inside --env GIT_CONFIG_NOSYSTEM=1 'seq 10000 >big.bin; git add -A; git commit -qm big'
            contains "$(git show HEAD:big.bin)" 'oid sha256:'
            git lfs fsck
            "#,
        );
    }
}

#[test]
fn gits_settings_arrive_as_git_reads_them() {
    with_both_homes(include_str!("settings/gits_settings_arrive_as_git_reads_them.sh"));
}

#[test]
fn what_holds_a_secret_or_cannot_work_stays_behind_and_is_named_once() {
    if !have("npm") {
        return;
    }
    with_both_homes(include_str!(
        "settings/what_holds_a_secret_or_cannot_work_stays_behind_and_is_named_once.sh"
    ));
}

#[test]
fn git_finds_its_filters_and_its_user_whatever_the_root_holds() {
    with_both_homes(
        r#"
        git init -q; mkdir ~/bin; put ~/bin/upper $'#!/bin/sh\ntr a-z A-Z'; chmod +x ~/bin/upper
        git config --global filter.upper.clean '~/bin/upper'; put .gitattributes 'f filter=upper'
        inside 'put f text; git add f; prints TEXT git show :f'

        # The root is the user's dotfiles, so a command may have written the settings.
        mv ~/.gitconfig gitconfig; ln -s "$SRC/gitconfig" ~/.gitconfig
        git config --global core.attributesFile "$OUT/canary"
        exits 0 inside 'prints Test git config user.name; absent "$OUT/canary"'
        contains "$output" core.attributesfile

        rm .git/HEAD; mkfifo .git/HEAD
        inside 'cd /; prints Test git config user.name'
        "#,
    );
}

#[test]
fn certificates_and_single_files_are_there() {
    with_both_homes(include_str!("settings/certificates_and_single_files_are_there.sh"));
}

#[test]
fn a_rule_can_name_its_root() {
    check(include_str!("settings/a_rule_can_name_its_root.sh"));
}

#[test]
fn giving_a_directory_that_the_host_runs_from_is_warned_of() {
    check(
        r#"
        mkdir -p ~/{.claude,.config/opencode,notes}
        for dir in .config .config/opencode; do
            exits 0 rootbound run --add ~/$dir -- true
            contains "$output" "warning: programs on the host run what they find in $HOME/$dir"
        done
        exits 0 rootbound run --no-network --add ~/notes --add-ro ~/.claude -- true
        same "$output" ""
        "#,
    );
}

#[test]
fn looking_for_env_files_gets_one_quiet_line() {
    check(
        r#"
        touch .env .env.local
        exits 0 rootbound run --no-network -- bash -c 'for _ in {1..300}; do test -e .env || test -e .env.local || :; done'
        same "$output" "rootbound: kept hidden in $SRC: .env, .env.local"
        exits 1 rootbound run --no-network -- sh -c 'test -e .env; ln -s /etc/passwd l 2>&-'
        contains "$output" "1 refusal in"
        "#,
    );
}

#[test]
fn the_remedy_for_a_link_into_the_private_tmp_names_tmp_and_works() {
    check(
        r#"
        root=$(mktemp -d -p /var/tmp); trap 'rm -r "$root"' EXIT
        link='mkdir /tmp/.org.random; ln -s /tmp/.org.random/SingletonSocket .'
        exits 1 rootbound run "$root" -- sh -c "$link"
        same "${output##*--allow-link-to }" /tmp
        rootbound run "$root" --allow-link-to /tmp -- sh -c "$link"
        "#,
    );
}
