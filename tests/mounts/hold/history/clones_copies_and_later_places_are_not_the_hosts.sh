. "$SCRIPTS/prelude.sh"
git gc -q
agent 'git clone -q --no-local . nested; git -C nested switch -q other'
absent nested/.vscode/settings.json nested/.mcp.json
contains "$output" "unreviewed versions of nested/.env.production, nested/.mcp.json"
agent 'mv nested moved'
contains "$output" "unreviewed versions of moved/.env.production"
agent 'rm -rf moved'
[[ $output != *warning* ]]

agent 'git switch -qc new; echo evil >.mcp.json; mkdir tools; echo evil >tools/pre-push; git add -A; git commit -qm x; git switch -q main'
git branch copy "$(git commit-tree -p main -m copy 'new^{tree}')"
git branch -qD new
prints ".mcp.json: in refs/heads/copy" in_git

cp -r . "$OUT/copy"
(
  cd "$OUT/copy"
  agent 'git switch -q copy'
  absent .mcp.json
)

agent 'rm -rf .git'
rootbound undo
git config core.hooksPath tools
prints $'.mcp.json: in refs/heads/copy\ntools/pre-push: in refs/heads/copy' in_git
agent 'git switch -q copy'
absent .mcp.json tools/pre-push
