. "$SCRIPTS/prelude.sh"

inside --hold 'put src/main.c two; put out again; git commit -qam second; git checkout -qb side; git config user.name Other; git gc -q'
contains "$(rootbound changes)" '+two'; contains "$(changes)" 'ignored out: 1 change'
same "$(changes | grep -c '\.git')" 2
contains "$(changes --all)" 'changed file .git/HEAD'; contains "$(changes .git/HEAD)" 'changed file .git/HEAD'
inode=$(stat -c %i .git/index); touch .gitignore; git status >/dev/null; now=$(stat -c %i .git/index); [[ $now != "$inode" ]]
# shellcheck disable=SC2154 # `REPOSITORY` sets `before`.
undoes "$before"

sleep 0.1; inside 'put src/main.c three; git commit -qam third'; undoes "$before"
exits 0 inside 'touch .gitignore; git status >/dev/null'; same "$output" ''
inside 'put src/main.c two; git add -A'
put staged x; git add staged
declines 'conflict: .git/index'
