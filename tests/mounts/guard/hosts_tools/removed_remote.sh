. "$SCRIPTS/prelude.sh"

clone_with_remote
lands 'git remote remove origin'
mv "$SRC" "$SCRATCH/moved"
cd "$SCRATCH/moved"
guarded .git/config "git remote add origin $OUT/planted"
guarded .git/config 'git remote add origin https://example.com/other'
guarded origin "put origin 'gitdir: $OUT/planted'"
fails git push origin main
absent "$OUT/ran"
lands "git remote add origin $OUT/origin"
git push -q origin main
