. "$SCRIPTS/prelude.sh"

mkdir -p ~/{project,lib} "$OUT/rustup"; ln -s "$OUT/rustup" ~/.rustup; put "$OUT/rustup/f" tool
ln -s home "$SCRATCH/linked"
export HOME=$SCRATCH/linked RUSTUP_HOME=$SCRATCH/linked/.rustup
cd -P ~/project
put f hello; put ~/lib/f code; ln -s ~/project/f old
inside --add ~/lib '
    holds old hello; holds ~/.rustup/f tool
    ln -s ~/project/f new; holds new hello
    ln -s ~/lib/f peer; holds peer code
    ln -s ~/project/f ~/lib/back; holds ~/lib/back hello
    refused EPERM ln -s ~/.ssh/key out
    refused EPERM ln -s ~/project/../.gitconfig out'
holds new hello; holds peer code; holds ~/lib/back hello
rm peer
rootbound check .
rootbound mount . "$MNT"; holds "$MNT/old" hello; rootbound unmount "$MNT"
