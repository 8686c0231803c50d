. "$SCRIPTS/prelude.sh"

mkdir -p config shared/claude meta deep/service .vscode
for file in config/{vars,vars~,.vars.swp} deep/service/values; do put "$file" secret; done
put editor.json '{}'
put .envrc 'has nix && use flake'
ln -s config/vars .env
ln -s values deep/service/.env
ln -s shared/claude .claude
ln -s meta .github
ln -s ../editor.json .vscode/settings.json
inside 'absent config/vars deep/service/values; mv config moved || true; mv deep higher || true; exits 1 grep -r secret .'
if is_holding; then rootbound held drop; fi
for path in shared/claude/settings.json meta/hooks/start.json editor.json flake.nix; do guarded "$path"; done
lands 'mkdir meta/workflows; put meta/workflows/ci.yml x; put shared/flake.nix x'
inside --hide '!/.env' 'holds .env secret'

# What git tracks of the target is no secret.
repository .
git add config/vars
put config/vars newer
if is_holding; then inside 'holds config/vars secret'; fi
