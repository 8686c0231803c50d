//! A clone made through the mount keeps its settings and test keys, and nothing of the host's profits from that.

use crate::support::{in_coherent_modes, with_and_without_overlay};

const PROJECT: &str = r#"
    git init -q "$OUT/project"
    cd "$OUT/project"
    mkdir .vscode hooks
    for file in .env .vscode/tasks.json hooks/start.json hooks/.envrc; do put $file tracked; done
    git add -A
    git commit -qm first
"#;

#[test]
fn what_the_host_puts_in_the_place_of_a_clone_is_guarded() {
    in_coherent_modes(|scratch| {
        scratch.host(PROJECT);
        scratch.mount("--preset agent").sh(include_str!(
            "clones/what_the_host_puts_in_the_place_of_a_clone_is_guarded.sh"
        ));
    });
}

#[test]
fn a_file_that_the_host_takes_out_of_a_clone_is_guarded() {
    in_coherent_modes(|scratch| {
        scratch.host(PROJECT);
        scratch.mount("--preset agent").sh(r#"
            git clone -q "$OUT/project" svc
            mv "$SRC"/svc/{.env,.vscode} "$SRC"
            eventually holds .vscode/tasks.json tracked
            fails put .vscode/tasks.json x
            absent .env
            holds "$SRC/.vscode/tasks.json" tracked
        "#);
    });
}

#[test]
fn a_checked_out_file_can_be_saved_by_renaming() {
    with_and_without_overlay(|scratch| {
        scratch.host(PROJECT);
        scratch.mount("--preset agent").sh(r#"
            git clone -q "$OUT/project" svc
            for text in one two; do sed -i "s/.*/$text/" svc/.env; done
            holds svc/.env two
            refused EACCES rename2 svc/.env .env
        "#);
    });
}

/// `hooks/x` is an ordinary path in most clones, and a hook of the outer project's in one called `.github`.
#[test]
fn a_clone_cannot_complete_a_guarded_path_of_the_project_around_it() {
    with_and_without_overlay(|scratch| {
        scratch.host(PROJECT);
        scratch.mount("--preset agent").sh(include_str!(
            "clones/a_clone_cannot_complete_a_guarded_path_of_the_project_around_it.sh"
        ));
    });
}
