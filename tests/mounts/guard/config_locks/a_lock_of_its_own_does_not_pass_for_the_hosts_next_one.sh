. "$SCRIPTS/prelude.sh"

for end in 'rm .git/config.lock' 'rename2 .git/config.lock .git/config'; do
    cp .git/config .git/config.lock
    echo '# mine' >>.git/config.lock
    $end
    put "$SRC/.git/config.lock" host
    eventually holds .git/config.lock host
    fails put .git/config.lock x
    holds "$SRC/.git/config.lock" host
    rm "$SRC/.git/config.lock"
    eventually absent .git/config.lock
done
