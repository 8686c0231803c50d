. "$SCRIPTS/prelude.sh"
put .envrc 1; commit script
git switch -qc newer
put .envrc 2; put .vscode/settings.json 3; put .mcp.json 3; commit newer
git switch -q main

agent 'echo "* eol=crlf" >.gitattributes; git switch -q newer'
holds .vscode/settings.json $'3\r'; holds .mcp.json $'3\r'
holds .envrc 1
rootbound held drop .envrc

git add .gitattributes; rm .envrc; git checkout -q .envrc
quiet 'git checkout -q main -- .envrc; git commit -qm older'
holds .envrc $'1\r'
