. "$SCRIPTS/prelude.sh"
declare output # The helpers set it.

made='git init -q new; cd new; put f f; git add f; git commit -qm agent'
inside "$made"; touch new/.git/index; git -C new status >/dev/null; rootbound undo; absent new
inside "$made; put ../a two"; put new/g g; git -C new add g; git -C new commit -qm host
exits 0 rootbound undo --force; contains "$output" 'the repository new/.git stays'
holds a one; prints 'host agent' eval 'cd new; subjects'; git -C new fsck; holds new/f f

# Nested repositories and submodules each go by themselves.
git -c protocol.file.allow=always submodule add -q ./new sub; git commit -qm sub; before=$(state)
inside 'for top in new sub; do put $top/f two; git -C $top commit -qam more; done; git commit -qam bump'
git -C new commit -q --allow-empty -m later
takes_back; has_state "$before"; prints 'host agent' eval 'cd sub; subjects'; prints ' M f,' eval 'cd new; status'

inside --preset none 'rm -rf new/.git; git init -q new'; git -C new commit -q --allow-empty -m anew
exits 1 rootbound undo --force; contains "$output" 'refused: new/.git: it has been worked in'
mv new/.git "$OUT/aside"; rootbound undo; prints 'later more host agent' eval 'cd new; subjects'; git -C new fsck

# The new repository has the same blobs as the old one, which are no sign of anybody's work.
mkdir "$SRC/again"; cd "$SRC/again"; git init -q; put f one; git add f; git commit -qm first; before=$(state)
inside --preset none 'rm -rf .git; git init -q; git add f; git commit -qm agent'; rootbound undo; has_state "$before"
