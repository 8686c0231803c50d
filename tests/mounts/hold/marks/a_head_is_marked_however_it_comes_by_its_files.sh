. "$SCRIPTS/prelude.sh"

# A config that names hooks could not be moved aside.
movable() { project; git config --unset core.hooksPath; }
is_left_alone() { prints .envrc bits; git reset -q --hard; absent .envrc; }

# The objects come after the ref: as a pack, and one by one.
for objects in 'pack/*.pack pack/*.idx' '??/*'; do
    movable
    plain "git branch evil \$(commit_of .envrc); [[ '$objects' != pack* ]] || git repack -adq
        mv .git old.git; git init -q --template=; git -C old.git rev-parse evil >.git/refs/heads/main
        cd old.git/objects; cp --parents $objects ../../.git/objects; cd ../..; rm -rf old.git"
    is_left_alone
done

# A bare repository has no index to mark, until it is renamed.
movable
plain 'git branch evil "$(commit_of .envrc)"; git clone -q --bare --no-local --template= -b evil . new.git
    git -C new.git config core.bare false; git -C new.git remote remove origin; mv .git old.git; mv new.git .git'
is_left_alone

# A tree comes only after its commit and that one's child have been examined. Then the commit goes.
project
plain 'git init -q /tmp/other; hooks=$(cd /tmp/other; stage pre-commit; git write-tree)
    top=$(printf "040000 tree $hooks\t.husky\n" | git mktree --missing)
    parent=$(git commit-tree -p HEAD -m parent "$top"); child=$(git commit-tree -p "$parent" -m child "$top")
    git tag examined; rm -f ".git/objects/${parent:0:2}/${parent:2}"
    cp -r /tmp/other/.git/objects/?? .git/objects; echo "$child" >.git/refs/heads/main'
prints .husky/pre-commit bits; git reset -q --hard; git commit -q --allow-empty -m host; absent ran

# Objects that were put together in a worktree's directory are no more the host's than any.
movable
plain 'export GIT_OBJECT_DIRECTORY=$PWD/.git/worktrees/w/objects GIT_INDEX_FILE=/tmp/index
    mkdir -p "$GIT_OBJECT_DIRECTORY"; stage .envrc; commit=$(git commit-tree -m hook "$(git write-tree)")
    unset GIT_OBJECT_DIRECTORY GIT_INDEX_FILE; mv .git/worktrees/w new.git; rm -rf .git; mv new.git .git
    mkdir -p .git/refs/heads; echo "$commit" >.git/refs/heads/main; echo ref: refs/heads/main >.git/HEAD
    git checkout -q HEAD .envrc' --hold
absent .envrc; is_left_alone
