. "$SCRIPTS/prelude.sh"

# This runs in a mount.
mkdir h
exec 3>>h/pre-commit
echo before >&3
git -C "$SRC" config core.hooksPath h
sleep 0.3
if echo after >&3; then
  exec 3>&-
  eventually logged "h/pre-commit was open for writing"
else
  holds "$SRC/h/pre-commit" before
fi
