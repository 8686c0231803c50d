//! Hosts that are laid out or equipped differently from the one that the tests run on.

use super::{check, sh};
use crate::support::{Mode, Scratch, have};

/// Gives the test thread an `/etc` and a `/var` that it may change.
const OWN_SYSTEM: &str = r#"
    cp -a /etc "$SCRATCH/etc"
    mount --bind "$SCRATCH/etc" /etc
    for dir in /var /run; do mount -t tmpfs -o mode=755 tmpfs $dir; done
"#;

#[test]
fn only_the_options_of_bubblewrap_0_4_1_are_used_and_doctor_agrees_with_run() {
    check(include_str!(
        "hosts/only_the_options_of_bubblewrap_0_4_1_are_used_and_doctor_agrees_with_run.sh"
    ));
}

#[test]
fn ssh_accepts_the_files_that_its_configuration_includes() {
    if !have("bwrap") || !have("ssh") {
        return;
    }
    // To the usual test user, nobody, root's files look like its own in a sandbox. `ssh -G` connects to nothing.
    let script = include_str!("hosts/ssh_accepts_the_files_that_its_configuration_includes.sh");
    Scratch::new(Mode::USER).admin(&[OWN_SYSTEM, script].concat());
}

#[test]
fn resolv_conf_is_readable_however_many_links_lead_to_it() {
    super::as_both_users(|scratch| {
        scratch.admin(&format!(
            "{OWN_SYSTEM}
            mkdir /run/resolver; put /run/resolver/conf servers; touch /run/resolver/other
            ln -s ../run /var/run; ln -s /var/run/resolver /etc/resolver; ln -s conf /run/resolver/current"
        ));
        for text in [
            "/run/resolver/conf",
            "/var/run/resolver/conf",
            "../var/run/resolver/current",
            "resolver/current",
        ] {
            scratch.admin(&format!("ln -sfn {text} /etc/resolv.conf"));
            sh(
                scratch,
                r#"inside 'holds /etc/resolv.conf servers; absent {,/var}/run/resolver/other'"#,
            );
        }
        scratch.admin("umount --lazy /etc /var /run");
    });
}

#[test]
fn links_may_be_spelled_through_a_home_that_is_a_symlink() {
    check(include_str!(
        "hosts/links_may_be_spelled_through_a_home_that_is_a_symlink.sh"
    ));
}

#[test]
fn links_may_be_spelled_as_the_root_was_given_or_entered() {
    check(
        r#"
        ln -s .. "$OUT/way"; mkdir sub; put f hello; ln -s "$OUT/way/src/f" link
        refused EACCES inside 'cat link'
        inside "$OUT/way/src" 'holds link hello'
        cd "$OUT/way/src"; inside 'holds link hello'
        cd sub; inside .. 'holds ../link hello'"#,
    );
}
