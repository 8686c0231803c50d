. "$SCRIPTS/prelude.sh"

beside='fails git worktree add ../fix; refused EROFS put ../PLAN.md x; refused EROFS mkdir ../new; put kept x'
elsewhere=$(mktemp -d -p /var/tmp); shared=$(mktemp -d -p /dev/shm); trap 'rm -rf "$elsewhere" "$shared"' EXIT
for root in "$SRC" ~/code/p ~/code/deep/er/p ~/.trees/p ~/.local/share/trees/p ~/go/src/p "$elsewhere/p" "$shared/p"; do
    repository "$root"
    for flags in '' '--home kept --hold'; do
        # shellcheck disable=SC2086 # It is a list of flags.
        inside "$root" $flags "$beside; touch /tmp/f /var/tmp/f /dev/shm/f; mkdir -p ~/.cache/x ~/.local/share/x ~/go/pkg"
        holds "$root/kept" x
    done
done
repository ~/p; inside ~/p --home kept "$beside"
mkdir -p ~/libs/{one,two}; inside --add ~/libs/one --add-ro ~/libs/two 'refused EROFS touch ~/libs/f; touch ~/libs/one/f'
