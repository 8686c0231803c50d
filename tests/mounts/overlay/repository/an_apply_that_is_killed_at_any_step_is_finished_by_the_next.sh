. "$SCRIPTS/prelude.sh"

cp -a "$SRC" "$SCRATCH/start"
for ((step = 1; ; step++)); do
    find . -mindepth 1 -delete; cp -a "$SCRATCH/start/." .
    over over 'commit a; git branch -qd old; git checkout -qb side; commit b'; eval "$ON_HOST"
    is_whole=true
    # shellcheck disable=SC2086 # It is a list of flags.
    strace -o /dev/null -e inject=renameat2,renameat:signal=KILL:when=$step rootbound apply "$OVER" $FLAGS || is_whole=false
    sound
    # shellcheck disable=SC2086 # It is a list of flags.
    apply over $FLAGS; eval "$RESULT"; sound; empty over; rootbound discard "$OVER"
    if $is_whole; then break; fi
done
((step > 10))
