. "$SCRIPTS/prelude.sh"

# shellcheck disable=SC2088 # Git expands the tilde.
git config --global core.excludesFile '~/ignore'; put ~/ignore x; put ~/.npmrc save-exact=true
mkdir -p ~/.cargo/bin; put ~/.cargo/config.toml 'build.jobs = 1'
inside --home h 'ln -sf "$OUT/new" ~/.gitconfig; ln -s "$OUT/canary" ~/.npmrc
    for dir in .cargo .config .local .rustup; do ln -s "$OUT" ~/$dir; done'
inside --home h 'absent "$OUT/canary"; prints Test git config user.name; fails put "$GIT_CONFIG_SYSTEM" x
    same "$(grep -c " $HOME/" /proc/self/mountinfo || true)" 0'
rootbound homes remove h
prints canary ls -A "$OUT"

# No root shows a home, its own or another.
inside --home h 'put ~/login me'
inside ~ 'absent .local/state/rootbound/homes/h/files/login'
