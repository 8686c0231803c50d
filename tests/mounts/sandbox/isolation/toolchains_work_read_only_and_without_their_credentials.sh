. "$SCRIPTS/prelude.sh"

mkdir -p ~/.cargo/bin ~/.rustup ~/.nvm/versions/node/v1/{bin,etc} "$SCRATCH/pyenv/bin"
ln -s "$SCRATCH/pyenv" ~/.pyenv
for tool in ~/.cargo/bin/tool ~/.nvm/versions/node/v1/bin/tool ~/.pyenv/bin/tool; do install /usr/bin/echo "$tool"; done
echo hunter2 | tee ~/.cargo/credentials.toml ~/.nvm/versions/node/v1/etc/npmrc ~/.rustup/plain ~/.npmrc
printf '[build]\njobs = 3\n[registries.r]\ntoken = "hunter2"\n[env]\nKEY = "hunter2"\n' >~/.cargo/config.toml
git config --global http.extraHeader hunter2; git config --global user.name 'A "B" \C'
inside '
    for tool in ~/.cargo/bin/tool ~/.nvm/versions/node/v1/bin/tool ~/.pyenv/bin/tool; do
        prints hi "$tool" hi
        refused EPERM ln -s "$tool" link
        refused EROFS touch "$tool"
    done
    refused EPERM ln -s ~/.rustup/plain plain
    same "$(grep -Rl hunter2 ~ 2>/dev/null)" ~/.rustup/plain
    grep -q "jobs = 3" ~/.cargo/config.toml; mkdir ~/.cargo/registry
    prints "A \"B\" \\C" git config user.name'
PYENV_ROOT=$HOME inside 'absent ~/.npmrc'
