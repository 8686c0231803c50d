. "$SCRIPTS/prelude.sh"
declare output # The helpers set it.

# The host's commits and gc remove each table that the overlay began with.
over over 'git status >/dev/null'; prints '[]' rootbound diff --json "$OVER"
over a 'git checkout -qb a; commit a; git tag -am tag v2; put long stashed; git stash -qm ours; touch .git/index.lock'
over c 'commit c'
for n in 1 2 3 4 5; do commit "h$n"; done; put long mine; git stash -qm theirs; git gc -q
over over "prints 'h5 h4 h3 h2 h1 first' log; commit b"
over c "prints 'c first' log; git status >/dev/null"
apply a; absent .git/index.lock; prints 'a first' log v2; prints main git branch --show-current
prints $'On a: ours\nOn main: theirs' git stash list --format=%gs; sound; rm a

commit h6
declines 'conflict: .git/refs/heads/main: the host has changed it'; contains "$output" '--branch NAME'
apply over --branch second; prints 'b h5 h4 h3 h2 h1 first' log second; sound; empty over

over over 'commit c; git branch -qd old'
apply over; prints c git log -1 --format=%s; prints '' git branch --list old; clean; sound
