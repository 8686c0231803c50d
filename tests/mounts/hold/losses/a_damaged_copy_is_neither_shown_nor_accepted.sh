. "$SCRIPTS/prelude.sh"

git init -q; git remote add origin https://example.com/x; config=$(<.git/config); put .envrc host
for work in 'put .envrc held' 'echo held >>.envrc; chmod +x .envrc' 'put x held; mv x .envrc' 'git config core.fsmonitor held'; do
    for damage in 'truncate -s 0' 'sed -i s/held/evil/' 'ln -sf other'; do
        inside "$work"; $damage "$(held_store)"/files/*
        inside 'holds .envrc host; git remote get-url origin'
        exits 0 rootbound held; contains "$output" 'is damaged'
        exits 1 rootbound held accept --force; contains "$output" 'is damaged'
        holds .envrc host; holds .git/config "$config"; rootbound held drop
    done
done
inside 'put .envrc held' --overlay "$OUT/over"; truncate -s 0 "$OUT"/over/held/files/*; rootbound apply "$OUT/over"
exits 1 rootbound held accept; contains "$output" 'is damaged'; rootbound held drop
inside 'put .envrc held; : >.envrc'; rootbound held accept; holds .envrc ''
