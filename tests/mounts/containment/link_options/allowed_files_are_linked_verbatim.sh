. "$SCRIPTS/prelude.sh"

holds old tool
mkdir -p a/venv
for name in tool to-allowed missing; do
    ln -s "$OUT/bin/$name" a/venv/$name
    prints "$OUT/bin/$name" readlink a/venv/$name
    prints "$OUT/bin/$name" readlink "$STORE/a/venv/$name"
done
ln -s tool a/venv/chain
rename2 a/venv venv
holds venv/chain tool
holds venv/to-allowed real
