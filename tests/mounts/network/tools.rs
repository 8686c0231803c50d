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
        run(scratch, include_str!("tools/git_clones_over_https_and_ssh.sh"));
    });
}

#[test]
fn npm_and_nodes_fetch_reach_only_the_allowed_registry() {
    check(
        &["npm"],
        include_str!("tools/npm_and_nodes_fetch_reach_only_the_allowed_registry.sh"),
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
            include_str!("tools/cargo_reaches_only_the_allowed_registry.sh"),
        );
    });
}
