//! Work that is written beside the root fails at once or is named, and git's upkeep is not cut off.

use super::{check, sh};
use crate::support::{Mode, Scratch, have};

#[test]
fn nothing_can_be_written_in_the_directories_that_lead_to_a_root() {
    check(include_str!(
        "beside/nothing_can_be_written_in_the_directories_that_lead_to_a_root.sh"
    ));
}

#[test]
fn nothing_can_be_written_beside_a_tool_unless_it_keeps_its_cache_there() {
    check(
        r#"
        for tool in tools/x/bin/one .bun/bin/two go/bin/three; do
            install -D /usr/bin/true ~/$tool; given+=(--add-ro ~/$tool)
        done
        inside "${given[@]}" 'refused EROFS touch ~/tools/f ~/tools/x/bin/f; mkdir ~/.bun/install ~/go/pkg'
        mkdir -p ~/.local/share/mise/installs
        inside "${given[@]}" --home kept "refused EROFS touch $HOME/f; refused EROFS touch $HOME/.bun/f"'
            mkdir "$MISE_DATA_DIR/downloads"; prints "$HOME" python3 -c "import os, pwd; print(pwd.getpwuid(os.getuid()).pw_dir)"'
        "#,
    );
}

#[test]
fn the_ending_names_what_is_discarded() {
    check(
        r#"
        mkdir ~/p ~/code ~/code/q
        exits 0 inside ~/p --add ~/code/q 'mkdir ../fix ~/.cache; touch ../PLAN.md ~/.history ~/"$(printf "\e\xff")" /tmp/t; chmod 0 ~'
        same "$(sed '1d; $d' <<<"$output" | xargs -d '\n')" "  $HOME/\u{1b}\xff   $HOME/PLAN.md   $HOME/fix"
        exits 0 inside 'touch ~/{1..30}'; contains "$output" 'and 10 more'
        exits 0 rootbound run --no-network --quiet --report ../report -- sh -c 'touch ~/notes'; same "$output" ''
        contains "$(<../report)" "$HOME/notes"
        exits 0 inside --no-network 'touch ~/.history /tmp/t'; same "$output" ''
        exits 0 inside --no-network --home kept 'touch ~/notes'; same "$output" ''

        root=$(mktemp -d -p /var/tmp); trap 'rm -rf "$root"' EXIT
        exits 0 inside "$root" --home kept 'touch ../PLAN.md'; contains "$output" ' /var/tmp/PLAN.md'
        "#,
    );
}

#[test]
fn ssh_knows_the_users_hosts_beside_a_kept_home() {
    if have("ssh-agent") {
        check(
            r#"
            mkdir ~/.ssh; put ~/.ssh/known_hosts 'host.test key'; export SSH_AUTH_SOCK=$OUT/agent
            ssh-agent -Da "$SSH_AUTH_SOCK" >/dev/null &
            eventually test -S "$SSH_AUTH_SOCK"
            knows='grep -qs host.test $(ssh -G host.test | sed -n "s/^userknownhostsfile //p")'
            inside --home kept --socket "$SSH_AUTH_SOCK" "$knows"; inside --home kept "! $knows"
            "#,
        );
    }
}

#[test]
fn gits_upkeep_is_not_cut_off() {
    if !have("bwrap") || !have("newest-git/git") {
        return;
    }
    let scratch = Scratch::new(Mode::USER);
    scratch.lend_tools("git", "git");
    sh(
        &scratch,
        r#"
        repository .; git config --global --unset gc.autoDetach
        commit() { inside "$@" --add-ro ~/git "GIT_EXEC_PATH=$HOME/git/libexec/git-core $HOME/git/bin/git commit -q --allow-empty -m more"; prints '' find .git -name '*.lock'; }
        for flags in '' '--home kept --hold --undo' '' '--home kept --hold --undo'; do commit $flags; done
        git config maintenance.autoDetach true
        for _ in 1 2 3 4; do commit; done

        # Upkeep that has work to do gets to finish it.
        git config maintenance.loose-objects.enabled true; git config maintenance.loose-objects.auto -1
        commit; compgen -G ".git/objects/pack/loose-*.idx"
        "#,
    );
}

#[test]
fn a_git_that_is_left_running_takes_its_locks_away() {
    check(
        r#"
        repository .; put f 1; git add f
        inside 'GIT_EDITOR="sleep 60 #" git commit -a & eventually test -e .git/COMMIT_EDITMSG -a -e .git/index.lock'
        absent .git/index.lock
        "#,
    );
}
