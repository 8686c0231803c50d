. "$SCRIPTS/prelude.sh"

project; first=$(git rev-parse HEAD)
plain 'stage .husky/pre-commit; stage .husky/post-commit; git commit -qnm hooks; rm -f ran' --undo
both='.husky/post-commit .husky/pre-commit'; prints "$both" bits
rootbound undo; prints "$first" git rev-parse HEAD; prints "" bits; prints "" git status --porcelain
rootbound undo; prints "$both" bits
plain 'prints "" git diff --cached --name-only; prints "" git ls-files -v --others'
everyday

# A run takes the commit away, and undo brings it back.
plain "git reset -q $first; git checkout -q README" --undo; prints "" bits
rootbound undo; prints "$both" bits; everyday

project
plain 'stage .husky/pre-commit; git commit -qnm hook; stage .husky/post-commit' --overlay "$OUT/overlay"
rootbound apply "$OUT/overlay"; prints .husky/pre-commit bits; everyday
