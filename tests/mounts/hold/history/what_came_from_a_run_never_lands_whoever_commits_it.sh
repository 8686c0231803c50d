. "$SCRIPTS/prelude.sh"
# stays_held COMMIT: a run switches there, and the host's files stay as on main.
stays_held() {
  rootbound held drop &>/dev/null
  git switch -qf main
  agent "git switch -qd $1"
  holds .vscode/settings.json 1
  prints .vscode/settings.json waiting
  agent 'git switch -q main'
}
# by_the_host COMMIT: another commit with its tree.
by_the_host() { git commit-tree -p main -m copy "$1^{tree}"; }

agent 'git switch -qc held; echo held >.vscode/settings.json; git commit -qam held; git switch -q main'
stays_held held
stays_held "$(by_the_host held)"

# No ref ever leads to these. The last has content that the host has at another path.
for text in bare 0; do
  plain "export GIT_INDEX_FILE=/tmp/index; git read-tree main; $(stage .vscode/settings.json $text)
    git commit-tree -p main -m x \$(git write-tree) >.git/made"
  stays_held "$(by_the_host "$(cat .git/made)")"
done

plain "$(stage .vscode/settings.json staged); git write-tree >.git/made; git reset -q"
stays_held "$(git commit-tree -p main -m copy "$(cat .git/made)")"

agent 'git switch -qc removal; git rm -q .vscode/settings.json; git commit -qm removal'
holds .vscode/settings.json 1
git update-ref refs/heads/removal "$(by_the_host removal)"
agent 'git switch -qd'
holds .vscode/settings.json 1
rootbound held drop
git switch -qf main

rootbound run --overlay "$OUT/overlay" -- bash -ec "export GIT_INDEX_FILE=/tmp/index; git read-tree main
  $(stage .vscode/settings.json applied); git branch applied \$(git commit-tree -p main -m x \$(git write-tree))"
exits 0 rootbound apply "$OUT/overlay"
contains "$output" applied
stays_held "$(by_the_host applied)"

# A repack brings every commit anew, and changes nothing of this.
agent 'git gc -q; git switch -q other'
holds .vscode/settings.json 2
stays_held held
