. "$SCRIPTS/prelude.sh"

mkdir -p sub '../out/a [b]'; echo secret | tee sub/secret '../out/a [b]/secret'
inside --add sub --hide /sub/secret 'absent sub/secret; touch sub/f'
exits 2 inside --add-ro sub true; contains "$output" --protect
exits 2 inside --add-ro . true
exits 2 inside --add .. true; contains "$output" "because it contains $SRC"
inside '../out/a [b]' --add-ro "$OUT" --hide /secret '
    touch f; absent secret; holds ../canary outside; refused EROFS touch ../f'
# Replacing the inner directory takes its mount off.
mkdir ../out/inner
inside ../out/inner --add-ro "$OUT" --hide /secret '
    touch ready; cd /
    eventually test -e "$OUT/replaced"; eventually ls "$OUT/inner"; absent "$OUT/inner/secret"' & run=$!
eventually test -e ../out/inner/ready
rm -r ../out/inner; mkdir ../out/inner; touch ../out/inner/secret ../out/replaced; wait $run
contains "$(rootbound run '../out/a [b]' --add-ro "$OUT" --add "$SRC" -- echo ran)" ran
