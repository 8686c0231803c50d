. "$SCRIPTS/prelude.sh"

repository .
git config core.hooksPath h
git worktree add -q w
inside 'mkdir -p src/h .git/worktrees/x; put src/h/pre-commit x; cp .git/HEAD .git/worktrees/x
  put src/.git "gitdir: ../.git/worktrees/x"; put .git/worktrees/x/commondir ../..
  cp w/.git gitfile; rm w/.git .git/worktrees/w/commondir; sleep 0.05; mkdir w/h; put w/h/pre-commit x
  cp gitfile w/.git; put .git/worktrees/w/commondir ../..'
for top in src w; do [[ ! -e $top/.git || ! -e $top/h/pre-commit ]]; done
