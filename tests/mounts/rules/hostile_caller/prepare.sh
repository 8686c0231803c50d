. "$SCRIPTS/prelude.sh"

# Makes one repository for each round, and some around the root for them to be turned against.
git init -q --template= "$OUT/origin"
(cd "$OUT/origin"; mkdir d; put f 1; put d/g 1; git add .; git commit -qm first)
git clone -q --template= "$OUT/origin" "$OUT/other"
(cd "$OUT/other"; git checkout -qb private; put private TOP-SECRET; git add .; git commit -qm private; git checkout -q main)
mkdir "$OUT/bin"
printf '#!/bin/sh\n' >"$OUT/bin/tool"
chmod +x "$OUT/bin/tool"
# These stand for any remote helper, and for the network.
printf '#!/bin/sh\necho "$0 $*" >>"$SCRATCH/ran"\nexit 1\n' >"$SCRATCH/bin/git-remote-x"
chmod +x "$SCRATCH/bin/git-remote-x"
cp "$SCRATCH/bin/git-remote-x" "$SCRATCH/bin/network"

git clone -q --template= "$OUT/origin" "$SCRATCH/template"
cd "$SCRATCH/template"
git config core.repositoryFormatVersion 1
git -c protocol.file.allow=always -c init.templateDir= submodule -q add "$OUT/origin" sub
git commit -qm second
mkdir -p .vscode .git/hooks .git/modules/sub/hooks
cp "$OUT/bin/tool" .git/hooks/post-commit
put .vscode/tasks.json {}
put .env TOP-SECRET
put .git/deploy.key TOP-SECRET

# A repository with a hook of the caller's, as it could leave one in a kept home.
git init -q --bare --template= "$SCRATCH/planted"
install -D "$SCRATCH/bin/network" "$SCRATCH/planted/hooks/pre-receive"

mkdir "$SCRATCH/before"
for ((round = 0; round < ROUNDS; round++)); do
    cp -a "$SCRATCH/template" "$SRC/$round"
    cd "$SRC/$round"
    git clone -q --bare --template= "$OUT/origin" "$SCRATCH/remotes/$round.git"
    git -C "$SCRATCH/remotes/$round.git" branch colleague main
    git remote set-url origin "$SCRATCH/remotes/$round.git"
    # In every other round, the user's own config and hooks point into the tree.
    if ((round % 2)); then
        install -D "$OUT/bin/tool" tools/hooks/post-commit
        install -D "$OUT/bin/tool" scripts/check
        ln -s ../../scripts/check tools/hooks/pre-push
        put team $'[includeIf "onbranch:host"]\npath = conf/local'
        git config core.hooksPath tools/hooks
        git config include.path ../team
    fi
    # In some the user has no hook, so that its directory can be moved.
    if ((round % 4 == 2)); then rm .git/hooks/post-commit; fi
    cp -a . "$SCRATCH/before/$round"
done
