//! Real clients, with no setting of their own for the sandbox.

use super::{check, in_world, run};
use crate::support::Mode;

#[test]
fn git_clones_over_https_and_ssh() {
    in_world(Mode::USER, &["dropbear", "ssh-agent"], |scratch| {
        run(
            scratch,
            r#"
            repository "$OUT/www/repo"; git -C "$OUT/www/repo" update-server-info
            mkdir -m 700 ~/.ssh; ssh-keygen -qt ed25519 -N '' -f ~/.ssh/key; cp ~/.ssh/{key.pub,authorized_keys}
            put ~/.ssh/known_hosts "*.test $(dropbearkey -t ed25519 -f "$OUT/host-key" | grep ^ssh-)"
            "#,
        );
        let _server =
            scratch.spawn_admin(r#"exec nsenter --net="$OUT/far" dropbear -FE -r "$OUT/host-key" -P "$OUT/pid""#);
        run(
            scratch,
            r#"
            export SSH_AUTH_SOCK=$OUT/agent
            ssh-agent -Da "$SSH_AUTH_SOCK" >/dev/null &
            eventually ssh-add -q ~/.ssh/key
            eventually ssh -F none good.test true
            for flags in '' '--home kept --hold'; do
                net $flags --allow-host good.test --socket "$SSH_AUTH_SOCK" '
                    git clone -q https://good.test/repo/.git by-https
                    git clone -q "good.test:$OUT/www/repo" by-ssh
                    git -C by-ssh push -q origin HEAD:pushed
                    fails git clone https://evil.test/repo/.git other; fails git clone "evil.test:$OUT/www/repo" other
                    rm -rf by-*'
            done
            git -C "$OUT/www/repo" rev-parse --verify -q pushed
            unseen 'evil|\.66'
            "#,
        );
    });
}

#[test]
fn npm_and_nodes_fetch_reach_only_the_allowed_registry() {
    check(
        &["npm"],
        r#"
        cd "$OUT/www"; mkdir package
        put package/package.json '{"name": "dep", "version": "1.0.0"}'; tar -czf dep.tgz package
        put dep '{"name": "dep", "dist-tags": {"latest": "1.0.0"},
            "versions": {"1.0.0": {"name": "dep", "version": "1.0.0", "dist": {"tarball": "https://good.test/dep.tgz"}}}}'
        cd "$SRC"; put package.json {}
        net --allow-host good.test '
            install() { npm install --no-audit --no-update-notifier --fetch-retries 0 \
                --cafile "$SSL_CERT_FILE" --registry "https://$1" dep; }
            fails install evil.test; install good.test; test -e node_modules/dep/package.json
            fetch() { node -e "fetch(\"https://$1\").then(it => it.text()).then(console.log)"; }
            prints 203.0.113.10 fetch good.test; fails fetch evil.test'
        unseen 'evil|\.66'
        "#,
    );
}

#[test]
fn pip_reaches_only_the_allowed_index() {
    in_world(Mode::USER, &["pre-commit"], |scratch| {
        scratch.lend_tools("pre-commit", "venv");
        run(
            scratch,
            r#"
            mkdir -p "$OUT"/www/{simple/dep,dep-1.0.dist-info}; cd "$OUT/www"
            printf 'Metadata-Version: 2.1\nName: dep\nVersion: 1.0\n' >dep-1.0.dist-info/METADATA
            printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\n' >dep-1.0.dist-info/WHEEL
            touch dep.py dep-1.0.dist-info/RECORD
            python3 -m zipfile -c simple/dep/dep-1.0-py3-none-any.whl dep.py dep-1.0.dist-info
            cd "$SRC"; PATH=~/venv/bin:$PATH
            net --allow-host good.test '
                install() { python -m pip install --disable-pip-version-check --retries 0 -t lib -i "https://$1/simple" dep; }
                fails install evil.test; install good.test; test -e lib/dep.py'
            unseen 'evil|\.66'
            "#,
        );
    });
}

#[test]
fn cargo_reaches_only_the_allowed_registry() {
    in_world(Mode::USER, &[], |scratch| {
        // The toolchain's own place may be closed to the user.
        let cargo = std::path::Path::new(env!("CARGO"));
        scratch.host("mkdir ~/.rustup");
        scratch.admin(&format!(
            "mount --bind -o ro '{}' ~/.rustup",
            cargo.ancestors().nth(2).unwrap().display()
        ));
        run(
            scratch,
            r#"
            PATH=~/.rustup/bin:$PATH
            cd "$OUT/www"; cargo new -q --vcs none --lib --name dep dep-0.1.0; tar -czf dep.crate dep-0.1.0
            put config.json '{"dl": "https://good.test/{crate}.crate"}'
            mkdir -p 3/d
            put 3/d/dep "{\"name\":\"dep\",\"vers\":\"0.1.0\",\"deps\":[],\"features\":{},\"cksum\":\"$(sha256sum <dep.crate | head -c 64)\"}"
            cd "$SRC"; cargo init -q --vcs none; echo 'dep = { version = "0.1", registry = "own" }' >>Cargo.toml
            net --allow-host good.test '
                fetch() { CARGO_NET_RETRY=0 CARGO_REGISTRIES_OWN_INDEX=sparse+https://$1/ cargo fetch; }
                fails fetch evil.test; contains "$output" 403
                fetch good.test; ls ~/.cargo/registry/cache/*/dep-0.1.0.crate'
            unseen 'evil|\.66'
            "#,
        );
    });
}
