. "$SCRIPTS/prelude.sh"

git init -q made
cd made
git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),a.env"
git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),.env"
put "$SRC/made/.env" secret
fails git checkout-index -f .env
absent .env
rm "$SRC/made/.env"

git checkout-index a.env
holds a.env x
refused EPERM rename2 ../made ../guarded
rm a.env
put "$SRC/made/a.env" secret
absent a.env
