. "$SCRIPTS/prelude.sh"

for replace in 'rm svc/.env' 'rm -rf svc; mkdir svc' 'mv svc "$OUT/old"; git init -q svc'; do
    git clone -q "$OUT/project" svc
    holds svc/.env tracked
    (cd "$SRC"; eval "$replace"; put svc/.env secret)
    fails cat svc/.env
    fails put svc/.env x
    eventually absent svc/.env
    holds "$SRC/svc/.env" secret
    rm -rf "$SRC/svc"
    eventually absent svc
done

git clone -q "$OUT/project" svc
(cd "$SRC"; rm -rf svc; git init -q svc)
eventually absent svc/hooks
fails git -C svc pull -q "$OUT/project"
absent "$SRC/svc/.vscode"
