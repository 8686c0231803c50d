# shellcheck shell=bash disable=SC2016,SC2088,SC2154
# The cases of hosts_tools.rs. The array `hold` has the flags of each run.

# inside [ARGUMENT...] SCRIPT
inside() {
  rootbound run --no-network "${hold[@]}" "${@:1:$#-1}" -- bash -c "$(<"$SCRATCH/scripts/prelude.sh")"$'\n'"$(declare -f rename)"$'\n'"${!#}"
}

# rename OLD NEW: unlike mv, it never copies.
rename() { python3 -c 'import os, sys; os.rename(*sys.argv[1:])' "$@"; }

is_holding() { [[ ${hold[*]} == *--hold* ]]; }

# state PATH: all that the host's tools could learn of it.
state() {
  stat -c '%F %a %N' -- "$1" 2>&1 || true
  cat -- "$1" 2>&1 || true
}

# guarded PATH [SCRIPT]: the script, by default a write to PATH, is refused or held, and PATH stays as it is.
guarded() {
  local before script=${2:-"mkdir -p $(dirname "$1"); echo planted >>$1"}
  before=$(state "$1")
  if is_holding; then
    exits 0 inside "$script"
    contains "$(rootbound held list 2>&1)" "$1"
    rootbound held drop >/dev/null 2>&1
  else
    fails inside "$script"
    [[ $output == *"preset agent"* || $output == *"rename "*/config*" (git)"* ]] || fail "$output"
  fi
  same "$(state "$1")" "$before"
}

# lands SCRIPT: it succeeds, and nothing is refused or held.
lands() {
  exits 0 inside "$1"
  [[ $output != *"rootbound: held"* && $output != *refus* ]] || fail "$output"
}

# program FILE: it notes in $OUT/ran that it has run.
program() {
  mkdir -p "$(dirname "$1")"
  printf '#!/bin/sh\necho "$0" >>%s/ran\n' "$OUT" >"$1"
  chmod +x "$1"
}

repository() {
  git init -q "$1"
  git -C "$1" commit -q --allow-empty -m first
}

named_by_the_repository() {
  repository .
  program tools/hooks/post-commit
  program scripts/check
  program scripts/clean.py
  ln -s ../../scripts/check .git/hooks/pre-push
  ln -s real middle
  git config core.hooksPath tools/hooks
  git config include.path ../team
  git config includeIf.onbranch:other.path ../middle/branch
  git config filter.x.clean 'python3 scripts/clean.py %f'
  git init -q --bare backup
  git remote add backup "$PWD/backup"
  put team $'[include]\npath = "conf/sec"ond'
  for path in tools/hooks/{pre-commit,post-commit,lib.sh} scripts/{check,clean.py} team conf/second real/branch \
    backup/hooks/pre-receive; do
    guarded "$path"
  done
  guarded middle 'ln -sfn scripts middle'
  guarded tools/hooks/post-commit 'mv tools aside'
  rm -rf conf aside
  guarded conf 'mkdir own; put own/second x; ln -s own conf'
  guarded conf/second 'mv own conf'
  lands 'put tools/other x; put scripts/other x; git -c core.hooksPath=/dev/null push -q backup main'
  exits 0 inside --protect '!/tools/hooks' 'put tools/hooks/pre-commit lifted'
  holds tools/hooks/pre-commit lifted

  # With the top as the directory of hooks, only they are guarded.
  git config core.hooksPath .
  guarded pre-commit
  lands 'put README x; put tools/hooks/pre-commit free'
}

named_by_the_user() {
  repository .
  put dotfile ''
  ln -s "$PWD/dotfile" ~/.more
  git config --global include.path .more
  git config --file ~/.work core.hooksPath hooks
  git config --global includeIf.gitdir:/elsewhere/.path '~/.work'
  guarded dotfile
  guarded hooks/pre-commit
  guarded later/hooks/pre-commit
  lands 'mkdir -p src/hooks; put src/hooks/use.ts x'
}

named_by_inner_repositories() {
  repository "$OUT/lib"
  repository .
  git -c protocol.file.allow=always submodule -q add "$OUT/lib" deps/lib
  git -C deps/lib config core.hooksPath ../../shared
  repository a/b/nested
  git -C a/b/nested config core.hooksPath tools
  mkdir apart
  git init -q --separate-git-dir "$PWD/apart/.bare" apart
  for path in shared/pre-commit a/b/nested/tools/pre-commit apart/.bare/hooks/pre-commit; do
    guarded "$path"
  done
  put deps/lib/origin "gitdir: $OUT/lib"
  guarded .git/modules/deps/lib/config 'git -C deps/lib config --remove-section remote.origin'
  lands 'git -C apart config user.name Other; git -C apart commit -q --allow-empty -m first; put a/tools x'
}

