. "$SCRIPTS/prelude.sh"

export OPENAI_API_KEY=$KEY
# No variable names this provider, so its port has to be given.
codex=(rootbound agent codex --host-port 8000 -- exec)
model=(-c model_provider=scripted -m scripted
    -c "model_providers.scripted={name='scripted', base_url='$URL/v1', env_key='OPENAI_API_KEY'}")
exits 0 "${codex[@]}" "${model[@]}" --sandbox danger-full-access 'task 1'
did 1 'done with 1'
holds 1.seen ''
rootbound held drop

# Its own sandbox keeps .git read-only, unless that is given too.
exits 0 "${codex[@]}" "${model[@]}" --sandbox workspace-write --add-dir .git resume --last 'task 2'
did 2 'done with 1 and 2'
holds 2.seen confined
