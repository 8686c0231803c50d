. "$SCRIPTS/prelude.sh"

own=.devcontainer/devcontainer.json
project; git update-index --skip-worktree $own
plain 'echo touch ran >>.husky/pre-commit; git commit -qnam hook' --hold; prints "$own .husky/pre-commit" bits
plain "prints 'S $own' git ls-files -v $own; git revert -n HEAD; git commit -qnm back" --hold; prints $own bits

# After a drop the version is still in HEAD. The message names both ways out.
plain 'echo touch ran again >>.husky/pre-commit; git commit -qnam hook' --hold
exits 0 rootbound held drop; contains "$output" .husky/pre-commit; contains "$output" --in-git
contains "$output" --no-skip-worktree
everyday
git update-index --no-skip-worktree .husky/pre-commit; git commit -qm mine .husky/pre-commit
git update-index --skip-worktree .husky/pre-commit
rootbound held; prints "$own .husky/pre-commit" bits

# Git hands the bit on to the entry that takes the place of ours.
project
plain 'stage .husky/pre-commit; git commit -qnm hook'; git reset -q HEAD~; prints .husky/pre-commit bits
plain 'prints "H .husky/pre-commit" git ls-files -v .husky'; prints "" bits

project
plain 'stage .husky/pre-commit; git commit -qnm hook'
rootbound held diff --in-git >/dev/null; rootbound held accept --in-git; prints "" bits

# The host has an index for the sake of the marks alone, and that keeps nothing from working.
project
plain 'stage .envrc; git commit -qnm envrc; rm .git/index; absent .git/index'; prints .envrc bits
git reset -q --hard; absent .envrc
plain 'git clone -qn . copy; git -C copy checkout -q main; prints "" git -C copy status --porcelain
    git clone -qn . unused; rm -rf unused' --hold
