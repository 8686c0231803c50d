//! The user's settings are carried into the sandbox, without their secrets. What stays behind is named.

use super::{check, with_both_homes};
use crate::support::have;

#[test]
fn git_ignores_what_it_ignores_on_the_host() {
    with_both_homes(
        r#"
        git init -q; touch NOTES.private
        works() { inside 'git clean -qfd; git add -A; prints "" git ls-files'; test -e NOTES.private; }
        mkdir -p ~/.config/git; put ~/.config/git/ignore '*.private'
        works
        mkdir ~/dotfiles; mv ~/.config/git/ignore ~/dotfiles; ln -s dotfiles/ignore ~/'my ignore'
        git config -f ~/dotfiles/work core.excludesFile '~/my ignore'
        git config -f ~/.config/git/config "includeIf.gitdir:$SRC/.path" ~/dotfiles/work
        works
        "#,
    );
}

#[test]
fn git_lfs_stores_a_pointer() {
    if have("git-lfs") {
        with_both_homes(
            r#"
            git lfs install --skip-repo; git init -q; git lfs track '*.bin'
            inside --env GIT_CONFIG_NOSYSTEM=1 'seq 10000 >big.bin; git add -A; git commit -qm big'
            contains "$(git show HEAD:big.bin)" 'oid sha256:'
            git lfs fsck
            "#,
        );
    }
}

#[test]
fn gits_settings_arrive_as_git_reads_them() {
    with_both_homes(
        r#"
        cat >>~/.gitconfig <<'END'
[alias]
    odd = "!f() { echo \"a\\b\";\n echo '#;' HEAD@{1}..@{u}; git push -u origin a:b; }; f"
    lg = log --pretty=format:'%an <%ae>' --author=me
[diff "a \"b\\.c"]
    binary
[url "https://example.com/"]
    insteadOf = git@example.com:
    insteadOf = ex:
[interactive]
    singleKey = true
[commit]
    gpgSign = false
END
        printf '[user]\nname = caf\351\n' >>~/.gitconfig
        exits 0 rootbound run "${home[@]}" --no-network -- sh -c 'git config --list >got'
        same "$output" ""
        git config --global --list | sed 's/binary$/&=true/' >wanted
        same "$(grep -avxFf got wanted || true)" ""
        "#,
    );
}

#[test]
fn what_holds_a_secret_or_cannot_work_stays_behind_and_is_named_once() {
    if !have("npm") {
        return;
    }
    with_both_homes(
        r#"
        git init -q
        cat >>~/.gitconfig <<'END'
[commit]
    gpgsign = true
[github]
    mine = hunter2
[http "https://example.com"]
    extraHeader = X-Mine: hunter2
[url "https://me:hunter2@example.com/"]
    insteadOf = https://example.com/
[url "git@example.com:"]
    insteadOf = https://example.com/
[alias]
    up = !curl --header hunter2
    up2 = !curl -u me:hunter2
END
        printf '\357\273\277; mine\r\nregistry = https://npm.example/\r\n@corp:registry=https://corp.example/ ; hunter2\r\n' >~/.npmrc
        printf '//npm.example/:_authToken=hunter2\nproxy=http://me:hunter2@proxy\nhunter2\nprefix=~/npm\n' >>~/.npmrc
        mkdir -p ~/.config/{pip,uv,mise} ~/.cargo ~/.pip
        printf '[global]\nindex-url = https://old.example/\nretries = 77\n' >~/.pip/pip.conf
        printf '[global] # mine\nconstraint = https://me:hunter2@c.example/\nindex-url: https://pypi.example/\nextra-index-url =\n  https://a.example/\n  https://me:hunter2@b.example/\n' >~/.config/pip/pip.conf
        printf 'index-url = "https://uv.example/"\npublish-token = "hunter2"\n' >~/.config/uv/uv.toml
        printf '[tools]\nnode = "22"\n[env]\nA = "hunter2"\n' >~/.config/mise/config.toml
        printf '[registry]\ntoken = "hunter2"\n' >~/.cargo/config.toml
        export PIP_EXTRA_INDEX_URL=https://me:hunter2@c.example/
        exits 0 inside --no-network --env "REAL=$HOME" '
            git commit -q --allow-empty -m unsigned
            prints https://npm.example/ npm config get registry
            prints https://corp.example/ npm config get @corp:registry
            contains "$(python3 -m pip config list)" https://pypi.example/
            contains "$(python3 -m pip config list)" 77
            grep -rq uv.example "$REAL" /rootbound/settings 2>&-
            fails grep -r "hunte[r]2" "$REAL" /rootbound /.cargo <(env)
            [[ $output != *hunte[r]2* ]]'
        [[ $output != *hunter2* && $output != *$'\n'* && $output != *prefix* ]]
        for name in 'git '{commit.gpgsign,github.mine,http.extraheader,url.insteadof,alias.up,alias.up2} 'npm '{_authToken,proxy} \
            'pip extra-index-url' 'uv publish-token' 'mise env' 'cargo registry' PIP_EXTRA_INDEX_URL; do
            contains "$output" "$name"
        done
        "#,
    );
}

