. "$SCRIPTS/prelude.sh"

# shellcheck disable=SC2154 # `with_both_homes` sets `home`.
runs() { PATH=$2:$PATH exits 0 rootbound run "${home[@]}" -- sh -c node; same "$(tail -1 <<<"$output")" "$1"; }
node_at ~/.local/share/mise/installs/node/22.1.0 mise; ln -s 22.1.0 ~/.local/share/mise/installs/node/22
runs mise ~/.local/share/mise/installs/node/22/bin

program ~/data/mise/shims/node 'exec "$MISE_DATA_DIR/installs/node/22/bin/node"'
node_at ~/data/mise/installs/node/22 moved
XDG_DATA_HOME=~/data runs moved ~/data/mise/shims

node_at ~/.local/share/fnm/node-versions/v22/installation fnm
mkdir -p ~/.local/state/fnm_multishells
ln -s ~/.local/share/fnm/node-versions/v22/installation ~/.local/state/fnm_multishells/123
runs fnm ~/.local/state/fnm_multishells/123/bin

# These two have shims, which find the version by way of a variable or the home.
node_at ~/.asdf/installs/nodejs/22 asdf; put ~/.tool-versions 'nodejs 22'
program ~/.asdf/shims/node 'exec asdf exec node'
program ~/go/bin/asdf 'exec ${ASDF_DATA_DIR:-~/.asdf}/installs/$(cat ~/.tool-versions /.tool-versions 2>&- | tr " " /)/bin/$2'
runs asdf ~/.asdf/shims:"$HOME/go/bin"

node_at ~/.volta/tools/image/node/22 volta
program ~/.volta/bin/volta-shim 'exec ${VOLTA_HOME:-~/.volta}/tools/image/node/22/bin/node'
ln -s volta-shim ~/.volta/bin/node
runs volta ~/.volta/bin
