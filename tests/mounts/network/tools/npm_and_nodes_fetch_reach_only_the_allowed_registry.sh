. "$SCRIPTS/prelude.sh"

cd "$OUT/www"; mkdir package
put package/package.json '{"name": "dep", "version": "1.0.0"}'; tar -czf dep.tgz package
put dep '{"name": "dep", "dist-tags": {"latest": "1.0.0"},
    "versions": {"1.0.0": {"name": "dep", "version": "1.0.0", "dist": {"tarball": "https://good.test/dep.tgz"}}}}'
cd "$SRC"; put package.json {}
net --allow-host good.test '
    install() { npm install --no-audit --no-update-notifier --fetch-retries 0 \
        --cafile "$SSL_CERT_FILE" --registry "https://$1" dep; }
    fails install evil.test; install good.test; test -e node_modules/dep/package.json
    fetch() { node -e "fetch(\"https://$1\").then(it => it.text()).then(console.log)"; }
    prints 203.0.113.10 fetch good.test; fails fetch evil.test'
unseen 'evil|\.66'
