//! The host's git renames its `config.lock` onto the config, unchecked.

use crate::support::in_every_mode;

#[test]
fn a_caller_cannot_touch_the_lock_of_the_hosts_git() {
    in_every_mode(|scratch| {
        scratch.host("git init -q; git init -q --template= plain; for dir in .git plain/.git; do cp $dir/config $dir/config.lock; done");
        scratch.mount("--preset agent").sh(include_str!(
            "config_locks/a_caller_cannot_touch_the_lock_of_the_hosts_git.sh"
        ));
    });
}

#[test]
fn a_lock_of_its_own_does_not_pass_for_the_hosts_next_one() {
    in_every_mode(|scratch| {
        scratch.host("git init -q");
        scratch.mount("--preset agent").sh(include_str!(
            "config_locks/a_lock_of_its_own_does_not_pass_for_the_hosts_next_one.sh"
        ));
    });
}
