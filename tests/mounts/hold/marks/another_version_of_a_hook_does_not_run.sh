. "$SCRIPTS/prelude.sh"

project
plain 'echo touch ran >>.husky/pre-commit; git commit -qnam hook' --hold
everyday; prints .husky/pre-commit bits; contains "$(git show HEAD:.husky/pre-commit)" 'touch ran'
plain 'prints "" git status --porcelain; prints "H .husky/pre-commit" git ls-files -v .husky' --hold
fails git switch -q --detach "$(git rev-list --max-parents=0 HEAD)"
rootbound held accept; prints "" bits; prints "" git status --porcelain

# What is only staged waits outside the host's index, and comes back with the review.
project
plain 'echo touch ran | tee -a .husky/pre-commit >.husky/post-commit; chmod +x .husky/*; git add -A' --hold
everyday
plain "prints $'A  .husky/post-commit\nM  .husky/pre-commit' git status --porcelain" --hold
rootbound held accept; prints $'A  .husky/post-commit\nM  .husky/pre-commit' git status --porcelain

project
plain 'stage .husky/pre-commit; git commit -qnm hook; stage .husky/post-commit; stage .husky/pre-commit'
everyday

# From a linked worktree, the main work tree is out of sight.
project; main=$PWD; git worktree add -q "$OUT/linked"; cd "$OUT/linked"
plain "stage .husky/pre-commit; git commit -qnm hook; git update-ref refs/heads/main HEAD
    GIT_INDEX_FILE=$main/.git/index stage .husky/post-commit"
everyday; cd "$main"; everyday; prints .husky/pre-commit bits

# A sparse index names a directory by its tree alone.
project
plain 'stage .husky/post-commit; mkdir other; touch other/file; git add other
    git sparse-checkout set --sparse-index other .devcontainer 2>/dev/null || true' --hold
prints "" git config --default "" core.sparseCheckout
git stash -q; git stash pop -q || true; git commit -q --allow-empty -m host; absent ran

# With this setting, the host's git add would stage the file as one in .husky.
project
plain 'mkdir .HUSKY; echo touch ran >.HUSKY/post-commit; chmod +x .HUSKY/*; fails git config core.ignoreCase true'
everyday

# In this encoding, the host's git would write the hook's lines as paths that a caller can make.
project
plain 'echo "pre-commit working-tree-encoding=UTF-7" >attributes; fails cp attributes .gitattributes
    git update-index --add --cacheinfo "100644,$(git hash-object -w attributes),.gitattributes"; git commit -qnm text'
prints .gitattributes bits; git reset -q --hard; absent .gitattributes; holds .husky/pre-commit '#!/bin/sh'
