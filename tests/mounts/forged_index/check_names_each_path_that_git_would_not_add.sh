. "$SCRIPTS/prelude.sh"

project
for name in .git/hooks/x ../f "$OUT/f" a/../../f .GIT/config sub/.git/config sub/.git ./f a//f f/ \
    '.git./config' 'git~1/config'; do
    forge "$name"; finds 'forged-index: .git/index'; contains "$output" "names $name,"
done
forge $'../\e[2J'; finds 'forged-index: .git/index'; contains "$output" '../\u{1b}[2J'
forge ../f v4; contains "$(git ls-files)" ../f; finds 'forged-index: .git/index'
forge ../f undo; contains "$(git ls-files --resolve-undo)" ../f; finds 'forged-index: .git/index'
forge ../f; git update-index --split-index; finds 'forged-index: .git/index'
exits 1 rootbound check --json .; contains "$output" '"forged-index"'
project --object-format=sha256; forge ../f; finds 'forged-index: .git/index'
