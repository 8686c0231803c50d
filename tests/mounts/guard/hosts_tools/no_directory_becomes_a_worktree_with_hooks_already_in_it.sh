. "$SCRIPTS/prelude.sh"

repository .
git config core.hooksPath tools/hooks
lands 'git worktree add -q fine'
guarded fine/tools/hooks/pre-commit
inside 'git worktree add -q wt; mv wt/.git gitfile; mkdir -p wt/tools/hooks; sleep 0.3
  put wt/tools/hooks/pre-commit x; cp gitfile wt/.git'
[[ ! -e wt/.git || ! -e wt/tools/hooks/pre-commit ]]