#[test]
fn git_finds_its_filters_and_its_user_whatever_the_root_holds() {
    with_both_homes(
        r#"
        git init -q; mkdir ~/bin; put ~/bin/upper $'#!/bin/sh\ntr a-z A-Z'; chmod +x ~/bin/upper
        git config --global filter.upper.clean '~/bin/upper'; put .gitattributes 'f filter=upper'
        inside 'put f text; git add f; prints TEXT git show :f'

        # The root is the user's dotfiles, so a command may have written the settings.
        mv ~/.gitconfig gitconfig; ln -s "$SRC/gitconfig" ~/.gitconfig
        git config --global core.attributesFile "$OUT/canary"
        exits 0 inside 'prints Test git config user.name; absent "$OUT/canary"'
        contains "$output" core.attributesfile

        rm .git/HEAD; mkfifo .git/HEAD
        inside 'cd /; prints Test git config user.name'
        "#,
    );
}

#[test]
fn certificates_and_single_files_are_there() {
    with_both_homes(
        r#"
        mkdir ~/certs; put ~/certs/ca.pem public; put ~/certs/both.pem 'BEGIN PRIVATE KEY'; put ~/certs/other private
        SSL_CERT_FILE=~/certs/ca.pem inside "holds \$SSL_CERT_FILE public; absent $HOME/certs/other"
        SSL_CERT_FILE=~/certs/both.pem SSL_CERT_DIR=~/certs exits 0 inside "absent $HOME/certs/both.pem"
        contains "$output" 'what SSL_CERT_DIR names, what SSL_CERT_FILE names'
        ln -s ~/certs/other planted
        SSL_CERT_FILE=$SRC/planted inside "absent $HOME/certs/other"

        inside --add-ro ../out/canary 'holds ../out/canary outside; refused EROFS put ../out/canary x'
        touch f
        exits 2 rootbound run --add-ro f -- true
        exits 2 rootbound run --add-ro planted -- true
        exits 2 rootbound run --add-ro /proc/self/environ -- true
        exits 2 rootbound run --add ../out/canary -- true
        "#,
    );
}

#[test]
fn a_rule_can_name_its_root() {
    check(
        r#"
        mkdir ../api; put .env mine; put ../api/.env theirs; touch f ../api/f
        only_there='holds ../api/.env theirs; absent .env; fails rm f; rm ../api/f; touch ../api/f'
        inside --add ../api --hide-in '../api:!/.env' --protect-in .:f "$only_there"
        put ../policy $'version = 1\nadd = ["api"]\nhide-in = ["api:!/.env"]\nprotect-in = "src:f"'
        rootbound run --policy ../policy --name job -- sleep infinity &
        trap 'rootbound stop job' EXIT
        eventually rootbound exec job -- true
        rootbound reload "$SRC"
        rootbound exec job -- bash -c "$(<"$SCRATCH/scripts/prelude.sh")"$'\n'"$only_there"

        exits 0 rootbound run --add ../api --hide '!/.env' -- true
        contains "$output" 'makes an exception in every root'
        exits 2 rootbound run --hide-in ../api:.env -- true
        contains "$output" 'no root of this run'
        exits 2 rootbound run --hide-in .env -- true
        "#,
    );
}

#[test]
fn giving_a_directory_that_the_host_runs_from_is_warned_of() {
    check(
        r#"
        mkdir -p ~/{.claude,.config/opencode,notes}
        for dir in .config .config/opencode; do
            exits 0 rootbound run --add ~/$dir -- true
            contains "$output" "warning: programs on the host run what they find in $HOME/$dir"
        done
        exits 0 rootbound run --no-network --add ~/notes --add-ro ~/.claude -- true
        same "$output" ""
        "#,
    );
}

#[test]
fn looking_for_env_files_gets_one_quiet_line() {
    check(
        r#"
        touch .env .env.local
        exits 0 rootbound run --no-network -- bash -c 'for _ in {1..300}; do test -e .env || test -e .env.local || :; done'
        same "$output" "rootbound: kept hidden in $SRC: .env, .env.local"
        exits 1 rootbound run --no-network -- sh -c 'test -e .env; ln -s /etc/passwd l 2>&-'
        contains "$output" "1 refusal in"
        "#,
    );
}

#[test]
fn the_remedy_for_a_link_into_the_private_tmp_names_tmp_and_works() {
    check(
        r#"
        root=$(mktemp -d -p /var/tmp); trap 'rm -r "$root"' EXIT
        link='mkdir /tmp/.org.random; ln -s /tmp/.org.random/SingletonSocket .'
        exits 1 rootbound run "$root" -- sh -c "$link"
        same "${output##*--allow-link-to }" /tmp
        rootbound run "$root" --allow-link-to /tmp -- sh -c "$link"
        "#,
    );
}
