. "$SCRIPTS/prelude.sh"

lands 'mkdir .aider.tags.cache.v4; put .aider.tags.cache.v4/cache.db pickle'
same "$output" ""
rootbound held accept || true
absent .aider.tags.cache.v4/cache.db
lands 'holds .aider.tags.cache.v4/cache.db pickle'
