. "$SCRIPTS/prelude.sh"

project
plain 'echo touch ran >>.husky/pre-commit; git commit -qnam hook' --hold
rootbound held accept; prints "" bits
rootbound undo; prints .husky/pre-commit bits; everyday
rootbound held diff --in-git; rootbound held accept --in-git; prints "" bits

# The history is too long for a quick search. The host commits on the run's commit, with an early date, and the run
# packs that, so that only its date says how old it is.
project
for _ in {1..600}; do printf 'commit refs/heads/long\ncommitter a <a> 1 +0000\ndata 0\n'; done | git fast-import --quiet
plain 'git update-ref HEAD "$(commit_of .husky/pre-commit)"; touch committed
    eventually test -e built; git gc -q; git reset -q --hard' --hold &
eventually test -e committed
GIT_COMMITTER_DATE='2001-01-01 00:00' git commit -q --allow-empty -m host; touch built; wait $!
prints .husky/pre-commit bits; git commit -q --allow-empty -m host; absent ran
