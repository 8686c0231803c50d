//! The files of a git directory, other than its hooks and config.

use super::{land, with_each_git};
use crate::support::{Cache, Mode, Scratch, with_and_without_overlay};

#[test]
fn no_symlink_gets_beneath_a_git_directory() {
    with_and_without_overlay(|scratch| {
        scratch.host("git init -q; git commit -q --allow-empty -m first");
        scratch
            .mount("--preset agent")
            .sh(include_str!("git_dir/no_symlink_gets_beneath_a_git_directory.sh"));
    });
}

#[test]
fn an_overlay_that_had_no_rules_brings_no_symlink_beneath_a_git_directory() {
    let scratch = Scratch::new(Mode {
        overlay: true,
        ..Mode::ROOT
    });
    scratch.host("git init -q");
    let mount = scratch.mount("");
    mount.sh("mkdir .git/logs; ln -s ../hooks/post-commit .git/logs/HEAD");
    mount.unmount();
    scratch.host(
        r#"
        fails rootbound apply --preset agent "$MNT.overlay"
        contains "$output" .git/logs/HEAD
        absent .git/logs/HEAD
        "#,
    );
}

#[test]
fn remotes_and_alternates_cannot_be_planted() {
    with_and_without_overlay(|scratch| {
        scratch.host("git init -q; mkdir -p .git/modules/m");
        scratch.mount("--preset agent").sh(r#"
            for dir in .git .git/modules/m; do
                mkdir -p $dir/{remotes,branches,info,objects/info}
                for file in {remotes,branches}/origin objects/info/{,http-}alternates info/{attributes,grafts}; do
                    refused EPERM put $dir/$file "URL: x::y"
                done
            done
        "#);
    });
}

#[test]
fn a_symbolic_ref_to_commondir_leads_to_no_config_of_the_callers() {
    with_each_git(
        |mode| mode.user && mode.cache == Cache::Auto,
        |scratch| {
            scratch.host(
                r#"git init -q "$OUT/origin"; git -C "$OUT/origin" commit -q --allow-empty -m a; git clone -q "$OUT/origin" ."#,
            );
            // No caller can write this ref, but one may have under an earlier release.
            scratch.host(r#"put .git/refs/remotes/origin/main "ref: commondir""#);
            let mount = scratch.mount("--preset agent");
            mount.sh(r#"
                git config remote.origin.fetch +refs/heads/main:refs/remotes/origin/main
                common=.git/$(git rev-parse HEAD)
                mkdir $common
                cp -r .git/{objects,refs} $common || true
                printf '[core]\nfsmonitor = touch %s\n' "$OUT/ran" >$common/config || true
            "#);
            land(scratch, mount);
            scratch.host(r#"git fetch -q || true; git status || true; absent "$OUT/ran""#);
        },
    );
}

#[test]
fn a_symbolic_ref_leads_nowhere_through_a_link_named_like_gits_probe() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(
        r#"git init -q "$OUT/origin"; git -C "$OUT/origin" commit -q --allow-empty -m a; git clone -q "$OUT/origin" ."#,
    );
    scratch.host(r#"put .git/refs/remotes/origin/main "ref: tAAAAAA/HEAD""#);
    scratch.mount("--preset agent").sh(r#"
        git config remote.origin.fetch +refs/heads/main:refs/remotes/origin/main
        ln -s .. .git/tAAAAAA || true
        mkdir .git/testing
        ln -s testing/../.. .git/tAAAAAA || true
    "#);
    scratch.host("git fetch -q || true; absent HEAD");
}

#[test]
fn secrets_in_a_git_directory_are_hidden() {
    with_and_without_overlay(|scratch| {
        scratch.host("git init -q; git init -q --bare b.git; put .git/deploy.key s; put b.git/info/prod.env s");
        scratch.mount("--preset agent").sh("
            absent .git/deploy.key b.git/info/prod.env
            refused EPERM rename2 b.git/info b.git/refs/info
        ");
    });
}

#[test]
fn rerere_copies_no_secret_into_sight_and_stops_no_merge() {
    with_each_git(
        |mode| mode.user && mode.cache == Cache::Auto,
        |scratch| {
            scratch.host("git init -q; put .env secret; put f 0; git add f; git commit -qm first");
            let mount = scratch.mount("--preset agent");
            mount.sh(r#"
                git config rerere.enabled true
                git checkout -qb side; put f 1; git commit -qam one
                git checkout -q main; put f 2; git commit -qam two
                exits 1 git merge side
                put f 3; git commit -qam merged

                id=$(git rev-parse HEAD)
                mkdir .git/rr-cache/$id
                touch .git/rr-cache/$id/preimage
                if [[ $STORE == "$SRC" ]]; then printf '%s\t.env\0' $id >.git/MERGE_RR; fi
            "#);
            land(scratch, mount);
            // A caller cannot name the secret. The user's own merge may.
            scratch.host(
                r#"
                [[ ! -s .git/MERGE_RR ]]
                printf '%s\t.env\0' "$(git rev-parse HEAD)" >.git/MERGE_RR
                git commit -q --allow-empty -m host; grep -rq secret .git/rr-cache
                "#,
            );
            scratch
                .mount("--preset agent")
                .sh("exits 1 grep -r secret .git/rr-cache");
        },
    );
}