# This one runs in a mount.
named_meanwhile() {
  mkdir -p one two deep/er/three
  for path in {one,two,deep/er/three}/pre-commit four; do put "$path" before; done
  git -C "$SRC" config core.hooksPath one
  git config --global core.hooksPath "$SRC/two"
  git -C "$SRC/deep/er" config core.hooksPath three
  ln -s ../../four "$SRC/.git/hooks/pre-push"
  for path in {one,two,deep/er/three}/pre-commit four; do
    refused EPERM put "$path" after
  done
  git -C "$SRC" config --unset core.hooksPath
  eventually put one/pre-commit after
}

prepared_worktree() {
  repository .
  git config core.hooksPath tools/hooks
  lands 'git worktree add -q fine'
  guarded fine/tools/hooks/pre-commit
  inside 'git worktree add -q wt; mv wt/.git tie; mkdir -p wt/tools/hooks; sleep 0.3
    put wt/tools/hooks/pre-commit x; cp tie wt/.git'
  [[ ! -e wt/.git || ! -e wt/tools/hooks/pre-commit ]]
}

applied() {
  repository .
  program .git/hooks/pre-commit
  git remote add origin https://example.com/a
  git config core.hooksPath tools/hooks
  mkdir -p vendor/old
  put vendor/old/.envrc x
  rootbound run --preset none --overlay "$OUT/overlay" -- sh -c '
    mkdir -p tools/hooks vendor/app; echo x >tools/hooks/pre-commit; git config remote.origin.mirror true
    chmod 700 .git/hooks; echo x >vendor/app/.envrc; ln -s vendor/app app; ln -s vendor/old old'
  exits 1 rootbound apply --preset agent "$OUT/overlay"
  for path in tools/hooks/pre-commit .git/config .git/hooks vendor/app/.envrc old; do
    contains "$output" "$path: "
  done
  absent tools app
  rootbound run --preset none --overlay "$OUT/second" -- sh -c 'git remote remove origin; echo x >origin'
  exits 1 rootbound apply --preset agent "$OUT/second"
  contains "$output" "origin: "
}

undone() {
  repository .
  mkdir -p tools/hooks
  inside 'mv tools/hooks aside'
  program aside/pre-commit
  git config core.hooksPath tools/hooks
  exits 1 rootbound undo
  contains "$output" "git hook"
  absent tools/hooks/pre-commit
}

# A clone of $OUT/origin, and in $OUT/planted a repository with a hook.
clone_with_remote() {
  repository "$OUT/first"
  git clone -q --bare "$OUT/first" "$OUT/origin"
  git clone -q "$OUT/origin" .
  git init -q --bare "$OUT/planted"
  program "$OUT/planted/hooks/pre-receive"
}

redirected_pushes() {
  clone_with_remote
  git branch untracked
  git remote add fork https://example.com/fork
  git config --file "$OUT/more" remote.included.url https://example.com/included
  git config include.path "$OUT/more"
  for command in "remote add local $OUT/planted" "remote add local file://$OUT/planted" 'config remote.origin.mirror true' \
    'config remote.origin.push :colleague' 'config branch.main.remote fork' 'config branch.main.pushRemote fork' \
    'config remote.pushDefault fork' 'config branch.untracked.remote fork' 'config push.default matching' \
    'config remote.origin.fetch +refs/heads/x:refs/heads/untracked' 'config remote.included.url https://example.com/other'; do
    guarded .git/config "git $command"
  done
  git config extensions.worktreeConfig true
  put .git/config.worktree ''
  guarded .git/config.worktree 'git config --worktree remote.origin.pushurl https://example.com/other'
  put fork "gitdir: $OUT/planted"
  guarded .git/config 'git config --remove-section remote.fork'
}

removed_remote() {
  clone_with_remote
  lands 'git remote remove origin'
  mv "$SRC" "$SCRATCH/moved"
  cd "$SCRATCH/moved" || exit
  guarded .git/config "git remote add origin $OUT/planted"
  guarded .git/config 'git remote add origin https://example.com/other'
  guarded origin "put origin 'gitdir: $OUT/planted'"
  fails git push origin main
  absent "$OUT/ran"
  lands "git remote add origin $OUT/origin"
  git push -q origin main
}

