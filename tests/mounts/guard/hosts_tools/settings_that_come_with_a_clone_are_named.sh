. "$SCRIPTS/prelude.sh"

repository .
mkdir app
put app/code x
exits 0 inside 'mv app/code .; git init -q app; cd app
  git update-index --add --cacheinfo "100644,$(echo x | git hash-object -w --stdin),.claude/settings.json"
  git checkout-index -a; rm -rf .git; mv ../code .; git init -q --bare ../made; mv ../made ../bare'
contains "$output" $'come with new repositories in '"$SRC"$'\n  app/.claude\n  bare/HEAD\n'
