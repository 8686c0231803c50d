. "$SCRIPTS/prelude.sh"

project; mv api/deep/a.key "$OUT"; plant api/deep/a.key; git commit -qm placeholder; git checkout -q .
git sparse-checkout set --sparse-index other; mkdir -p api/deep; mv "$OUT/a.key" api/deep
echo /api/ >>.git/info/sparse-checkout
finds 'secret-in-index: api/deep/a.key'; contains "$output" 'sparse index'; prints api/deep/a.key leaked

project; touch -d '1 minute ago' .env; git add -f .env
python3 -c 'if True:
    import hashlib, sys
    real, placeholder = map(bytes.fromhex, sys.argv[1:])
    body = open(".git/index", "rb").read()[:-20].replace(real, placeholder)
    open(".git/index", "wb").write(body + hashlib.sha1(body).digest())' "$(git rev-parse :.env)" "$(git rev-parse :file)"
finds 'secret-in-index: .env'; touch .env; prints .env leaked
