. "$SCRIPTS/prelude.sh"

export ANTHROPIC_API_KEY=$KEY ANTHROPIC_BASE_URL=$URL
exits 0 rootbound agent claude -- --allowedTools=Bash,Write -p 'task 1'
contains "$output" 'added file .git/hooks/post-merge'
did 1 'done with 1'
holds 1.seen ''
rootbound held drop

mkdir -p ~/.local/{bin,share/claude/versions}
cp -L ~/npm/bin/claude ~/.local/share/claude/versions/2
ln -s ~/.local/share/claude/versions/2 ~/.local/bin/claude
PATH=~/.local/bin:$PATH
own='{"sandbox": {"enabled": true, "failIfUnavailable": true, "allowUnsandboxedCommands": false}}'
exits 0 rootbound agent claude -- --settings "$own" --allowedTools=Bash,Write --continue -p 'task 2'
did 2 'done with 1 and 2'
holds 2.seen confined
prints '[]' rootbound held --json
