. "$SCRIPTS/prelude.sh"

git config user.name "An Agent"
put f 2
git stash -q
holds f 1
git stash pop -q
git commit -qam second
git push -qu origin main
git checkout -qb hooks/config
git push -qu origin HEAD
git branch -m config
git remote rename origin upstream
git checkout -qb x.key --track upstream/main
git push -qu upstream HEAD
git tag prod.env
git remote add spare git@example.com:a/b.git
git remote remove spare
GIT_SEQUENCE_EDITOR="sed -i 2s/pick/fixup/" git rebase -qi --root
git gc -q

git init -q made
prints true git -C made config core.filemode
git -C made sparse-checkout set docs
git -C made sparse-checkout disable
exits 1 git -C made config core.symlinks
git init -q --bare made.git
git push -q made.git x.key prod.env
git init -q --object-format=sha256 other
git clone -q --depth 1 "file://$PWD" shallow
git clone -q --mirror . mirror.git
git clone -q . copy
mv copy renamed
git -C renamed pull -q
rm -rf made made.git other shallow mirror.git renamed
