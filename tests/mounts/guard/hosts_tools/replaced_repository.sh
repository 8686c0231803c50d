. "$SCRIPTS/prelude.sh"

repository lib
git -C lib remote add origin https://example.com/a
(cd lib; lands 'git remote remove origin')
lands 'git init -q new; git -C new remote add origin https://example.com/other; rm -rf lib'
fails inside 'python3 -c "import os; os.rename(\"new\", \"lib\")"'
lands 'git init -q lib'
guarded lib/.git/config 'git -C lib remote add origin https://example.com/other'

# Another project at the same path starts afresh.
cd "$SCRATCH"; rm -rf "$SRC"; mkdir "$SRC"; cd "$SRC"
lands 'git init -q lib; git -C lib remote add origin https://example.com/other'
