. "$SCRIPTS/prelude.sh"

repository .
mkdir -p tools/hooks
inside 'mv tools/hooks aside'
program aside/pre-commit
git config core.hooksPath tools/hooks
exits 1 rootbound undo
contains "$output" "git hook"
absent tools/hooks/pre-commit
