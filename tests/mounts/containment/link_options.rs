//! `--alias`, `--allow-link-to`, `--escaping-links` and `--no-follow`.

use super::is_roots_default;
use crate::support::{Mode, Scratch, with_and_without_overlay, with_and_without_overlay_in};

#[test]
fn aliases_are_further_names_of_the_root() {
    with_and_without_overlay(|scratch| {
        scratch.host(r#"mkdir d; put f inside; ln -s "$SCRATCH/workspace/f" d/old"#);
        scratch
            .mount(r#"--alias "$SCRATCH/workspace" --alias "$SCRATCH/app/""#)
            .sh(r#"
            ln -s "$SCRATCH/workspace/f" d/first
            ln -s "$SCRATCH/app/f" d/second
            for link in d/{old,first,second}; do
                prints ../f readlink $link
                holds $link inside
            done
            refused EPERM ln -s "$SCRATCH/workspace-old/f" l
            refused EPERM ln -s "$SCRATCH/workspace/../out/canary" l
        "#);
    });
}

#[test]
fn an_absolute_link_made_in_a_container_works_everywhere() {
    with_and_without_overlay_in(is_roots_default, |scratch| {
        scratch.mount(r#"--alias "$SCRATCH/workspace""#).sh(r#"
            mkdir "$SCRATCH/workspace"
            mount --bind "$MNT" "$SCRATCH/workspace"
            put f inside
            ln -s "$PWD/f" from-mount
            cd "$SCRATCH/workspace"
            ln -s "$PWD/f" from-container
            for link in {"$PWD","$MNT"}/from-{mount,container}; do holds "$link" inside; done
            for link in "$STORE"/from-{mount,container}; do prints "$SRC/f" readlink "$link"; done
            cd /
            umount "$SCRATCH/workspace"
        "#);
    });
}

const ALLOWED: &str = r#"--allow-link-to "$OUT/bin" --allow-link-to "$OUT/lib""#;

fn create_allowed_directories(scratch: &Scratch) {
    scratch.host(
        r#"
        cd "$OUT"
        mkdir -p bin/sub lib bin-old
        put bin/tool tool
        put lib/real real
        touch bin-old/tool
        mkfifo bin/fifo
        ln -s ../lib/real bin/to-allowed
        ln -s ../canary bin/to-canary
        ln -s .. bin/up
        "#,
    );
}

#[test]
fn allowed_files_are_linked_verbatim() {
    with_and_without_overlay(|scratch| {
        create_allowed_directories(scratch);
        scratch.host(r#"ln -s "$OUT/bin/tool" old"#);
        scratch
            .mount(ALLOWED)
            .sh(include_str!("link_options/allowed_files_are_linked_verbatim.sh"));
    });
}

#[test]
fn nothing_else_near_an_allowed_directory_is_allowed() {
    with_and_without_overlay(|scratch| {
        create_allowed_directories(scratch);
        scratch.host(r#"ln -s "$OUT/bin/sub" old-directory; ln -s "$OUT/bin/to-canary" old-indirect"#);
        scratch.mount(ALLOWED).sh(r#"
            for name in bin bin/sub bin/fifo bin/to-canary bin/up/canary bin/../canary bin/sub/../tool bin-old/tool; do
                refused EPERM ln -sT "$OUT/$name" l
            done
            refused EPERM ln -s ../out/bin/tool l
            refused EACCES readlink -v old-directory
            refused EACCES cat old-indirect
        "#);
    });
}

#[test]
fn an_allowed_directory_may_not_contain_the_root() {
    Scratch::new(Mode::ROOT).host(
        r#"
        ln -s "$SCRATCH" "$OUT/parent"
        for directory in "$SRC" "$SCRATCH" "$OUT/.." "$OUT/parent"; do
            exits 2 rootbound mount "$SRC" "$MNT" --allow-link-to "$directory"
            exits 2 rootbound mount "$SRC" "$MNT" --allow-link-to "$directory" --overlay "$SCRATCH/over"
            fails mounted "$MNT"
        done
        "#,
    );
}

#[test]
fn hidden_escaping_links_seem_absent_and_survive() {
    with_and_without_overlay(|scratch| {
        scratch.host(r#"put f inside; ln -s f good; ln -s "$OUT/canary" bad; ln -s "$OUT/new" dangling"#);
        scratch.mount("--escaping-links hide").sh(r#"
            prints $'f\ngood' ls
            holds good inside
            refused ENOENT stat bad
            refused ENOENT cat bad
            prints "$OUT/canary" readlink "$SRC/bad"
            put bad overwritten || true
            put dangling created || true
            absent "$OUT/new"
            refused EPERM ln -s "$OUT/canary" new
        "#);
    });
}

#[test]
fn no_follow_follows_no_link_at_all() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir d; put d/f inside; ln -s d/f file; ln -s d directory");
        let mount = scratch.mount("--no-follow");
        mount.sh("
            holds d/f inside
            ln -s d/f new
            for path in file directory/f new; do refused ELOOP,EACCES cat $path; done
            refused EPERM ln -s ../out/canary escaping
        ");
        // Some versions of fusermount3 cannot set `nosymfollow`, and then a user's daemon must refuse READLINK.
        if !scratch.mode.user {
            mount.sh("prints d/f readlink file; refused ELOOP cat file");
        }
    });
}
