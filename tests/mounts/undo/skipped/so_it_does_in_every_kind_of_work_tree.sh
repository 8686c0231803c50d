. "$SCRIPTS/prelude.sh"

repository .; repository nested; repository .venv/editable; repository "$OUT/other"
git worktree add -q linked; git -C "$OUT/other" worktree add -q "$SRC/foreign"
git -c protocol.file.allow=always submodule -q add "$OUT/other" module
before=$(sources)
inside 'for top in nested .venv/editable linked foreign module; do put $top/src/target/c new; done; rm .venv/editable/src/main'
rootbound undo; prints "$before" sources
inside 'for top in linked module; do git -C $top rm -q --cached src/target/c; put $top/src/target/c new; done'
rootbound undo; prints "$before" sources

# The repository lies outside the root.
for root in src foreign/src; do
  put $root/target/built old
  rootbound mount $root "$MNT" --undo; put "$MNT/target/c" new; put "$MNT/target/built" new; rootbound unmount "$MNT"
  rootbound undo --root $root; prints "$before" sources; holds $root/target/built new
done
