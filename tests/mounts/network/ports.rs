//! `--host-port`, `--publish` and `--socket`.

use super::{check, in_world, run};
use crate::support::Mode;

#[test]
fn a_host_port_is_the_only_one_of_the_hosts_and_others_are_the_sandboxes_own() {
    check(
        &["socat"],
        r#"
        serve_on_host 127.0.0.1 5432; serve_on_host ::1 5433; serve_on_host 127.0.0.1 8000
        net --host-port 5432 --host-port 5433 '
            for url in http://{localhost,127.0.0.1,[::1],app.localhost}:{5432,5433}; do gets host "$url"; done
            blocked http://localhost:8000
            put index.html inside
            python3 -m http.server 8000 &>/dev/null &
            eventually gets inside http://localhost:8000
            gets inside http://127.0.0.2:8000; gets inside "http://$HOSTNAME:8000"'
        "#,
    );
}

#[test]
fn a_published_dev_server_sends_the_hosts_edits_over_its_websocket() {
    in_world(Mode::USER, &["vite", "node", "socat"], |scratch| {
        scratch.lend_tools("", "tools");
        run(
            scratch,
            r#"
            put index.html '<script type="module" src="/main.js"></script>'
            put main.js 'import.meta.hot.accept(); "first"'
            PATH=~/tools/bin:$PATH rootbound run --publish 5173 --name dev -- vite &
            serves() { contains "$(curl -fsg "http://$1:5173/main.js")" "$2"; }
            eventually serves 127.0.0.1 first; serves '[::1]' first
            fails curl -fsS http://10.7.0.1:5173
            exits 4 rootbound run --publish 5173 -- true; contains "$output" 'cannot publish port 5173'

            node --experimental-websocket -e '
                new WebSocket("ws://localhost:5173", "vite-hmr").onmessage = ({ data }) => console.log(data)' >"$OUT/heard" &
            eventually grep -q connected "$OUT/heard"
            sed -i s/first/second/ main.js
            eventually grep -q js-update "$OUT/heard"
            serves localhost second
            rootbound stop dev

            # The port is free at once, and can lead to another.
            live --publish 5173:8000 --allow-host good.test:8000
            fails curl -fsS http://localhost:5173
            there 'python3 -m http.server -b ::1 8000 &>/dev/null &'
            eventually serves 127.0.0.1 second
            "#,
        );
    });
}

#[test]
fn git_signs_through_a_passed_ssh_agent() {
    check(
        &["ssh-agent"],
        r#"
        mkdir ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/key
        export SSH_AUTH_SOCK=$OUT/agent
        ssh-agent -Da "$SSH_AUTH_SOCK" >/dev/null &
        eventually ssh-add -q ~/.ssh/key
        put "$OUT/signers" "test@example.com $(<~/.ssh/key.pub)"
        git config --global gpg.format ssh; git config --global commit.gpgSign true
        signature() { git -c gpg.ssh.allowedSignersFile="$OUT/signers" log -1 --format=%G?; }
        git init -q
        printf 'version = 1\nsocket = "$SSH_AUTH_SOCK"\n' >"$OUT/policy"
        for key in '~/.ssh/key' ~/.ssh/key.pub "key::$(<~/.ssh/key.pub)"; do
            git config --global user.signingKey "$key"
            inside --socket "$SSH_AUTH_SOCK" --no-network 'git commit -qS --allow-empty -m one; absent ~/.ssh/key'
            prints G signature
        done
        SHELL=/bin/sh rootbound agent shell --policy "$OUT/policy" -- -c 'git commit -q --allow-empty -m two'
        prints G signature
        git config user.signingKey ~/.ssh/key.pub
        inside --socket "$SSH_AUTH_SOCK" 'git commit -q --allow-empty -m unsigned'
        git config --unset user.signingKey; ssh-add -qD
        inside --socket "$SSH_AUTH_SOCK" 'git commit -q --allow-empty -m unsigned'
        inside --env SSH_AUTH_SOCK 'fails ssh-add -l; fails git commit -qS --allow-empty -m no'
        "#,
    );
}

#[test]
fn no_socket_is_passed_that_a_command_could_choose_or_that_lifts_its_rules() {
    check(
        &["socat"],
        r#"
        socat UNIX-LISTEN:"$OUT/docker.sock",fork SYSTEM:'echo mock' &
        eventually test -S "$OUT/docker.sock"
        ln -s "$OUT/docker.sock" link; ln -s docker.sock "$OUT/link"
        exits 2 rootbound run --socket link -- true; contains "$output" 'lies in a directory that the command is given'
        exits 0 inside --socket ../out/link 'prints mock socat -u "UNIX:$OUT/link" -; fails chmod 777 "$OUT/link"; absent "$OUT/canary"'
        contains "$output" 'the command can run anything on the host'
        live
        exits 2 rootbound run --socket "$ROOTBOUND_RUNTIME_DIR/run-live.sock" -- true; contains "$output" "rootbound's own"
        "#,
    );
}
