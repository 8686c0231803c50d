//! What must keep working under `--preset agent`, with the real tools.

use std::path::Path;

use super::{land, with_each_git};
use crate::support::{Cache, Mode, Scratch, have, in_modes, with_and_without_overlay};

#[test]
fn everyday_git_is_refused_nothing() {
    with_each_git(
        |_| true,
        |scratch| {
            scratch.host(
                r#"git init -q --bare "$OUT/origin"; git init -q; put f 1; git add f; git commit -qm first
                git remote add origin "$OUT/origin""#,
            );
            let mount = scratch.mount("--preset agent");
            mount.sh(include_str!("ordinary_work/everyday_git_is_refused_nothing.sh"));
            assert_eq!(mount.counter("refusals"), 0, "{}", mount.log());
            land(scratch, mount);
            scratch.host(
            r#"prints f ls; prints "An Agent" git log -1 --format=%cn; prints upstream git config branch.main.remote"#,
        );
        },
    );
}

#[test]
fn a_partial_clone_of_the_host_fetches_and_is_renamed() {
    with_each_git(
        |mode| mode.user && mode.cache == Cache::Auto,
        |scratch| {
            scratch.host(
                r#"
            git init -q "$OUT/origin"
            (cd "$OUT/origin"; git config uploadpack.allowFilter true; put f 1; git add f; git commit -qm first)
            git clone -q --no-checkout --filter=blob:none "file://$OUT/origin" .
            "#,
            );
            scratch.mount("--preset agent").sh(r#"
            git remote rename origin upstream
            git checkout -q main
            holds f 1
            fails git clone --filter=blob:none "file://$OUT/origin" another
            logged "partial clone"
        "#);
        },
    );
}

#[test]
fn a_project_that_tracks_settings_and_test_keys_is_cloned_moved_and_deleted() {
    with_and_without_overlay(|scratch| {
        scratch.host(
            r#"
            git init -q "$OUT/project"
            cd "$OUT/project"
            mkdir .vscode tests
            for file in .vscode/settings.json .env tests/server.key; do put $file tracked; done
            git add -A
            git commit -qm first
            "#,
        );
        scratch.mount("--preset agent").sh(r#"
            git clone -q "$OUT/project" clone
            rename2 clone renamed
            holds renamed/tests/server.key tracked
            prints "" git -C renamed status --porcelain
            put renamed/.env changed
            git -C renamed stash -q
            holds renamed/.env tracked
            rm -rf renamed
        "#);
        scratch.host(r#"prints "" ls -A "$STORE""#);
    });
}

#[test]
fn a_submodule_of_the_host_takes_commits() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host(
        r#"
        git init -q "$OUT/lib"
        git -C "$OUT/lib" commit -q --allow-empty -m first
        git init -q
        git -c protocol.file.allow=always submodule -q add "$OUT/lib" hooks
        "#,
    );
    scratch.mount("--preset agent").sh("
        git -C hooks config user.name Agent
        git -C hooks commit -q --allow-empty -m second
        git commit -qam first
    ");
}

#[test]
fn cargo_makes_a_project_with_its_repository() {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap().display();
    // The toolchain may be where only root can run it.
    in_modes(
        |mode| !mode.user,
        |scratch| {
            scratch.mount("--preset agent").sh(&format!(
                r#"
                PATH="{toolchain}:$PATH"
                cargo new -q app
                prints true git -C app config core.filemode
                git -C app add -A
                git -C app commit -qm first
                rm -rf app
                "#
            ));
        },
    );
}

#[test]
fn npm_installs_a_package_that_ships_settings_and_an_env_file() {
    if !have("npm") {
        return;
    }
    let scratch = Scratch::new(Mode::USER);
    scratch.mount("--preset agent").sh(r#"
        mkdir -p "$OUT/package/.vscode"
        put "$OUT/package/package.json" '{"name": "packed", "version": "1.0.0"}'
        for file in .env .vscode/settings.json test.key; do put "$OUT/package/$file" shipped; done
        tar -czf packed.tgz -C "$OUT" package
        put package.json '{"dependencies": {"packed": "file:packed.tgz"}}'
        export npm_config_offline=true npm_config_audit=false npm_config_update_notifier=false
        npm install
        for file in .env .vscode/settings.json test.key; do holds node_modules/packed/$file shipped; done
        npm uninstall packed
        absent node_modules/packed
    "#);
}
