. "$SCRIPTS/prelude.sh"

# A repository with the files a, b and c, and ways to compare all that git shows of it.

# The git on PATH may be one that the test has put there.
home+=(--add-ro "$SCRATCH/bin")
git init -q
for file in a b c; do put $file one; done
git add -A; git commit -qm first

# state: the refs, the stash, the settings, and each worktree's HEAD, index and files.
state() (
  git for-each-ref; git stash list --format='%H %gs'; git config --local --list | sort
  git worktree list --porcelain | tee "$OUT/worktrees"
  sed -n 's/^worktree //p' "$OUT/worktrees" | while read -r top; do
    cd "$top" || continue
    git ls-files --stage; git status | grep -v '^Your branch'
    find . -name .git -prune -o -type f -print0 | sort -z | xargs -0r cksum
  done
)
has_state() { diff <(echo "$1") <(state) >&2; }
is_sound() { prints '' eval 'git fsck --no-dangling --no-progress 2>&1'; prints '' find "$SRC" -name '*.lock'; }
subjects() { git log --format=%s "$@" -- | xargs; }
status() { git status --porcelain | tr '\n' ,; }

# takes_back [ARGUMENT...]: `undo` succeeds, a redo gives the present state, and another `undo` the same as the first.
# What the first has said is in $said.
takes_back() {
  local present undone
  present=$(state)
  exits 0 rootbound undo "$@"
  # shellcheck disable=SC2034,SC2154 # `exits` sets `output`, and the tests read `said`.
  said=$output
  is_sound; undone=$(state)
  rootbound undo; has_state "$present"; is_sound
  rootbound undo; has_state "$undone"
}
