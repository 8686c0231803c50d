. "$SCRIPTS/prelude.sh"

fails git clone -q "$OUT/project" .github
absent .github/hooks
rm -rf .github

git clone -qn "$OUT/project" later
rename2 later .github
fails git -C .github checkout HEAD -- .
absent .github/hooks
rm -rf .github

git clone -q "$OUT/project" svc
rm svc/hooks/start.json
mkdir -p svc/a/hooks
git -C svc update-index --add --cacheinfo "100644,$(git -C svc rev-parse HEAD:.env),a/mise.toml"
git -C svc checkout-index a/mise.toml
rmdir svc/a/hooks
refused EPERM rename2 svc/a .config
refused EPERM rename2 svc .github
rename2 svc/a b
