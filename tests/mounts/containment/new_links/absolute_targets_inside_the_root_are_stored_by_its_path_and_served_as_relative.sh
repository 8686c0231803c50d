. "$SCRIPTS/prelude.sh"

mkdir -p a/b
put f inside
ln -s "$PWD/f" a/b/by-mount
ln -s "$SRC/f" a/b/by-root
for link in a/b/by-{mount,root}; do
    prints "$SRC/f" readlink "$STORE/$link"
    prints ../../f readlink "$link"
    prints 7 stat -c %s "$link"
    holds "$link" inside
done
ln -sT "$PWD" a/top
holds a/top/f inside
ln -s "$PWD/later" dangling
put later arrived
holds dangling arrived
