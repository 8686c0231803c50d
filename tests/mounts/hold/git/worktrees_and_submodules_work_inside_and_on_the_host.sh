. "$SCRIPTS/prelude.sh"

(cd "$OUT"; git init -q lib; cd lib; put l 1; commit lib)
git clone -q "$OUT/lib" .lib; put .git/info/exclude $'/.lib\n/wt\n/gone'
inside '
    git() { command git -c protocol.file.allow=always "$@"; }
    git worktree add -q wt other; holds wt/.vscode/settings.json 2; prints "" git -C wt status --porcelain
    git worktree add -q gone; git worktree remove gone; absent gone .git/worktrees/gone
    git submodule -q add "$PWD/.lib" sub; git commit -qm sub; holds sub/l 1
    git checkout -q --recurse-submodules HEAD~; absent sub/l
    git checkout -q --recurse-submodules main; holds sub/l 1
    git submodule -q deinit sub; git submodule -q update --init; holds sub/l 1
    prints "" git status --porcelain'
prints other git -C wt branch --show-current; prints lib git -C sub log --format=%s
absent gone .git/worktrees/gone; holds wt/.vscode/settings.json 2
