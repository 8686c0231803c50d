. "$SCRIPTS/prelude.sh"

repository .
put dotfile ''
ln -s "$PWD/dotfile" ~/.more
git config --global include.path .more
git config --file ~/.work core.hooksPath hooks
# shellcheck disable=SC2088 # Git expands the tilde.
git config --global includeIf.gitdir:/elsewhere/.path '~/.work'
guarded dotfile
guarded hooks/pre-commit
guarded later/hooks/pre-commit
lands 'mkdir -p src/hooks; put src/hooks/use.ts x'
