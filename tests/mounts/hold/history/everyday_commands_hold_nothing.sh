. "$SCRIPTS/prelude.sh"
chmod 600 .env.production
quiet 'git switch -q other'
holds .vscode/settings.json 2; holds .env.production A=2
prints 600 stat -c %a .env.production
quiet 'git reset -q --hard bare'
absent .vscode .mcp.json .env.production
quiet 'git reset -q --hard ORIG_HEAD; git switch -q main'
quiet 'git checkout -q other -- .vscode; grep -q 2 .vscode/settings.json; git reset -q --hard'
quiet 'git bisect start other bare >/dev/null; git bisect run test ! -e .mcp.json >/dev/null; git bisect reset 2>/dev/null'
quiet 'git switch -qc work; echo w >w; git add w; git commit -qm w; git rebase -q other'
holds .mcp.json 2
quiet 'git switch -q main; git merge -q --no-edit --no-ff work; git revert --no-edit -m 1 HEAD -n; git reset -q --hard'
quiet 'echo x >f; git stash -q; git switch -qd bare; git stash drop -q'
absent .vscode
quiet 'git switch -q main'

put .git/info/exclude .claude/worktrees
quiet 'git worktree add -q .claude/worktrees/w other'
holds .claude/worktrees/w/.vscode/settings.json 2
prints "" git -C .claude/worktrees/w status --porcelain

# What the user has accepted, and the user's edit that a run has committed.
agent 'git switch -qc tools; echo mine >.mcp.json; git commit -qam tools'
rootbound held diff
rootbound held accept
put .vscode/settings.json edited
quiet 'git commit -qam edit; git switch -q main'
quiet 'git switch -q tools'
holds .mcp.json mine; holds .vscode/settings.json edited

git clone -q --bare . "$OUT/library"
git -c protocol.file.allow=always submodule add -q "$OUT/library" lib
commit library
quiet 'git -C lib switch -qd origin/other; git commit -qam older'
holds lib/.mcp.json 2
