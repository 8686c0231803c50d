. "$SCRIPTS/prelude.sh"

mkdir b
put f inside
for target in ../f .././f ..//f ./../f ../b/ ../b/. . .. ../ ../later ../no/such/path; do
    ln -sT "$target" b/l
    prints "$target" readlink b/l
    prints "$target" readlink "$STORE/b/l"
    prints "${#target}" stat -c %s b/l
    rm b/l
done
ln -s .././f b/file
holds b/file inside
ln -s ../later b/early
refused ENOENT cat b/early
put later arrived
holds b/early arrived
