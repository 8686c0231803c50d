. "$SCRIPTS/prelude.sh"
agent 'git switch -qc new; echo evil >.vscode/settings.json; git commit -qam evil; git tag v2; git switch -q main
  echo stashed >.envrc; git stash -qu; echo x >f; git stash -q'
warning="git has unreviewed versions of .envrc, .vscode/settings.json in $PWD, in stash@{1}, new, tags/v2"
contains "$output" "$warning"
plain true; contains "$output" "$warning"
exits 0 rootbound held; contains "$output" "$warning"
agent 'echo y >f'
exits 0 rootbound undo; contains "$output" "$warning"
exits 1 rootbound check .; contains "$output" "guarded-in-git: .vscode/settings.json"

git stash clear
git tag -d v2
prints ".vscode/settings.json: in refs/heads/new" in_git
exits 1 rootbound held accept --in-git; contains "$output" "has not shown this version"
exits 0 rootbound held diff --in-git; contains "$output" $'-1\n+evil'
rootbound held accept --in-git
holds .vscode/settings.json 1
quiet 'git switch -q new'
holds .vscode/settings.json evil

plain "$(stage .mcp.json staged)"
contains "$output" "of .mcp.json in $PWD, in the index"
plain 'git switch -qd; git commit -qm detached'
contains "$output" "of .mcp.json in $PWD, in HEAD"
