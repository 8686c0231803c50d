. "$SCRIPTS/prelude.sh"

repository ../main; git -C ../main worktree add -q ../tree; git -C ../main worktree add -q "$SRC/nested"
rm -r nested; ln -s . nested
mkdir -p fake/{objects,worktrees/w}; touch fake/HEAD
echo "$SRC/.git" >fake/worktrees/w/gitdir; echo "$SCRATCH/main/.git" >fake/worktrees/w/commondir
for target in "$SCRATCH"/main/.git{,/worktrees/{tree,nested}} "$OUT"; do
    echo "gitdir: $target" >.git
    exits 0 inside 'absent "$SCRATCH/main" "$OUT"'; contains "$output" "will not find"
done
echo "gitdir: fake/worktrees/w" >.git; inside 'absent "$SCRATCH/main"'
touch fake/.env; inside --read-only 'absent fake/.env'
rm .git; mkfifo .git; inside true
