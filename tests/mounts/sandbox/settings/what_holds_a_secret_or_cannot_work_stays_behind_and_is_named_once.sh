. "$SCRIPTS/prelude.sh"

git init -q
cat >>~/.gitconfig <<'END'
[commit]
    gpgsign = true
[github]
    mine = hunter2
[http "https://example.com"]
    extraHeader = X-Mine: hunter2
[url "https://me:hunter2@example.com/"]
    insteadOf = https://example.com/
[url "git@example.com:"]
    insteadOf = https://example.com/
[alias]
    up = !curl --header hunter2
    up2 = !curl -u me:hunter2
END
printf '\357\273\277; mine\r\nregistry = https://npm.example/\r\n@corp:registry=https://corp.example/ ; hunter2\r\n' >~/.npmrc
printf '//npm.example/:_authToken=hunter2\nproxy=http://me:hunter2@proxy\nhunter2\nprefix=~/npm\n' >>~/.npmrc
mkdir -p ~/.config/{pip,uv,mise} ~/.cargo ~/.pip
printf '[global]\nindex-url = https://old.example/\nretries = 77\n' >~/.pip/pip.conf
printf '[global] # mine\nconstraint = https://me:hunter2@c.example/\nindex-url: https://pypi.example/\nextra-index-url =\n  https://a.example/\n  https://me:hunter2@b.example/\n' >~/.config/pip/pip.conf
printf 'index-url = "https://uv.example/"\npublish-token = "hunter2"\n' >~/.config/uv/uv.toml
printf '[tools]\nnode = "22"\n[env]\nA = "hunter2"\n' >~/.config/mise/config.toml
printf '[registry]\ntoken = "hunter2"\n' >~/.cargo/config.toml
export PIP_EXTRA_INDEX_URL=https://me:hunter2@c.example/
exits 0 inside --no-network --env "REAL=$HOME" '
    git commit -q --allow-empty -m unsigned
    prints https://npm.example/ npm config get registry
    prints https://corp.example/ npm config get @corp:registry
    contains "$(python3 -m pip config list)" https://pypi.example/
    contains "$(python3 -m pip config list)" 77
    grep -rq uv.example "$REAL" /rootbound/settings 2>&-
    fails grep -r "hunte[r]2" "$REAL" /rootbound /.cargo <(env)
    [[ $output != *hunte[r]2* ]]'
[[ $output != *hunter2* && $output != *$'\n'* && $output != *prefix* ]]
for name in 'git '{commit.gpgsign,github.mine,http.extraheader,url.insteadof,alias.up,alias.up2} 'npm '{_authToken,proxy} \
    'pip extra-index-url' 'uv publish-token' 'mise env' 'cargo registry' PIP_EXTRA_INDEX_URL; do
    contains "$output" "$name"
done
