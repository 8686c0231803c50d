. "$SCRIPTS/prelude.sh"
agent 'git switch -qc feature; echo new >.mcp.json; git add -A; git commit -qm mcp; echo draft >.envrc'
git switch -q main
agent 'test ! -e .mcp.json; rm .envrc; echo 1 >f; git add -A; git commit -qm next'
fails git cat-file -e main:.mcp.json
prints "" waiting
prints ".mcp.json: in refs/heads/feature" in_git

agent 'git switch -q feature; grep -q new .mcp.json'
prints .mcp.json waiting
absent .mcp.json

# What differs from its commit, or has lost that, is kept.
agent 'echo more >>.mcp.json'
git switch -q main
prints .mcp.json waiting
agent 'git add -A; git commit -qm again'
git reset -q HEAD~
prints .mcp.json waiting
