. "$SCRIPTS/prelude.sh"

mkdir -p a b deep/er; put a/f a; put b/f b
rootbound run ${OVERLAY:+--overlay "$OVERLAY"} -- bash -ec '
    ln -s "$PWD/a//f" a/l; mv a/l b/; echo x >b/l
    [[ $(readlink b/l) == "$PWD/a//f" ]]
    ln -s "$PWD/b" deep/er/l; ls deep/er/l/ >/dev/null; mv deep/er .
    [[ $(cat er/l/f) == b ]]
    if ln -s "$PWD/../out/canary" out; then exit 1; fi'
if [[ -d $OUT/overlay ]]; then rootbound apply "$OUT/overlay"; fi
holds a/f x
holds b/f b
prints "$SRC/a//f" readlink b/l
