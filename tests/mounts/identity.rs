//! Whose files they are: `--allow-other` and `--as-user`.

use crate::support::{Scratch, in_modes};

fn as_root(test: impl FnMut(&Scratch)) {
    in_modes(|mode| !mode.user, test);
}

#[test]
fn other_users_are_kept_out_by_default() {
    as_root(|scratch| {
        scratch
            .mount("")
            .sh(r#"put f private; refused EACCES as_uid 1001 cat "$MNT/f""#);
    });
}

#[test]
fn allow_other_creates_as_the_caller() {
    as_root(|scratch| {
        scratch.host("chmod 777 .; install -d -m 2777 -g 3000 shared");
        scratch.mount("--allow-other").sh(r#"
            make='touch file; mkdir dir; mkfifo pipe; ln -s file link'
            as_uid 1001:2001 sh -ec "$make; cd shared; $make"
            for name in file dir pipe link; do
                prints $'1001:2001\n1001:2001' stat -c %u:%g $name "$SRC/$name"
                prints 1001:3000 stat -c %u:%g "$SRC/shared/$name"
            done
            prints 2755 stat -c %a shared/dir
            touch mine
            prints 0:0 stat -c %u:%g "$SRC/mine"
        "#);
    });
}

#[test]
fn allow_other_enforces_ordinary_permissions() {
    as_root(|scratch| {
        scratch
            .mount("--allow-other")
            .sh(include_str!("identity/allow_other_enforces_ordinary_permissions.sh"));
    });
}

#[test]
fn allow_other_honours_supplementary_groups_and_acls() {
    as_root(|scratch| {
        scratch.host("install -d -m 770 -g 3000 team; put team/f shared; put listed acl; chmod 600 listed");
        scratch.mount("--allow-other").sh(r#"
            member() { as_uid 1001:1001:3000 "$@"; }
            refused EACCES as_uid 1001 cat team/f
            prints shared member cat team/f
            member sh -ec 'cd team; touch new; mkdir dir; ln -s f link; mv new renamed; chgrp 3000 renamed; rm -f f'
            prints 1001:3000 stat -c %u:%g "$SRC/team/renamed"
            setfacl -m u:1001:r listed
            prints acl as_uid 1001 cat listed
            refused EACCES as_uid 1002 cat listed
        "#);
    });
}

#[test]
fn allow_other_contains_every_user() {
    as_root(|scratch| {
        scratch.host(r#"chmod 777 .; ln -s "$OUT/canary" planted"#);
        scratch.mount("--allow-other").sh("
            refused EACCES as_uid 1001 cat planted
            refused EPERM as_uid 1001 ln -s ../out/canary l
            as_uid 1001 touch f
            refused EPERM as_uid 1001 chmod u+s f
        ");
    });
}

#[test]
fn as_user_shows_one_owner_and_stores_another() {
    as_root(|scratch| {
        scratch.host("touch old; chown -R 1500:2500 .; touch foreign");
        scratch.mount("--allow-other --as-user 1001:2001").sh(r#"
            as_uid 1001:2001 sh -ec 'touch file; mkdir dir; ln -s file link; mkfifo pipe; echo more >>old'
            touch by-root
            same "$(stat -c %u:%g . ./* | sort -u)" 1001:2001
            same "$(cd "$SRC"; stat -c %u:%g file dir link pipe old by-root | sort -u)" 1500:2500
        "#);
    });
}

#[test]
fn as_user_makes_chown_do_nothing() {
    as_root(|scratch| {
        scratch.host("touch f; chown -R 1500:2500 .");
        scratch.mount("--allow-other --as-user 1001").sh(r#"
            chown 0:0 f
            chown 1234 f
            prints 1001 stat -c %u f
            prints 1500:2500 stat -c %u:%g "$SRC/f"
        "#);
    });
}

#[test]
fn as_user_has_no_more_rights_than_the_roots_owner() {
    as_root(|scratch| {
        scratch.host(
            "
            chown 1500:2500 .
            mkdir -m 700 closed
            mkdir readable
            for name in secret group-only public closed/f readable/f; do put $name original; done
            chmod 600 secret
            chmod 660 group-only
            ",
        );
        scratch.mount("--allow-other --as-user 0:0").sh(r#"
            holds public original
            for name in secret group-only closed/f; do refused EACCES cat $name; done
            refused EACCES put public overwritten
            refused EACCES touch readable/new
            refused EACCES unlink readable/f
            refused EPERM chmod 666 secret
            refused EPERM,EACCES setfattr -n user.a -v b public
            holds "$SRC/public" original
        "#);
    });
}
