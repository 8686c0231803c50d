. "$SCRIPTS/prelude.sh"

# reviewed FILE SCRIPT: the script makes the host obey FILE.
reviewed() {
    agent "$(program "$1" first); $2"; declines "$1"
    exits 0 rootbound held list; contains "$output" "warning: $1: "; declines "$1"
    shows "$1" '+: first'; agent "$(program "$1" second)"; declines "$1"
    contains "$(rootbound held diff --json)" '+: second'; rootbound held accept; prints '' waiting
}
reviewed pc 'ln -s ../../pc .git/hooks/pre-commit'
reviewed h/pre-commit 'git config core.hooksPath h'
reviewed bin/monitor 'git config core.editor bin/monitor'
reviewed settings/tasks.json 'ln -s settings .vscode'
reviewed flake.nix 'put .envrc "use flake"'
