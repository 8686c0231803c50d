. "$SCRIPTS/prelude.sh"
git worktree add -q "$OUT/linked" -b linked
cd "$OUT/linked"
quiet 'git switch -q other'
holds .vscode/settings.json 2
quiet 'git switch -qd bare'
absent .vscode

agent 'git switch -qc new; echo evil >.mcp.json; git add -A; git commit -qm evil'
contains "$output" "unreviewed versions of .mcp.json in $PWD, in new"
absent .mcp.json
cd "$SRC"
prints ".mcp.json: in refs/heads/new" in_git
