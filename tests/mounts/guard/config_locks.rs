//! The host's git renames its `config.lock` onto the config, unchecked.

use crate::support::in_every_mode;

#[test]
fn a_caller_cannot_touch_the_lock_of_the_hosts_git() {
    in_every_mode(|scratch| {
        scratch.host("git init -q; git init -q --template= plain; for dir in .git plain/.git; do cp $dir/config $dir/config.lock; done");
        scratch.mount("--preset agent").sh(r#"
            put mine "[core] fsmonitor = x"
            for lock in {.git,plain/.git}/config.lock; do
                refused EPERM put $lock "[core] fsmonitor = x"
                refused EPERM rm -f $lock
                refused EPERM ln $lock twin
                refused EPERM rename2 $lock aside
                refused EPERM rename2 mine $lock
                refused EPERM rename2 mine $lock EXCHANGE
            done
            refused EPERM rename2 plain aside
            refused EPERM rename2 mine .git/config.worktree.lock
            cmp "$SRC"/.git/config{,.lock}
        "#);
    });
}

#[test]
fn a_lock_of_its_own_does_not_pass_for_the_hosts_next_one() {
    in_every_mode(|scratch| {
        scratch.host("git init -q");
        scratch.mount("--preset agent").sh(r#"
            for end in 'rm .git/config.lock' 'rename2 .git/config.lock .git/config'; do
                cp .git/config .git/config.lock
                echo '# mine' >>.git/config.lock
                $end
                put "$SRC/.git/config.lock" host
                eventually holds .git/config.lock host
                fails put .git/config.lock x
                holds "$SRC/.git/config.lock" host
                rm "$SRC/.git/config.lock"
                eventually absent .git/config.lock
            done
        "#);
    });
}
