. "$SCRIPTS/prelude.sh"

repository ../main; echo private >../main/untracked; git -C ../main worktree add -q ../tree; cd ../tree
inside '
    echo 1 >f; git add f; git commit -qm second; echo 2 >f; git stash -q; git config user.name Other
    git=$SCRATCH/main/.git
    absent "$SCRATCH/main/untracked"
    for file in .git "$git"/{hooks/pre-commit,config,worktrees/tree/{commondir,gitdir}}; do
        refused EPERM put "$file" planted
    done
    fails git config core.fsmonitor planted'
prints second git -C ../main log -1 --format=%s tree
for flags in --read-only '--protect .git' '--read-only --add-ro ../main'; do
    # shellcheck disable=SC2086 # It is a list of flags.
    inside $flags 'git log -1; refused EROFS git commit --allow-empty -m third'
done
inside --add ../main 'git commit --allow-empty -m third'
