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
    check(
        r#"
        # bubblewrap_with OPTIONS: puts a bwrap on PATH that knows only these.
        real=$(command -v bwrap)
        bubblewrap_with() {
            printf '%s\n' >"$SCRATCH/bin/bwrap" '#!/bin/bash' 'for word; do' '[[ $word == -- ]] && break' \
                "[[ \$word != --* || ' $* ' == *\" \${word#--} \"* ]] || { echo \"bwrap: Unknown option \$word\" >&2; exit 1; }" \
                'done' "exec $real \"\$@\""
            chmod +x "$SCRATCH/bin/bwrap"
        }
        old=(unshare-{user,ipc,pid,net,uts,cgroup-try,all} chdir {,dev-,ro-}bind{,-try} remount-ro proc dev tmpfs dir file
            {,ro-}bind-data symlink seccomp new-session die-with-parent cap-drop)
        bubblewrap_with "${old[@]}" as-pid-1
        inside 'prints "1777 1777 700" echo $(stat -c %a /tmp /var/tmp ~)'
        contains "$(rootbound doctor)" 'it can start a sandbox'

        bubblewrap_with "${old[@]}"
        exits 3 inside true
        contains "$output" 'install bubblewrap 0.4.1 or later'
        contains "$(rootbound doctor)" 'install bubblewrap 0.4.1 or later'"#,
    );
}

#[test]
fn ssh_accepts_the_files_that_its_configuration_includes() {
    if !have("bwrap") || !have("ssh") {
        return;
    }
    // To the usual test user, nobody, root's files look like its own in a sandbox. `ssh -G` connects to nothing.
    let script = r#"
        echo 'someone:x:4321:4321::/nonexistent:/bin/sh' >>/etc/passwd
        chown -R 4321 "$SRC" "$HOME" "$ROOTBOUND_RUNTIME_DIR"
        rm -r /etc/ssh; mkdir -p /etc/ssh/ssh_config.d '/etc/crypto policy'; cd /etc/ssh
        put ssh_config 'Include /etc/ssh/ssh_config.d/*.conf'
        printf '%s\n' 'Port 2222' '  include = relative "/etc/crypto policy/ssh" # both' >ssh_config.d/a.conf
        put relative 'User alice'
        put '/etc/crypto policy/ssh' 'HostName policy.invalid'
        put /etc/linked 'ConnectTimeout 7'
        ln -s /etc/linked ssh_config.d/b.conf
        cd "$SRC"
        run() { as_uid 4321 rootbound run -- "$@"; }
        exits 0 run ssh -G x
        for setting in 'port 2222' 'user alice' 'hostname policy.invalid' 'connecttimeout 7'; do
            contains "$output" "$setting"
        done
        refused EROFS run sh -c 'echo >>/etc/linked'
        prints $'0\n1\n2\n3' run ls /proc/self/fd

        # What ssh refuses on the host, it refuses here. What is covered stays so, and a loop is left to ssh.
        chmod 666 /etc/linked
        fails run ssh -G x
        contains "$output" 'Bad owner or permissions'
        chmod 640 /etc/linked; chgrp 4321 /etc/linked
        put /etc/ssh/relative 'Include ssh_config'
        refused EACCES run cat /etc/linked
    "#;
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
    check(
        r#"
        mkdir -p ~/{project,lib} "$OUT/rustup"; ln -s "$OUT/rustup" ~/.rustup; put "$OUT/rustup/f" tool
        ln -s home "$SCRATCH/linked"
        export HOME=$SCRATCH/linked RUSTUP_HOME=$SCRATCH/linked/.rustup
        cd -P ~/project
        put f hello; put ~/lib/f code; ln -s ~/project/f old
        inside --add ~/lib '
            holds old hello; holds ~/.rustup/f tool
            ln -s ~/project/f new; holds new hello
            ln -s ~/lib/f peer; holds peer code
            ln -s ~/project/f ~/lib/back; holds ~/lib/back hello
            refused EPERM ln -s ~/.ssh/key out
            refused EPERM ln -s ~/project/../.gitconfig out'
        holds new hello; holds peer code; holds ~/lib/back hello
        rm peer
        rootbound check .
        rootbound mount . "$MNT"; holds "$MNT/old" hello; rootbound unmount "$MNT""#,
    );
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
