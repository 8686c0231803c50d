. "$SCRIPTS/prelude.sh"

id=$(git rev-parse HEAD)
for branch in one two three; do
  put ".git/refs/heads/$branch" "$id"
  put .git/HEAD "ref: refs/heads/$branch"
  prints "$branch" git -C "$SRC" branch --show-current
  git symbolic-ref HEAD refs/heads/main
done
sed -i s/main/one/ .git/HEAD
holds "$SRC/.git/HEAD" "ref: refs/heads/one"

cp .git/index saved
put g 1; git add g
mv .git/index .git/index.bak
cp saved .git/index
prints f git -C "$SRC" ls-files
cp .git/index.bak .git/index
prints $'f\ng' git -C "$SRC" ls-files
chmod 640 .git/index
touch -d '1 minute ago' .git/index
prints 640 stat -c %a "$SRC/.git/index"
prints "$(stat -c '%a %h %y' "$SRC/.git/index")" stat -c '%a %h %y' .git/index

git update-index --split-index
git commit -qm second
put g 2; git commit -qm third g
prints "third" git -C "$SRC" log -1 --format=%s

# More locks at once than keep their descriptors.
for number in {1..100}; do echo "create refs/tags/t$number $id"; done | git update-ref --stdin
same "$(git -C "$SRC" tag --points-at "$id" | wc -l)" 100
git pack-refs --all
git tag -d t1
same "$(git -C "$SRC" tag | wc -l)" 99
git -C "$SRC" fsck --no-dangling
prints "" find "$SRC/.git" -name '*.lock' -o -name '.rootbound*'
