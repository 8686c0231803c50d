. "$SCRIPTS/prelude.sh"

git branch side; git gc -q; put a two; git commit -qam second; before=$(state)
for script in 'for f in $(find .git/refs .git/reftable .git/packed-refs .git/HEAD .git/index -type f); do echo junk >$f; done' \
  'chmod -R u+w .git/objects; for f in $(find .git/objects -type f); do echo junk >$f; done' \
  'rm -rf .git/objects/* .git/logs .git/index; ln -s ../a .git/index' \
  'mv .git x; git --git-dir x branch -D side; mv x .git' \
  'rm -rf .git/refs .git/reftable/*'; do
  inside --preset none "exec 2>/dev/null; $script"; rootbound undo; is_sound; has_state "$before"
done
if [[ ! -d .git/reftable ]]; then
  inside --preset none 'put b two; git commit -qam agent; echo junk >.git/refs/heads/side; git rev-parse HEAD >.git/refs/tags/t'
  put c two; git commit -qam host
  rootbound undo --force; is_sound; prints 'host agent second first' subjects; prints first subjects side; prints '' git tag
fi
