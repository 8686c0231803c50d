. "$SCRIPTS/prelude.sh"

cd "$OVER/upper"
for top in .vscode .claude/commands .ssh empty; do
  mkdir -p $top/{.git,.vscode}; touch $top/{tasks.json,.vscode/tasks.json}
done
mkdir -p .github/{.git,hooks}; touch .github/hooks/start.json
declines "refused: .vscode/tasks.json" --force --preset agent
contains "$output" "refused: .github/hooks/start.json"
for top in .vscode .claude/commands .ssh; do
  for path in $top/{.git,tasks.json,.vscode/tasks.json}; do contains "$output" "refused: $path:"; done
done
rootbound apply "$OVER" --preset agent empty
test -f "$SRC/empty/.vscode/tasks.json"
