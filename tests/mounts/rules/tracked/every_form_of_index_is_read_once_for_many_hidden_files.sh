. "$SCRIPTS/prelude.sh"

bytes_read() { awk '/^rchar/ { print $2 }' /proc/"$DAEMON"/io; }
before=$(bytes_read)
# Git names on standard error each file that it gets no metadata for.
prints "" sh -c 'git --no-optional-locks status --porcelain 2>&1'
size=$(cat .git/*index* | wc -c)
(($(bytes_read) - before < 200 * size)) || fail "read $(($(bytes_read) - before)) for an index of $size"
echo changed >"$SRC/vault/9"
touch -d '1 hour ago' "$SRC/vault/9"
contains "$(git status --porcelain 2>&1)" "vault/9: Permission denied"
git -C "$SRC" commit -qam second
eventually prints "" sh -c 'git status --porcelain 2>&1'
