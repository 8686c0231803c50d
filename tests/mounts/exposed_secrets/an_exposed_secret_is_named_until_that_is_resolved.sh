. "$SCRIPTS/prelude.sh"

# shellcheck disable=SC2034 # `warns` and `finds` read `rules`.
for resolve in 'echo a.db >>.gitignore' 'rm a.db' 'mv a.db private/'; do
    project; rules=(--hide '*.db'); warns ': >.git/info/exclude' a.db
    mv "$PWD" "$PWD-moved"; cd "$PWD-moved"
    rules=(); warns true a.db; finds 'secret-not-ignored: a.db'
    rules=(--read-only); warns true a.db
    exits 0 rootbound held; contains "$output" 'warning: a.db: it is hidden, but not ignored'
    rules=(--hold); warns 'echo x >.envrc' a.db
    for action in list diff accept drop; do exits 0 rootbound held $action; contains "$output" 'warning: a.db'; done
    eval "$resolve"
    rules=(); warns true; finds; prints '' ls ~/.local/state/rootbound/exposed
done
project; warns 'sed -i /env/d .gitignore' .env; truncate -s 0 ~/.local/state/rootbound/exposed/*
warns true .; contains "$output" 'is damaged or too new'
