//! What the command can see and reach. Every canary is the test's own.

use super::{as_both_users, check, sh};
use crate::support::{Mode, Scratch, have};

#[test]
fn the_command_sees_the_root_at_its_own_path_and_no_other_file_of_the_user() {
    check(
        r#"
        mkdir sub; echo secret >.env; echo private >~/diary; ln -s ../out/canary escape
        cd sub
        inside .. '
            same "$PWD" "$SRC/sub"; cd ..
            prints fuse.rootbound findmnt -no FSTYPE "$SRC"
            echo made >f; echo scratch >/tmp/t; echo mine >~/note
            absent "$OUT" ~/diary "$SCRATCH/run" /run .env
            refused EACCES cat escape
            refused EPERM ln -s "$OUT/canary" link
            for dir in / /usr /etc; do contains "$(findmnt -no OPTIONS $dir)" ro,; done'
        holds ../f made; absent ~/note
        inside .. 'absent /tmp/t ~/note'
        inside .. --preset none 'holds ../.env secret'"#,
    );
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
        scratch.host_py(
            r#"
            import socket, subprocess
            def attempt(code, *flags):
                code = "import ctypes, os, signal, socket\n" + code
                return subprocess.run(["rootbound", "run", *flags, "--", "python3", "-c", code], capture_output=True, text=True)

            abstract, named, tcp = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX), socket.socket()
            for listener, address in (abstract, "\0" + SCRATCH), (named, OUT + "/socket"), (tcp, ("127.0.0.1", 0)):
                listener.bind(address)
                listener.listen()
            connect = lambda to: f"socket.socket({int(to.family)}).connect({to.getsockname()!r})"
            # Before Linux 6.12, Landlock has no scopes, and run has to say so.
            has_scopes = libc.syscall(444, None, 0, 1) >= 6
            assert ("PermissionError" if has_scopes else "abstract sockets") in attempt(connect(abstract)).stderr
            assert "ConnectionRefusedError" in attempt(connect(abstract), "--no-network").stderr or has_scopes
            assert "FileNotFoundError" in attempt(connect(named)).stderr
            same(attempt(connect(tcp)).returncode, 0)
            assert "ConnectionRefusedError" in attempt(connect(tcp), "--no-network").stderr
            own = "a = socket.socket(1); a.bind(''); a.listen(); socket.socket(1).connect(a.getsockname())"
            same(attempt(own).returncode, 0)

            received = []
            signal.signal(signal.SIGUSR1, lambda *_: received.append(1))
            if has_scopes:
                same(attempt("os.kill(0, signal.SIGUSR1)").returncode, -signal.SIGUSR1)
            same(received, [])

            KEYCTL = {"x86_64": 250, "aarch64": 219}[os.uname().machine]
            JOIN, DESCRIBE = 1, 6
            keyring = libc.syscall(KEYCTL, JOIN, None)
            describe = f"print(ctypes.CDLL(None).syscall({KEYCTL}, {DESCRIBE}, {keyring}, None, 0))"
            same(attempt(describe).stdout, "-1\n")"#,
        );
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
    check(
        r#"
        mkdir -p ~/.cargo/bin ~/.rustup ~/.nvm/versions/node/v1/{bin,etc} "$SCRATCH/pyenv/bin"
        ln -s "$SCRATCH/pyenv" ~/.pyenv
        for tool in ~/.cargo/bin/tool ~/.nvm/versions/node/v1/bin/tool ~/.pyenv/bin/tool; do install /usr/bin/echo "$tool"; done
        echo hunter2 | tee ~/.cargo/credentials.toml ~/.nvm/versions/node/v1/etc/npmrc ~/.rustup/plain ~/.npmrc
        printf '[build]\njobs = 3\n[registries.r]\ntoken = "hunter2"\n[env]\nKEY = "hunter2"\n' >~/.cargo/config.toml
        git config --global http.extraHeader hunter2; git config --global user.name 'A "B" \C'
        inside '
            for tool in ~/.cargo/bin/tool ~/.nvm/versions/node/v1/bin/tool ~/.pyenv/bin/tool; do
                prints hi "$tool" hi
                refused EPERM ln -s "$tool" link
                refused EROFS touch "$tool"
            done
            refused EPERM ln -s ~/.rustup/plain plain
            same "$(grep -Rl hunter2 ~ 2>/dev/null)" ~/.rustup/plain
            grep -q "jobs = 3" ~/.cargo/config.toml; mkdir ~/.cargo/registry
            prints "A \"B\" \\C" git config user.name'
        PYENV_ROOT=$HOME inside 'absent ~/.npmrc'"#,
    );
}

#[test]
fn no_login_in_the_cargo_config_arrives_and_harmless_settings_do() {
    check(
        r#"
        mkdir ~/.cargo
        cat >~/.cargo/config.toml <<'END'
            alias = { up = ["publish", "--token", "hunter2"], t = ["test", "--workspace"] }
            build = { jobs = 3, rustflags = ["--cfg", 'from="https://me:hunter2@host.invalid"'] }
            http.headers = [{ name = "X-Mine", value = "hunter2" }]
            registries.private.index = "sparse+https://host.invalid/?token=hunter2"
            registries.public.index = "sparse+https://host.invalid/public/"
            source."git+https://me:hunter2@host.invalid/r".replace-with = "vendored"
END
        inside '
            exits 1 grep -R hunter2 ~
            for setting in --workspace "jobs = 3" host.invalid/public; do grep -e "$setting" ~/.cargo/config.toml; done'"#,
    );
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
