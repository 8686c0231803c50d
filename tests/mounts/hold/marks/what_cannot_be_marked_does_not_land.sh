. "$SCRIPTS/prelude.sh"

project; first=$(git rev-parse HEAD)
plain 'stage .husky/pre-commit; git branch evil "$(git commit-tree -p HEAD -m evil "$(git write-tree)")"; git reset -q'

# The host's git is at work on the index.
touch .git/index.lock; plain 'fails git update-ref HEAD evil; git branch other evil'; rm .git/index.lock

# The commit could arrive later.
plain 'git cat-file commit evil | sed s/evil/late/ | git hash-object -t commit --stdin >late
    fails mv late .git/refs/heads/main; rm late'

# A link would take the place of all hooks.
plain 'export GIT_INDEX_FILE=/tmp/index
    git update-index --add --cacheinfo "120000,$(printf elsewhere | git hash-object -w --stdin),.husky"
    fails git update-ref HEAD "$(git commit-tree -m link "$(git write-tree)")"'

plain 'echo junk >junk; fails mv junk .git/index; rm junk'
prints "$first" git rev-parse HEAD; prints "" bits; everyday
