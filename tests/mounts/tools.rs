//! Real tools at work in a mount, offline.

use std::path::Path;

use crate::support::{Cache, Mode, Scratch, have, in_every_mode};

/// For tools that are slow, or are installed where only root can run them.
fn as_root(test: impl Fn(&Scratch)) {
    for cache in [Cache::Auto, Cache::Exclusive] {
        let scratch = Scratch::new(Mode { cache, ..Mode::ROOT });
        test(&scratch);
    }
}

#[test]
fn git_clones_moves_collects_and_verifies() {
    in_every_mode(|scratch| {
        scratch.host(
            r#"
            git init -q "$OUT/origin"
            cd "$OUT/origin"
            mkdir -p lib/pkg/bin
            for n in {1..40}; do seq $n >lib/pkg/file$n; done
            ln -s ../file3 lib/pkg/bin/tool
            git add -A
            git commit -qm first
            "#,
        );
        scratch
            .mount("")
            .sh(include_str!("tools/git_clones_moves_collects_and_verifies.sh"));
        scratch.host(r#"cd work; git fsck --full; prints "" git status --porcelain; prints 2 git rev-list --count @"#);
    });
}

#[test]
fn cargo_builds_runs_and_rebuilds() {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    as_root(|scratch| {
        scratch.export("TOOLCHAIN", &toolchain);
        scratch
            .mount("")
            .sh(include_str!("tools/cargo_builds_runs_and_rebuilds.sh"));
    });
}

/// Two workspace packages, and a packed dependency with an executable.
const WORKSPACE: &str = r#"
    mkdir -p packages/{app,lib} "$OUT/package"
    echo '{"name": "packed", "version": "1.0.0", "bin": {"greet": "cli.js"}}' >"$OUT/package/package.json"
    printf '#!/usr/bin/env node\nconsole.log("hello")\n' >"$OUT/package/cli.js"
    tar -czf packed.tgz -C "$OUT" package
    echo '{"private": true, "workspaces": ["packages/*"], "dependencies": {"packed": "file:packed.tgz"}}' >package.json
    echo '{"name": "@demo/lib", "version": "1.0.0"}' >packages/lib/package.json
    echo 'module.exports = 42' >packages/lib/index.js
    echo '{"name": "app", "version": "1.0.0", "dependencies": {"@demo/lib": "1.0.0"}}' >packages/app/package.json
    echo 'console.log(require("@demo/lib"))' >packages/app/index.js
"#;

const WORKSPACE_RUNS: &str = "prints 42 node packages/app; prints hello node_modules/.bin/greet";

#[test]
fn npm_installs_a_workspace() {
    if !have("npm") {
        return;
    }
    as_root(|scratch| {
        let mount = scratch.mount("");
        mount.sh(WORKSPACE);
        mount.sh("
            export npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false
            npm install
            npm ci
            test -L node_modules/@demo/lib
        ");
        mount.sh(WORKSPACE_RUNS);
        scratch.host(WORKSPACE_RUNS);
        assert_eq!(mount.counter("refusals"), 0);
    });
}

#[test]
fn pnpm_installs_a_workspace() {
    if !have("pnpm") {
        return;
    }
    as_root(|scratch| {
        let mount = scratch.mount("");
        mount.sh(WORKSPACE);
        mount.sh(r#"
            printf 'packages: ["packages/*"]\nlinkWorkspacePackages: true\nupdateNotifier: false\n' >pnpm-workspace.yaml
            pnpm install --offline --store-dir .store
            test -L packages/app/node_modules/@demo/lib
        "#);
        mount.sh(WORKSPACE_RUNS);
        scratch.host(WORKSPACE_RUNS);
    });
}

/// Writes `$OUT/wheels/greeter-1.0-py3-none-any.whl`, which has the command `greet`.
pub const WHEEL: &str = include_str!("tools/write_wheel.py");

#[test]
fn venv_copies_the_interpreter_that_it_may_not_link() {
    Scratch::new(Mode::USER).mount("").sh(r#"
        python3 -m venv --without-pip env
        prints "$MNT/env" env/bin/python -c 'import sys; print(sys.prefix)'
        exits 0 rootbound check "$SRC"
    "#);
}

#[test]
fn venv_and_pip_work_with_an_allowed_interpreter() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host_py(WHEEL);
    scratch.mount("--allow-link-to /usr/bin").sh(r#"
        mkdir tmp
        export TMPDIR=$MNT/tmp PIP_NO_INDEX=1 PIP_FIND_LINKS=$OUT/wheels PIP_DISABLE_PIP_VERSION_CHECK=1
        python3 -m venv env
        prints /usr/bin/python3 readlink env/bin/python3
        env/bin/pip install greeter
        prints hello env/bin/greet
        env/bin/pip install --target vendor greeter
        test -f "$SRC/vendor/greeter/__init__.py"
    "#);
}

#[test]
fn uv_needs_and_works_with_an_allowed_interpreter() {
    if !have("uv") {
        return;
    }
    let offline = "export UV_OFFLINE=1 UV_PYTHON=/usr/bin/python3 UV_PYTHON_DOWNLOADS=never UV_CACHE_DIR=$MNT/.cache";
    as_root(|scratch| {
        scratch.host_py(WHEEL);
        scratch
            .host(r#"printf '[project]\nname = "app"\nversion = "1"\ndependencies = ["greeter"]\n' >pyproject.toml"#);
        scratch.mount("").sh(&format!(
            "{offline}; refused EPERM uv venv refused; logged '--allow-link-to /usr/bin'"
        ));
        scratch.mount("--allow-link-to /usr/bin").sh(&format!(
            r#"
            {offline}
            uv venv
            uv sync --no-index --find-links "$OUT/wheels"
            test -L .venv/bin/python
            prints hello .venv/bin/greet
            "#
        ));
    });
}

#[test]
fn tar_round_trips_a_tree() {
    in_every_mode(|scratch| {
        scratch.host(include_str!("tools/tar_round_trips_a_tree.sh"));
        scratch.mount("").sh(r#"
            tar --xattrs -xpf "$OUT/tree.tar"
            tar --compare -f "$OUT/tree.tar"
            prints kept getfattr --only-values -n user.note tree/lib/big
            digest() { tar --sort=name -cf - -C "$1" tree | sha256sum; }
            expected=$(digest "$OUT")
            prints "$expected" digest .; prints "$expected" digest "$SRC"
        "#);
    });
}