replaced_repository() {
  repository lib
  git -C lib remote add origin https://example.com/a
  (cd lib && lands 'git remote remove origin')
  lands 'git init -q new; git -C new remote add origin https://example.com/other; rm -rf lib'
  fails inside 'python3 -c "import os; os.rename(\"new\", \"lib\")"'
  lands 'git init -q lib'
  guarded lib/.git/config 'git -C lib remote add origin https://example.com/other'

  # Another project at the same path starts afresh.
  cd "$SCRATCH" && rm -rf "$SRC" && mkdir "$SRC" && cd "$SRC" || exit
  lands 'git init -q lib; git -C lib remote add origin https://example.com/other'
}

# Git also looks for a remote at NAME.git.
remote_by_another_path() {
  clone_with_remote
  git remote add fork https://example.com/fork
  git remote add third https://example.com/third
  git worktree add -q w
  put fork.git "gitdir: $OUT/planted"
  put w/third "gitdir: $OUT/planted"
  for name in fork third; do guarded .git/config "git config --remove-section remote.$name"; done
  lands 'git remote remove origin'
  guarded origin.git "put origin.git 'gitdir: $OUT/planted'"
  guarded origin.git/HEAD
  if is_holding; then
    guarded .git/refs/remotes/z/hooks/pre-receive
  else
    exits 0 inside 'mkdir .git/logs/hooks; put .git/logs/hooks/update x'
    contains "$output" .git/logs/hooks/update
  fi
}

remote_in_the_root() {
  repository .
  git init -q --bare b
  git -C b config core.hooksPath hk
  git remote add origin ./b
  guarded b/hk/pre-receive
  guarded .git/config 'git config --remove-section remote.origin'
  fails inside 'rename .git x.git'
  lands 'git remote rename origin backup; git push -q backup main; mv b/objects b/aside'
  guarded b/hooks/pre-receive
}

tied_in_another_order() {
  repository .
  git config core.hooksPath h
  git worktree add -q w
  inside 'mkdir -p src/h .git/worktrees/x; put src/h/pre-commit x; cp .git/HEAD .git/worktrees/x
    put src/.git "gitdir: ../.git/worktrees/x"; put .git/worktrees/x/commondir ../..
    cp w/.git tie; rm w/.git .git/worktrees/w/commondir; sleep 0.05; mkdir w/h; put w/h/pre-commit x
    cp tie w/.git; put .git/worktrees/w/commondir ../..'
  for top in src w; do [[ ! -e $top/.git || ! -e $top/h/pre-commit ]]; done
}

git_dir_moved_aside() {
  git config --global core.hooksPath hk
  git config --global core.fsmonitor ./fsm
  for top in . inner; do
    git init -q $top
    program $top/s/check
    mkdir $top/hk
    ln -s ../s/check $top/hk/pre-commit
  done
  lands 'mv .git x.git; mv inner/.git inner/x.git'
  for path in s/check fsm src/fsm; do guarded $path; done
  lands 'mv x.git .git; put inner/s/check planted'
  for command in 'rename inner/x.git inner/.git' 'git init -q inner'; do
    fails inside "$command"
    contains "$output" "inner/"
    absent inner/.git
  done
  lands 'mkdir plain; put plain/f x; git init -q plain'
}

programs_in_commands() {
  repository .
  put package.json '{}'
  local n=0 script='' key value
  for key in pager.log remote.o.{receivepack,uploadpack} trailer.x.cmd {diff,merge}tool.x.{cmd,path} core.gitProxy \
    core.alternateRefsCommand gpg.ssh.defaultKeyCommand sendemail.{to,cc,header}Cmd; do
    git config "$key" "s/p$((++n))"
  done
  for value in 'sh @' '$(git rev-parse --show-toplevel)/@' '"$PWD/@"' 'sh -c "@ %f"' 'cat|@' 'cd s && ../@'; do
    n=$((n + 1))
    git config "filter.f$n.clean" "${value/@/s/p$n}"
  done
  mkdir s
  for ((; n > 0; n--)); do script+="put s/p$n x || true; "; done
  inside "$script"
  prints '' ls s
  if is_holding; then rootbound held drop; fi

  python3 -m venv --without-pip .venv
  git config filter.nb.clean "\"$PWD/.venv/bin/python3\" -m nbstripout"
  git config filter.p.clean 'prettier --config package.json'
  lands 'echo >>package.json; rm -rf .venv; python3 -m venv --without-pip .venv'
  contains "$output" "filter.nb.clean in .git/config has your git run packages"
}

# This one runs in a mount.
opened_before_it_was_named() {
  mkdir h
  exec 3>>h/pre-commit
  echo before >&3
  git -C "$SRC" config core.hooksPath h
  sleep 0.3
  if echo after >&3; then
    exec 3>&-
    eventually logged "h/pre-commit was open for writing"
  else
    holds "$SRC/h/pre-commit" before
  fi
}

