. "$SCRIPTS/prelude.sh"
git worktree add -q clean other
quiet 'git worktree remove clean'
absent clean .git/worktrees/clean

# A directory lists its files in any order.
git worktree add -q ordered other
quiet 'rm -r ordered; cd .git/worktrees; rm -f ordered/reftable/*.ref; rm ordered/index; rm -r ordered'
absent ordered

# The user's uncommitted work stays, and so does all of a worktree that has only lost its `.git`.
git worktree add -q edited other
git worktree add -qd broken other
put edited/.mcp.json mine
agent 'git worktree remove --force edited; rm broken/.git broken/.mcp.json'
holds edited/.mcp.json mine; absent edited/.vscode
holds broken/.mcp.json 2
