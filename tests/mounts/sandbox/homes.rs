//! Kept homes, and what `rootbound agent` adds to `run`.

use super::{check, sh};
use crate::support::{Mode, Scratch, have};

#[test]
fn a_home_lasts_until_it_is_removed() {
    check(
        r#"
        inside --home one 'put ~/login me; mkdir -p ~/cache/closed; touch ~/cache/closed/f; chmod -R 500 ~/cache; chmod 0 ~'
        inside --home one 'holds ~/login me'
        inside --home two 'absent ~/login'
        inside 'absent ~/login'; absent ~/login
        contains "$(rootbound homes)" "one         $HOME/.local/state/rootbound/homes/one/files"

        rootbound run --home one --name job -- sleep infinity &
        eventually rootbound exec job -- true
        contains "$(rootbound homes --json)" '"in_use": true'
        exits 4 rootbound homes remove one
        rootbound stop job
        rootbound homes remove one two
        prints '[]' rootbound homes --json
        exits 2 rootbound homes remove one
        exits 2 rootbound run --home ~/dir -- true
        contains "$output" 'a name and not a path'
        "#,
    );
}

#[test]
fn links_in_a_home_steer_nothing_on_the_host() {
    check(
        r#"
        git config --global core.excludesFile '~/ignore'; put ~/ignore x; put ~/.npmrc save-exact=true
        mkdir -p ~/.cargo/bin; put ~/.cargo/config.toml 'build.jobs = 1'
        inside --home h 'ln -sf "$OUT/new" ~/.gitconfig; ln -s "$OUT/canary" ~/.npmrc
            for dir in .cargo .config .local .rustup; do ln -s "$OUT" ~/$dir; done'
        inside --home h 'absent "$OUT/canary"; prints Test git config user.name; fails put "$GIT_CONFIG_SYSTEM" x
            same "$(grep -c " $HOME/" /proc/self/mountinfo || true)" 0'
        rootbound homes remove h
        prints canary ls -A "$OUT"

        # No root shows a home, its own or another.
        inside --home h 'put ~/login me'
        inside ~ 'absent .local/state/rootbound/homes/h/files/login'
        "#,
    );
}

#[test]
fn a_home_of_an_unknown_format_is_refused_untouched() {
    check(
        r#"
        kept=~/.local/state/rootbound/homes/h
        mkdir -p "$kept/files"; put "$kept/version" 1; put "$kept/files/login" me
        inside --home h 'holds ~/login me'
        put "$kept/version" 2
        exits 2 rootbound run --home h -- true
        exits 2 rootbound homes remove h
        contains "$output" 'unknown format'; holds "$kept/files/login" me
        "#,
    );
}

#[test]
fn a_venv_may_use_an_interpreter_from_the_kept_home() {
    check(
        r#"inside --home h 'cp /bin/echo ~/python; ln -s ~/python python; prints works ./python works'; fails ./python"#,
    );
}

#[test]
fn a_second_install_downloads_nothing() {
    if !have("bwrap") || !have("npm") || !have("pre-commit") {
        return;
    }
    let scratch = Scratch::new(Mode::USER);
    scratch.lend_tools("pre-commit", "venv");
    sh(
        &scratch,
        r#"
        mkdir ../out/{package,hooks}; cd ../out
        put package/package.json '{"name": "dep", "version": "1.0.0"}'; tar -czf dep.tgz package
        git -C hooks init -q; put hooks/.pre-commit-hooks.yaml '[{id: say, name: say, entry: echo, language: system}]'
        git -C hooks add -A; git -C hooks commit -qm hook; git -C hooks tag v1; git -C hooks update-server-info
        python3 -u -m http.server -b 127.0.0.1 0 >said 2>&1 &
        trap 'kill $(jobs -p) || true' EXIT
        eventually grep -q port said
        url=$(grep -o 'http://[0-9.:]*' said)

        cd "$SRC"; git init -q
        put package.json "{\"dependencies\": {\"dep\": \"$url/dep.tgz\"}}"
        put .pre-commit-config.yaml "repos: [{repo: '$url/hooks/.git', rev: v1, hooks: [{id: say}]}]"
        git add -A; printf 'audit=false\nupdate-notifier=false\n' >~/.npmrc
        PATH=~/venv/bin:$PATH SHELL=/bin/sh
        export SHELL
        rootbound agent shell --host-port "${url##*:}" -- -ec 'npm install; python -m pre_commit run --all-files'
        kill $!; rm -r node_modules
        rootbound agent shell --no-network -- -ec 'npm ci; python -m pre_commit run --all-files'
        test -e node_modules/dep/package.json
        "#,
    );
}

#[test]
fn agent_is_run_with_the_policy_that_it_shows() {
    check(
        r#"
        mkdir -p ~/.local/bin; PATH=~/.local/bin:$PATH
        export ANTHROPIC_API_KEY=made-up OPENAI_API_KEY=made-up GEMINI_API_KEY=made-up GITHUB_TOKEN=made-up
        for name in claude codex gemini opencode aider; do
            # A stand-in, which shows what the real program would get.
            printf '#!/bin/sh\necho "$@" >>~/seen; echo {} >.mcp.json; env | sort\n' >~/.local/bin/$name
            chmod +x ~/.local/bin/$name
            rootbound agent $name --show >../policy
            got=$(rootbound agent $name -- --first)
            prints "$got" rootbound run --policy ../policy -- $name --second
            [[ $got == *API_KEY=made-up* && $got != *GITHUB_TOKEN* ]]
            holds ~/.local/state/rootbound/homes/$name/files/seen $'--first\n--second'
            absent .mcp.json
        done
        [[ $(rootbound agent claude) != *OPENAI* ]]
        put ../policy $'version = 1\nhome = "file"\nhide = ["notes"]'; touch notes
        SHELL=/bin/sh rootbound agent shell --policy ../policy --home flag -- -c 'test ! -e notes'
        [[ $(rootbound homes) == *flag* && $(rootbound homes) != *"file "* ]]
        exits 2 rootbound agent nobody
        "#,
    );
}

#[test]
fn agent_in_a_subdirectory_has_the_whole_repository() {
    check(
        r#"
        export SHELL=/bin/sh
        git init -q; mkdir web api; put web/.env.production tracked; put api/f 1; git add -A; git commit -qm first
        put api/.env secret; put .git/info/exclude .env
        cd web
        exits 0 rootbound agent shell --no-undo -- -ec 'pwd; git status --porcelain; test ! -e ../api/.env; echo 1 >new; git add -A; git commit -qm new'
        same "$output" "rootbound: the root is the whole repository, $SRC"$'\n'"$SRC/web"
        prints web/new git show --format= --name-only

        exits 2 rootbound agent shell --hide /new -- -c true
        contains "$output" "name the root"
        rootbound agent shell --root . --hide /new -- -c 'test ! -e new -a ! -e ../api'

        # A repository of dotfiles is not the project's.
        git init -q ~; mkdir ~/project; cd ~/project
        rootbound agent shell -- -c 'test ! -e ../.git'
        "#,
    );
}
