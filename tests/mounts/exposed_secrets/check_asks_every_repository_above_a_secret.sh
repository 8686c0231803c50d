. "$SCRIPTS/prelude.sh"

nested() { project; git init -q svc; echo '*.pem' >svc/.gitignore; echo SECRET >svc/a.pem; prints "" leaked svc; finds; }
nested; : >svc/.gitignore; finds 'secret-not-ignored: svc/a.pem'; prints a.pem leaked svc
nested; plant svc/a.pem; finds 'secret-in-index: svc/a.pem'; prints svc/a.pem leaked

# The outer repository enters a nested one that is damaged, or in which it tracks something.
for damage in 'rm -r svc/.git/refs' 'plant svc/file'; do
    nested; mv svc/.gitignore svc/.git/info/exclude; finds
    eval "$damage"
    # shellcheck disable=SC2154 # helpers.sh sets `rules`.
    exits 1 rootbound check "${rules[@]}" .; prints svc/a.pem leaked
done

project; (cd api; finds; plant api/deep/a.key; finds 'secret-in-index: deep/a.key'); prints api/deep/a.key leaked

project; main=$PWD; git worktree add -q "$OUT/linked"; cd "$OUT/linked"; echo SECRET | tee a.db .env; finds
plant .env; : >"$main/.git/info/exclude"
finds 'secret-in-index: .env' 'secret-not-ignored: a.db'; prints $'.env\na.db' leaked
