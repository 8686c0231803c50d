. "$SCRIPTS/prelude.sh"

own_hook .husky/_/pre-commit; own_hook scripts/check; ln -s ../../scripts/check .git/hooks/pre-push
git config core.hooksPath .husky/_; git worktree add -q w; own_hook w/.husky/_/pre-commit
git init -q --separate-git-dir "$PWD/.bare" app; chmod 777 .git/objects; before=$(tree)
agent 'rm -rf w .git .husky scripts f; git -C app config user.name other'; rootbound held drop; undoes "$before"
inside --preset none 'rm -rf .git .husky scripts w f'; undoes "$before"

# A run with the preset in the same span changes nothing about that.
inside --preset none --name wreck 'rm -rf .git .husky scripts w'; agent 'rm f'; undoes "$before" --since wreck
git commit -q --allow-empty -m host; rm "$OUT/own"

# Nor is the user's own hook lost by a forced undo.
put h file; agent 'rm h; mkdir h'; own_hook h/pre-commit; git config core.hooksPath h; before=$(tree)
rootbound undo --force; absent h/pre-commit; rootbound undo; is "$before"
