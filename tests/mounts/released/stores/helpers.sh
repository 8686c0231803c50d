# shellcheck shell=bash
# Shared by work.sh and the tests of its stores.

# agent SCRIPT [OPTION...]
agent() { rootbound agent shell "${@:2}" -- -ec "$1"; }

# tree: the names, types, modes, link counts, link texts, attributes and content in the root, without git's and the guarded.
# Undo skips target, and so does not keep `linked` one file with its name in there.
tree() (
  cd "$SRC" || exit
  export LC_ALL=C
  local visible=(. -mindepth 1 \( -name '.*' -o -name target \) -prune -o)
  find "${visible[@]}" \( -type d -printf '%p d %m\n' -o -name linked -print -o -printf '%p %y %m %n %l\n' \) | sort
  find "${visible[@]}" -type f -print0 | sort -z | xargs -0 python3 -c 'import os, sys, zlib
for path in sys.argv[1:]:
    print(ascii(os.fsencode(path)), zlib.crc32(open(path, "rb").read()), [os.getxattr(path, name) for name in os.listxattr(path)])'
)