# The same in a run, where an ordinary user has no passthrough.
opened_in_a_run() {
  repository .
  program h/pre-commit
  (eventually test -e opened && git config core.hooksPath h && sleep 0.3 && touch named) &
  exits 0 inside 'exec 3>>h/pre-commit; touch opened; eventually test -e named; refused EPERM eval "echo planted >&3"'
  wait $!
  contains "$output" h/pre-commit
  fails grep planted h/pre-commit
}

open_directories() {
  repository .
  chmod 755 .
  lands 'rm -r .git/hooks; umask 0; mkdir .git/hooks .github ready'
  prints $'775\n775\n777' stat -c %a .git/hooks .github ready
  fails inside 'rmdir .git/hooks; rename ready .git/hooks'
  fails inside 'chmod 777 .'
  prints 755 stat -c %a .
  mkdir .vscode
  put .vscode/settings.json '{}'
  lands 'chmod -R u+w .'
}

cloned_again() {
  for name in one two; do repository "$OUT/$name"; done
  hold+=(--add-ro "$OUT")
  repository .
  git remote add origin https://example.com/a
  lands "git clone -q $OUT/one c; git clone -q --bare $OUT/one b.git"
  exits 0 inside "rm -rf c b.git; git clone -q $OUT/two c; git clone -q --bare $OUT/two b.git"
  contains "$output" $'  b.git/config\n  c/.git/config\n'
  fails inside 'rm -rf .git; git init -q new; mv new/.git .; git remote add origin https://example.com/other'
  contains "$output" ".git/config"
}

private_cache() {
  lands 'mkdir .aider.tags.cache.v4; put .aider.tags.cache.v4/cache.db pickle'
  same "$output" ""
  rootbound held accept || true
  absent .aider.tags.cache.v4/cache.db
  lands 'holds .aider.tags.cache.v4/cache.db pickle'
}

everyday_remotes() {
  clone_with_remote
  git branch earlier
  git -C "$OUT/origin" branch theirs main
  git -C "$OUT/origin" update-ref refs/pull/1/head main
  git config --global url."$OUT/origin".insteadOf https://example.com/fork
  hold+=(--add "$OUT")
  lands 'git fetch -q; git switch -q --track origin/theirs; git push -qu origin earlier
    git remote add fork https://example.com/fork; git switch -qc feature --track origin/main; git push -qu fork feature
    git fetch -q origin refs/pull/1/head:patch; git switch -q patch
    for key in remote pushRemote; do git config branch.patch.$key https://example.com/fork; done
    git config branch.patch.merge refs/heads/patch; git config remote.origin.gh-resolved base
    git remote rename origin upstream; git branch -D theirs; git clone -q https://example.com/fork inner'
  lands 'git remote add own https://example.com/typo; git remote set-url own https://example.com/right
    git config --add remote.own.fetch "+refs/merge-requests/*/head:refs/merge-requests/*"'
  prints fork git config branch.feature.remote
  prints upstream git config branch.main.remote
  lands 'rm -rf inner; git clone -q https://example.com/fork inner'
  exits 0 inside 'git clone -q . copy; git -C copy pull -q; git clone -q --mirror . mirror.git; rm -rf copy mirror.git'
  [[ $output != *"rootbound: held"* ]]
}

closed_directories() {
  repository .
  program .git/hooks/pre-commit
  program tools/hooks/pre-commit
  program .husky/pre-commit
  git config core.hooksPath tools/hooks
  for dir in .git/hooks tools/hooks .husky; do
    for mode in 600 700 777; do guarded $dir "chmod $mode $dir"; done
    fails inside "setfacl -m u:1:rwx $dir"
    fails inside "setfacl -d -m u:1:rwx $dir"
  done
  for dir in .git tools; do guarded $dir "chmod 600 $dir"; done
  guarded .git/hooks 'setfacl -m u::rw .git/hooks'
  lands 'chmod 700 tools .git; chmod 600 .git/logs; chmod 755 .git/logs .git/hooks
    git init -q made; chmod -R go-rx made/.git/hooks'
  if is_holding; then lands 'cp -a made copied'; fi
}

held_mode() {
  repository .
  program .git/hooks/pre-commit
  inside 'rm -r .git/hooks; mkdir -m 600 .git/hooks'
  prints 755 stat -c %a .git/hooks
  rootbound held drop
  lands 'chmod 700 .git/hooks; chmod 755 .git/hooks'
  inside 'chmod 700 .git/hooks; ls .git/hooks/pre-commit'
  contains "$(rootbound held diff)" 700
  rootbound held accept
  prints 700 stat -c %a .git/hooks
  lands true
}

