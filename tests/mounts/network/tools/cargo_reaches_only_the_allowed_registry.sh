. "$SCRIPTS/prelude.sh"

PATH=~/.rustup/bin:$PATH
cd "$OUT/www"; cargo new -q --vcs none --lib --name dep dep-0.1.0; tar -czf dep.crate dep-0.1.0
put config.json '{"dl": "https://good.test/{crate}.crate"}'
mkdir -p 3/d
put 3/d/dep "{\"name\":\"dep\",\"vers\":\"0.1.0\",\"deps\":[],\"features\":{},\"cksum\":\"$(sha256sum <dep.crate | head -c 64)\"}"
cd "$SRC"; cargo init -q --vcs none; echo 'dep = { version = "0.1", registry = "own" }' >>Cargo.toml
net --allow-host good.test '
    fetch() { CARGO_NET_RETRY=0 CARGO_REGISTRIES_OWN_INDEX=sparse+https://$1/ cargo fetch; }
    fails fetch evil.test; contains "$output" 403
    fetch good.test; ls ~/.cargo/registry/cache/*/dep-0.1.0.crate'
unseen 'evil|\.66'
