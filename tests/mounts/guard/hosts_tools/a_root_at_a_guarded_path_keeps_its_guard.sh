. "$SCRIPTS/prelude.sh"

repository .
git config core.hooksPath tools/hooks
mkdir -p .husky .github tools/hooks .ssh .claude/worktrees/w other
lands 'ln -s .git/hooks app'
(cd app; guarded pre-commit; contains "$(inside true 2>&1)" "guards all of .git/hooks")
(cd .husky; guarded pre-commit)
(cd .github; guarded hooks/start.json; lands 'put CODEOWNERS x')
(cd tools; guarded hooks/pre-commit; lands 'put other x')
(cd tools/hooks; guarded pre-commit)
(cd .claude/worktrees/w; lands 'put f x')
put .ssh/config secret
(cd .ssh; inside 'absent config')
(cd other; inside --add "$SRC/.git/hooks" "put $SRC/.git/hooks/pre-commit x || true")
absent .git/hooks/pre-commit
(cd .husky; inside --protect '!*' 'put pre-commit meant')
holds .husky/pre-commit meant
