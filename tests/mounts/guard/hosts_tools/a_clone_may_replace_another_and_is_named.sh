. "$SCRIPTS/prelude.sh"

for name in one two; do repository "$OUT/$name"; done
hold+=(--add-ro "$OUT")
repository .
git remote add origin https://example.com/a
lands "git clone -q $OUT/one c; git clone -q --bare $OUT/one b.git"
exits 0 inside "rm -rf c b.git; git clone -q $OUT/two c; git clone -q --bare $OUT/two b.git"
contains "$output" $'  b.git/config\n  c/.git/config\n'
fails inside 'rm -rf .git; git init -q new; mv new/.git .; git remote add origin https://example.com/other'
contains "$output" ".git/config"
