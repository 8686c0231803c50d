. "$SCRIPTS/prelude.sh"

for target in {"$PWD","$SRC",/workspace}/a/f "$PWD/b/../a//f"; do
    ln -s "$target" a/l
    prints "$SRC/a/f" readlink "$STORE/a/l"
    for move in "a/l b/l" "b/l c/d/l" "c/d/l l" "l b/l"; do
        # shellcheck disable=SC2086 # It is two paths.
        mv $move
        put "${move#* }" "$move"
        holds a/f "$move"
    done
    rm b/l
done
holds b/f b
