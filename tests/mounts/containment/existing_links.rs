//! Links that the host made.

use crate::support::with_and_without_overlay;

#[test]
fn escaping_links_are_listed_and_removable_but_unreadable() {
    with_and_without_overlay(|scratch| {
        scratch.host(
            r#"
            mkdir d
            ln -s "$OUT/canary" absolute
            ln -s ../out/canary climbing
            ln -s d/../../out/canary interior
            ln -s "$OUT" directory
            "#,
        );
        scratch.mount("").sh(include_str!(
            "existing_links/escaping_links_are_listed_and_removable_but_unreadable.sh"
        ));
    });
}

#[test]
fn writing_through_a_dangling_outward_link_creates_nothing() {
    with_and_without_overlay(|scratch| {
        scratch.host(r#"ln -s "$OUT/new" l"#);
        scratch.mount("").sh(r#"refused EACCES put l x; absent "$OUT/new""#);
    });
}

#[test]
fn a_contained_link_to_an_escaping_link_goes_no_further() {
    with_and_without_overlay(|scratch| {
        scratch.host(r#"ln -s "$OUT" esc; ln -s esc/canary l"#);
        scratch.mount("").sh("refused EACCES cat l");
    });
}

#[test]
fn an_escaping_link_cannot_be_multiplied_or_aimed_elsewhere() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p d/e; ln -s ../../out/canary d/l; ln -s ../../../out/canary d/e/l");
        scratch.mount("").sh(r#"
            refused EPERM ln -P d/l d/twin
            refused EPERM rename2 d/l l
            refused EPERM rename2 d/e e
            absent "$STORE"/{d/twin,l,e}
            rename2 d/l d/renamed
            rename2 d sibling
            refused EACCES cat sibling/renamed
        "#);
    });
}

#[test]
fn absolute_and_interior_links_are_served_rewritten_and_left_alone_on_the_host() {
    with_and_without_overlay(|scratch| {
        scratch.host(r#"mkdir -p a/b; put f inside; ln -s "$SRC/f" a/absolute; ln -s b/../../f a/interior"#);
        scratch.mount("").sh(r#"
            for link in a/absolute a/interior; do
                prints ../f readlink $link
                prints 4 stat -c %s $link
                holds $link inside
            done
            prints "$SRC/f" readlink "$SRC/a/absolute"
            prints b/../../f readlink "$SRC/a/interior"
        "#);
    });
}

#[test]
fn an_absolute_link_keeps_its_target_when_it_or_its_directory_moves() {
    with_and_without_overlay(|scratch| {
        scratch.host(r#"mkdir -p d x/y; put f inside; ln -s "$SRC/f" d/l; ln -s "$SRC/f" l"#);
        scratch.mount("").sh("
            holds d/l inside
            holds l inside
            rename2 d x/y/d
            rename2 l x/l
            holds x/y/d/l inside
            holds x/l inside
        ");
    });
}

#[test]
fn each_name_of_a_hard_linked_link_gets_its_own_verdict() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir d out; put out/canary inside; ln -s ../out/canary d/l; ln -P d/l l");
        scratch
            .mount("")
            .sh("holds d/l inside; refused EACCES cat l; holds d/l inside");
    });
}

#[test]
fn git_works_with_tracked_outward_and_dangling_links() {
    with_and_without_overlay(|scratch| {
        // Git rereads whatever is as new as its index, so the links are made old.
        scratch.host(
            r#"
            git init -q
            ln -s "$OUT/canary" outward
            ln -s missing dangling
            touch -h -d yesterday outward dangling
            git add -A
            git commit -qm links
            "#,
        );
        scratch.mount("").sh(r#"
            prints $'dangling\noutward' ls
            prints "" git status --porcelain
            put new file
            git add -A
            prints "A  new" git status --porcelain
            rm outward dangling
            git add -A
            prints $'D  dangling\nA  new\nD  outward' git status --porcelain
        "#);
    });
}
