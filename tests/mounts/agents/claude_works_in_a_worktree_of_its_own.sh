. "$SCRIPTS/prelude.sh"

# The project has settings and a hook, which the new worktree gets from the user's own commit.
mkdir .claude .husky .vscode
put .claude/settings.json {}; put .vscode/settings.json {}; put .husky/pre-commit true; chmod +x .husky/pre-commit
echo .claude/worktrees >>.gitignore
put step.sh 'git add note$1.txt && git commit -qm "note $1"; echo edited >>.gitignore; echo {} >.mcp.json'
git add -A; git commit -qm settings; git config core.hooksPath .husky

export ANTHROPIC_API_KEY=$KEY ANTHROPIC_BASE_URL=$URL
tree=$SRC/.claude/worktrees/feat
exits 0 rootbound agent claude -- --worktree feat --allowedTools=Bash,Write -p "task 1 in $tree"
contains "$output" 'done with 1'

# The host sees the commit and the edit. Only a new file of settings waits, and claude's own change to the hooks path.
prints 'written 1' git show worktree-feat:note1.txt
prints ' M .gitignore' git -C "$tree" status --porcelain
holds "$tree/.husky/pre-commit" true
same "$(rootbound held --json | grep '"path"' | xargs)" 'path: .claude/worktrees/feat/.mcp.json, path: .git/config,'
contains "$(rootbound held diff .git/config)" "hooksPath = $SRC/.husky"
prints '' git status --porcelain
