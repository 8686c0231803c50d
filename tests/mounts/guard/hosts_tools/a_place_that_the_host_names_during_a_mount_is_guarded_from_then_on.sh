. "$SCRIPTS/prelude.sh"

# This runs in a mount.
mkdir -p one two deep/er/three
for path in {one,two,deep/er/three}/pre-commit four; do put "$path" before; done
git -C "$SRC" config core.hooksPath one
git config --global core.hooksPath "$SRC/two"
git -C "$SRC/deep/er" config core.hooksPath three
ln -s ../../four "$SRC/.git/hooks/pre-push"
for path in {one,two,deep/er/three}/pre-commit four; do
  refused EPERM put "$path" after
done
git -C "$SRC" config --unset core.hooksPath
eventually put one/pre-commit after
