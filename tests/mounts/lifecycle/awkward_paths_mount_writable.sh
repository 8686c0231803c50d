. "$SCRIPTS/prelude.sh"

mkdir -p real/below
ln -s real parent
for root in a,ro '~a é' 'back\slash' $'new\nline' relative parent/below; do
    mkdir -p "$root"
    point=$SCRATCH/on-${root##*/}
    rootbound mount "$root" "$point"
    put "$point/f" written
    holds "$root/f" written
    rootbound unmount "$point"
    absent "$point"
done
rootbound mount . ../mnt/
test -d "$MNT/real"
rootbound unmount ../mnt/
fails mounted "$MNT"
