. "$SCRIPTS/prelude.sh"

repository .
for file in .netrc .git-credentials .pypirc .env~ '#.env#' .prod.env.swp id_rsa.bak~; do put "$file" hunter2; done
exits 0 inside 'exits 1 grep -r hunter2 .'
same "$output" ""
put .npmrc '//registry.example/:_authToken=hunter2'
git remote add origin https://me:hunter2@example.com/a
exits 0 inside true
contains "$output" ".npmrc holds a token"
contains "$output" "remote.origin.url in .git/config holds a token"
[[ $output != *hunter2* ]]
exits 0 inside --hide /.npmrc true
[[ $output != *npmrc* ]]
