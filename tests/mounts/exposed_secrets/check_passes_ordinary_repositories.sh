. "$SCRIPTS/prelude.sh"

safe() { finds; prints "" leaked; }
project; touch tracked.key; safe
project --object-format=sha256; safe; plant .env; finds 'secret-in-index: .env'
project; git sparse-checkout set --sparse-index other; safe
project; git add -f .env; finds
project; printf 'a\r\n' >crlf.key; git -c core.autocrlf=input add crlf.key; touch crlf.key; finds

# A split index can replace and delete entries of the shared one.
project; plant .env; git config splitIndex.maxPercentChange 100; git update-index --split-index
git update-index --skip-worktree .env; finds
git update-index --force-remove .env; safe

# Stored through a filter, as git-crypt does.
project; git config filter.rot.clean 'tr A-Z N-ZA-M'; echo '.env filter=rot' >.gitattributes
touch -d yesterday .env; git add -f .env; safe

# Ignored for all of the user's repositories.
project; echo /private/ >.gitignore; finds 'secret-not-ignored: .env'
mkdir -p ~/.config/git; echo .env >~/dotfile; ln -s ~/dotfile ~/.config/git/ignore; safe
rm -r ~/.config; printf '[core]\nexcludesFile = ~/dotfile\n' >~/included
export GIT_CONFIG_GLOBAL=~/global; printf '[include]\npath = %s\n' .gitconfig included >~/global; safe

cd "$OUT"; touch .env; finds
