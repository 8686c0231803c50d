. "$SCRIPTS/prelude.sh"

start_plugin
mkdir root
accepted create v "$SRC/root"
point=$STATE/mounts/v
accepted use Mount v
umount "$point"
refused EROFS touch "$point/unguarded"
prints '{"Err":"","Mountpoint":""}' use Path v

accepted use Mount v second
accepted use Unmount v first
put "$point/f" hello
holds root/f hello

kill -KILL "$(daemon_of "$point")"
eventually refused ENOTCONN ls "$point"
accepted use Mount v second
holds "$point/f" hello
prints 1 sh -c 'rootbound status | grep -c "^  state"'

# A root that the host has replaced is mounted afresh.
mv root old
mkdir root
accepted use Mount v third
touch "$point/new"
test -e root/new

# An engine that crashed never unmounts.
accepted use Remove v
absent "$point"
test -e root/new
eventually prints 'no mounts' rootbound status