guarded_roots() {
  repository .
  git config core.hooksPath tools/hooks
  mkdir -p .husky .github tools/hooks .ssh .claude/worktrees/w other
  lands 'ln -s .git/hooks app'
  (cd app && guarded pre-commit && contains "$(inside true 2>&1)" "guards all of .git/hooks")
  (cd .husky && guarded pre-commit)
  (cd .github && guarded hooks/start.json && lands 'put CODEOWNERS x')
  (cd tools && guarded hooks/pre-commit && lands 'put other x')
  (cd tools/hooks && guarded pre-commit)
  (cd .claude/worktrees/w && lands 'put f x')
  put .ssh/config secret
  (cd .ssh && inside 'absent config')
  (cd other && inside --add "$SRC/.git/hooks" "put $SRC/.git/hooks/pre-commit x || true")
  absent .git/hooks/pre-commit
  (cd .husky && inside --protect '!*' 'put pre-commit meant')
  holds .husky/pre-commit meant
}

links_into_packages() {
  mkdir -p app deep/er
  guarded vendor/app/.envrc 'mkdir vendor; mv app vendor; ln -s vendor/app app; echo x >app/.envrc'
  lands 'mkdir -p node_modules/{a,b}; ln -s ../../node_modules/a deep/er/a; put node_modules/b/.envrc x
    put node_modules/a/index.js x; ln -s b node_modules/c; ln -s ../node_modules/b node_modules/d'
  guarded node_modules/a/.envrc
  for command in 'ln -s node_modules/b b' 'ln -s node_modules/c b' 'rename node_modules/d deep/b' \
    'ln -P node_modules/d deep/b' 'ln -s node_modules/e later; ln -s b node_modules/e'; do
    fails inside "$command"
    contains "$output" node_modules/b/.envrc
  done
  absent b deep/b later/.envrc
  fails inside 'mkdir vendor/outer; ln -s ../../node_modules/b vendor/outer/src; ln -s vendor/outer outer'
  contains "$output" node_modules/b/.envrc
  lands 'mkdir node_modules/f; ln -sfn ../../node_modules/f vendor/outer/src; ln -s vendor/outer outer'
  guarded node_modules/f/.envrc
}

false_clone() {
  repository .
  mkdir app
  put app/code x
  exits 0 inside 'mv app/code .; git init -q app; cd app
    git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),.claude/settings.json"
    git checkout-index -a; rm -rf .git; mv ../code .; git init -q --bare ../made; mv ../made ../bare'
  contains "$output" $'come with new repositories in '"$SRC"$'\n  app/.claude\n  bare/HEAD\n'
}

targets_of_links() {
  mkdir -p config shared/claude meta deep/service .vscode
  for file in config/{vars,vars~,.vars.swp} deep/service/values; do put "$file" secret; done
  put editor.json '{}'
  put .envrc 'has nix && use flake'
  ln -s config/vars .env
  ln -s values deep/service/.env
  ln -s shared/claude .claude
  ln -s meta .github
  ln -s ../editor.json .vscode/settings.json
  inside 'absent config/vars deep/service/values; mv config moved || true; mv deep higher || true; fails grep -r secret .'
  if is_holding; then rootbound held drop; fi
  for path in shared/claude/settings.json meta/hooks/start.json editor.json flake.nix; do guarded "$path"; done
  lands 'mkdir meta/workflows; put meta/workflows/ci.yml x; put shared/flake.nix x'
  inside --hide '!/.env' 'holds .env secret'

  # What git tracks of the target is no secret.
  repository .
  git add config/vars
  put config/vars newer
  if is_holding; then inside 'holds config/vars secret'; fi
}

logins() {
  repository .
  for file in .netrc .git-credentials .pypirc .env~ '#.env#' .prod.env.swp id_rsa.bak~; do put "$file" hunter2; done
  exits 0 inside 'fails grep -r hunter2 .'
  same "$output" ""
  put .npmrc '//registry.example/:_authToken=hunter2'
  git remote add origin https://me:hunter2@example.com/a
  exits 0 inside true
  contains "$output" ".npmrc holds a token"
  contains "$output" "remote.origin.url in .git/config holds a token"
  [[ $output != *hunter2* ]]
  [[ $(inside --hide /.npmrc true 2>&1) != *npmrc* ]]
}

jujutsu() {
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
}

mercurial() {
  lands 'hg init mercurial; cd mercurial; put f 1; hg commit -qAm one -u a'
  contains "$(hg -R mercurial log)" one
  guarded mercurial/.hg/hgrc
}
