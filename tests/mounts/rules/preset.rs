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
        scratch.mount("--preset agent").sh(r#"
            git init -q made
            put plain x
            mkdir -p .git/modules/a/refs/heads/x/hooks
            for dir in .git .git/modules/{deps/lib,a/refs/heads/x} nested/.git made/.git bare.git; do
                refused EPERM put $dir/hooks/pre-commit x
                put $dir/hooks/mine.sample x
                refused EPERM rename2 $dir/hooks/mine.sample $dir/hooks/pre-commit
                refused EPERM ln -s mine.sample $dir/hooks/pre-commit
                refused EPERM put $dir/config "[core] fsmonitor = x"
                refused EPERM put $dir/config.worktree "[core] fsmonitor = x"
                refused EPERM put $dir/commondir ../elsewhere
            done
            for file in deps/lib/.git linked/.git .git/worktrees/linked/{commondir,gitdir} .git/hooks/pre-push; do
                refused EPERM put $file x
                refused EPERM rm -f $file
                refused EPERM rename2 plain $file
            done
            mkdir -p fresh/deep prepared/hooks
            refused EPERM put fresh/.git "gitdir: ../prepared"
            refused EPERM ln -s ../prepared fresh/.git
            refused EPERM put HEAD "ref: refs/heads/main"

            put prepared/hooks/pre-commit x
            rm -r made/.git/hooks
            refused EPERM ln -s ../../prepared/hooks made/.git/hooks
            refused EPERM rename2 prepared/hooks made/.git/hooks
            refused EPERM rename2 prepared fresh/.git
            refused EPERM rename2 prepared nested/.git EXCHANGE
            refused EPERM rename2 .git/hooks made/.git/hooks
            refused EPERM rename2 .git aside
            # Its commondir is ../.., which from there is a directory without rules.
            refused EPERM rename2 .git/worktrees/linked fresh/deep/.git
        "#);
    });
}

#[test]
fn editor_and_agent_settings_are_protected() {
    with_and_without_overlay(|scratch| {
        scratch.host("mkdir -p app/.vscode; put app/.vscode/tasks.json host");
        scratch.mount("--preset agent").sh("
            holds app/.vscode/tasks.json host
            refused EPERM put app/.vscode/tasks.json x
            for name in .vscode .idea .claude .cursor .husky; do refused EPERM mkdir $name; done
            for name in .mcp.json .envrc a.code-workspace; do refused EPERM put $name x; done
            mkdir -p .github/workflows .config prepared/hooks
            for name in .agents .github/hooks .config/mise .lefthook-local; do refused EPERM mkdir $name; done
            for name in opencode.json{,c} .aider.model.settings.yml lefthook{,-local}.yml {,.}mise{,.local}.toml; do
                refused EPERM put $name x
            done
            refused EPERM ln -s ../prepared app/.github
            refused EPERM rename2 prepared app/.github
            mkdir -p node_modules/p/.vscode
            put node_modules/p/.vscode/tasks.json x
            refused EPERM rename2 node_modules/p/.vscode .vscode
            refused EPERM rename2 node_modules/p p
            refused EPERM ln -s node_modules/p/.vscode .vscode
            git init -q made
            refused EPERM mkdir made/.vscode
        ");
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
        .sh(r#"
        git init -q made
        cd made
        git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),a.env"
        git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),.env"
        put "$SRC/made/.env" secret
        fails git checkout-index -f .env
        absent .env
        rm "$SRC/made/.env"

        git checkout-index a.env
        holds a.env x
        refused EPERM rename2 ../made ../guarded
        rm a.env
        put "$SRC/made/a.env" secret
        absent a.env
    "#);
}
