//! What the command can see and reach. Every canary is the test's own.

use super::{as_both_users, check, sh};
use crate::support::{Mode, Scratch, have};

#[test]
fn the_command_sees_the_root_at_its_own_path_and_no_other_file_of_the_user() {
    check(include_str!(
        "isolation/the_command_sees_the_root_at_its_own_path_and_no_other_file_of_the_user.sh"
    ));
}

#[test]
fn the_command_has_no_capabilities_descriptors_or_view_of_other_processes() {
    check(
        r#"
        sleep 60 & export SLEEPER=$!
        exec 7<"$OUT" 8<"$OUT/canary"
        inside --env SLEEPER '
            prints 5 grep -cP "^Cap...:\t0+$" /proc/self/status
            grep -qP "^NoNewPrivs:\t1" /proc/self/status
            same "$(ls /proc/self/fd | xargs)" "0 1 2 3"
            absent /proc/$SLEEPER
            refused EACCES readlink -v /proc/1/fd/0
            [[ ! -w /proc/sys/kernel/core_pattern && ! -w /.rootbound ]]'
        exits 2 inside true <"$OUT"; contains "$output" "is a directory""#,
    );
}

#[test]
fn the_hosts_sockets_keys_and_process_group_are_out_of_reach() {
    as_both_users(|scratch| {
        scratch.host_py(include_str!(
            "isolation/the_hosts_sockets_keys_and_process_group_are_out_of_reach.py"
        ));
    });
}

#[test]
fn only_harmless_variables_pass_unless_asked_for() {
    check(
        r#"
        export API_KEY=hunter2 WANTED=yes TERM=vt100 https_proxy=http://me:hunter2@proxy.test http_proxy=http://proxy.test
        output=$(rootbound run --env WANTED --env SET=a=b --env MISSING -- sh -c 'env; cat /proc/*/environ /proc/*/cmdline | tr "\0" " "')
        for wanted in WANTED=yes SET=a=b TERM=vt100 http_proxy=http://proxy.test "HOME=$HOME"; do contains "$output" "$wanted"; done
        [[ $output != *hunter2* && $output != *MISSING* ]]
        exits 2 rootbound run --env A,B -- true; contains "$output" "one variable at a time""#,
    );
}

#[test]
fn toolchains_work_read_only_and_without_their_credentials() {
    check(include_str!(
        "isolation/toolchains_work_read_only_and_without_their_credentials.sh"
    ));
}

#[test]
fn no_login_in_the_cargo_config_arrives_and_harmless_settings_do() {
    check(include_str!(
        "isolation/no_login_in_the_cargo_config_arrives_and_harmless_settings_do.sh"
    ));
}

#[test]
fn links_may_name_visible_executables_only() {
    check(
        r#"
        inside '
            python3 -m venv --without-pip .venv
            prints "$SRC/.venv" .venv/bin/python -c "import sys; print(sys.prefix)"
            mkdir bin; ln -s /usr/bin/python3 bin/python
            for target in /usr/bin /etc/passwd /usr/bin/not-there-yet /tmp/t /.rootbound; do
                refused EPERM ln -s $target link
            done'
        inside --hide nothing 'prints 1 bin/python -c "print(1)"'
        inside "refused EPERM ln -s $ROOTBOUND link""#,
    );
}

#[test]
fn a_large_program_in_the_root_runs() {
    check(r#"inside 'cp "$BASH" shell; prints hi ./shell -c "echo hi"'; inside --read-only './shell -c true'"#);
}

#[test]
fn what_only_root_may_read_in_etc_is_covered() {
    if !have("bwrap") {
        return;
    }
    // The test's own mount namespace gets an /etc with more in it.
    sh(
        &Scratch::new(Mode::ROOT),
        r#"
        mkdir -p "$OUT/etc/canaries/closed"; cd "$OUT/etc/canaries"
        echo secret | tee key closed/key public; chmod 600 key; chmod 700 closed; cd "$SRC"
        mount -t overlay -o "lowerdir=$OUT/etc:/etc" overlay /etc; trap 'umount -l /etc' EXIT
        inside 'cd /etc/canaries; holds public secret; refused EACCES cat key; absent closed/key'"#,
    );
}

#[test]
fn a_root_beneath_a_toolchain_is_covered_and_the_runtime_directory_never_shows() {
    check(
        r#"
        mkdir -p ~/.pyenv/project; echo secret >~/.pyenv/project/.env
        ROOTBOUND_RUNTIME_DIR=~/.pyenv/run inside ~/.pyenv/project 'touch f; absent .env; prints "" ls -A ~/.pyenv/run'
        [[ -f ~/.pyenv/project/f ]]
        ROOTBOUND_RUNTIME_DIR=$SRC/run TMPDIR=$SRC inside 'prints "" ls -A; refused EACCES mkdir run'
        ROOTBOUND_RUNTIME_DIR=$OUT/run inside --add-ro "$OUT" 'prints canary ls -A "$OUT"'"#,
    );
}

#[test]
fn programs_planted_in_the_root_are_not_run_on_the_host() {
    check(
        r#"
        mkdir bin
        for name in bwrap git fusermount3; do
            printf '#!/bin/sh\necho planted >"%s"\n' "$OUT/canary" | tee $name >bin/$name; chmod +x $name bin/$name
        done
        PATH=$SRC/bin:.::$PATH inside 'prints "$SRC/bin/git" command -v git'
        PATH=$SRC/bin:$PATH inside --read-only true"#,
    );
}
