//! What `--preset agent` stops.

use crate::support::{Mode, Scratch, with_and_without_overlay};

#[test]
fn secrets_are_hidden_and_their_examples_are_not() {
    with_and_without_overlay(|scratch| {
        scratch.host(
            "mkdir -p a/.ssh; touch .env .env.example a/{.env.local,id_rsa,id_rsa.pub,tls.key,key.pem,cert.pem,.ssh/x}",
        );
        scratch.mount("--preset agent").sh(r#"
            same "$(find . -type f | sort | xargs)" "./.env.example ./a/cert.pem ./a/id_rsa.pub"
            refused ENOENT cat .env
            refused EACCES put .env.production x
            put .env.example x
            mkdir vendor
            refused EPERM rename2 a vendor/a
            refused EPERM rename2 a b
        "#);
        scratch.mount("--preset none").sh("cat .env a/id_rsa");
    });
}

#[test]
fn nothing_that_git_runs_can_be_planted() {
    with_and_without_overlay(|scratch| {
        scratch.host(
            r#"
            git init -q "$OUT/lib"
            git -C "$OUT/lib" commit -q --allow-empty -m first
            git init -q
            git -c protocol.file.allow=always submodule -q add "$OUT/lib" deps/lib
            git commit -qm first
            git worktree add -q linked
            git init -q nested
            git init -q --bare bare.git
            put .git/hooks/pre-push host
            "#,
        );
        scratch
            .mount("--preset agent")
            .sh(include_str!("preset/nothing_that_git_runs_can_be_planted.sh"));
    });
}

#[test]
fn editor_and_agent_settings_are_protected() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p app/.vscode; put app/.vscode/tasks.json host");
        scratch
            .mount("--preset agent")
            .sh(include_str!("preset/editor_and_agent_settings_are_protected.sh"));
    });
}

#[test]
fn a_negated_pattern_lifts_one_rule_and_an_allow_list_lifts_none() {
    let scratch = Scratch::new(Mode::USER);
    scratch.host("mkdir -p src/.vscode; touch .env .env.test src/.env src/.vscode/a.env");
    scratch
        .mount("--preset agent --hide '!.env.test' --hide '!a.env' --protect '!/.idea'")
        .sh("
        put .env.test x
        mkdir .idea
        put .idea/x x
        absent .env
        cat src/.vscode/a.env
        refused EPERM put src/.vscode/a.env x
    ");
    scratch
        .mount("--preset agent --hide '/*' --hide '!/src' --protect '/*' --protect '!/src'")
        .sh("
        put src/main.c x
        absent src/.env
        refused EPERM put src/.vscode/tasks.json x
    ");
}

#[test]
fn a_new_repository_does_not_uncover_what_the_host_puts_there() {
    Scratch::new(Mode::USER)
        .mount("--preset agent --protect '/guarded/*.env'")
        .sh(include_str!(
            "preset/a_new_repository_does_not_uncover_what_the_host_puts_there.sh"
        ));
}
