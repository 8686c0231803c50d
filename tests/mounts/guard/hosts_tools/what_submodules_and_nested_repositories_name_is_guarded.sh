. "$SCRIPTS/prelude.sh"

repository "$OUT/lib"
repository .
git -c protocol.file.allow=always submodule -q add "$OUT/lib" deps/lib
git -C deps/lib config core.hooksPath ../../shared
repository a/b/nested
git -C a/b/nested config core.hooksPath tools
mkdir apart
git init -q --separate-git-dir "$PWD/apart/.bare" apart
for path in shared/pre-commit a/b/nested/tools/pre-commit apart/.bare/hooks/pre-commit; do
  guarded "$path"
done
put deps/lib/origin "gitdir: $OUT/lib"
guarded .git/modules/deps/lib/config 'git -C deps/lib config --remove-section remote.origin'
lands 'git -C apart config user.name Other; git -C apart commit -q --allow-empty -m first; put a/tools x'
