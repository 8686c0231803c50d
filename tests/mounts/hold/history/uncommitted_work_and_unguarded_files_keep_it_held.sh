. "$SCRIPTS/prelude.sh"
put .vscode/settings.json uncommitted
put .env.production A=real
agent 'git stash -q; git switch -qd bare'
holds .vscode/settings.json uncommitted; holds .env.production A=real
agent 'git switch -q main; git stash pop -q'
same "$(waiting)$(in_git)" ""

# A right guess at the secret changes nothing.
agent 'git switch -qc guess; echo A=real >.env.production; git commit -qm guess .env.production; git checkout -q other -- .env.production'
holds .env.production A=real
agent 'git switch -qf main'
git restore .
git branch -qD guess

# The user's link leads to a file that the run has written.
git switch -qc linking
ln -s tools/env .envrc; commit link
git switch -q main
agent 'mkdir tools; echo evil >tools/env; git switch -q linking'
absent .envrc
prints .envrc waiting
