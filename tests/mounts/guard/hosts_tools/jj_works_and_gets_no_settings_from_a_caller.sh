. "$SCRIPTS/prelude.sh"

export PATH=~/tools/bin:$PATH
hold+=(--add-ro ~/tools --env JJ_USER=A --env JJ_EMAIL=a@example.com)
jj git init --quiet --no-colocate hosts
jj -R hosts config set --repo ui.pager less
lands 'cd hosts; put f 1; jj commit --quiet -m one; jj git init --quiet --no-colocate ../own; jj git init --quiet ../both'
contains "$(jj -R hosts log)" one
jj -R own status
jj -R both status
for path in config.toml store/git_target store/git/hooks/pre-push; do guarded hosts/.jj/repo/$path; done
guarded hosts/.jj/repo/store/git/config 'git --git-dir hosts/.jj/repo/store/git config core.sshCommand x'
