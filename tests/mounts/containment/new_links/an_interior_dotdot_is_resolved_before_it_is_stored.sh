. "$SCRIPTS/prelude.sh"

mkdir -p a/b d
put f top
put a/f nested
ln -s a/b deep
ln -s d/../f plain
ln -s deep/../f indirect
prints f readlink "$STORE/plain"
prints a/f readlink "$STORE/indirect"
rmdir d
ln -s . d
holds plain top
holds indirect nested
