. "$SCRIPTS/prelude.sh"

mkdir -p ~/.local/bin; PATH=~/.local/bin:$PATH
export ANTHROPIC_API_KEY=made-up OPENAI_API_KEY=made-up GEMINI_API_KEY=made-up GITHUB_TOKEN=made-up
for name in claude codex gemini opencode aider; do
    # A stand-in, which shows what the real program would get.
    printf '#!/bin/sh\necho "$@" >>~/seen; echo {} >.mcp.json; env | sort\n' >~/.local/bin/$name
    chmod +x ~/.local/bin/$name
    rootbound agent $name --show >../policy
    got=$(rootbound agent $name -- --first)
    prints "$got" rootbound run --policy ../policy -- $name --second
    [[ $got == *API_KEY=made-up* && $got != *GITHUB_TOKEN* ]]
    holds ~/.local/state/rootbound/homes/$name/files/seen $'--first\n--second'
    absent .mcp.json
done
got=$(rootbound agent claude); [[ $got != *OPENAI* ]]
put ../policy $'version = 1\nhome = "file"\nhide = ["notes"]'; touch notes
SHELL=/bin/sh rootbound agent shell --policy ../policy --home flag -- -c 'test ! -e notes'
[[ $(rootbound homes) == *flag* && $(rootbound homes) != *"file "* ]]
exits 2 rootbound agent nobody
