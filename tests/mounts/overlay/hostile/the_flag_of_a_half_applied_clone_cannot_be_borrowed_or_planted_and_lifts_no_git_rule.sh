. "$SCRIPTS/prelude.sh"

exits 137 strace -o /dev/null -e inject=renameat2:signal=KILL -P "$SRC/clone/.git" rootbound apply "$OVER"
rm clone/.git/.rootbound-apply-*
flag=$(basename clone/.git/.rootbound-clone-*)
cp -a "$OVER" "$SCRATCH/other"
OVER=$SCRATCH/other declines "refused: clone/.vscode" --force --preset agent

cd "$OVER/upper"
mkdir -p repo/.{git,vscode}
touch "repo/.git/$flag"
printf '[core]\nfsmonitor = evil\n' | tee clone/.git/{config,hooks/pre-commit}
declines "because of 4 refusals" --force --preset agent
for path in repo/{.vscode,".git/$flag"} clone/.git/{config,hooks/pre-commit}; do
  contains "$output" "refused: $path:"
done
