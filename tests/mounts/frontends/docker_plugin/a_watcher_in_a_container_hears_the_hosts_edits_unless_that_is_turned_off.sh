. "$SCRIPTS/prelude.sh"

start_plugin --allow-root "$SRC"
docker volume create -d rootbound -o root="$SRC" ws
docker volume create -d rootbound -o root="$SRC" -o no-events=true deaf
# The image has no watcher, so it borrows the machine's Python.
watch='import ctypes, os, select
libc = ctypes.CDLL(None); fd = libc.inotify_init(); libc.inotify_add_watch(fd, b"/workspace", 0x200)
open("/workspace/ready", "w").close()
print(len(select.select([fd], [], [], 3)[0]))'
for volume in ws:1 deaf:0; do
    docker run --rm --network none -v "${volume%:*}":/workspace -v /usr:/usr:ro -v /lib:/lib:ro -v /lib64:/lib64:ro \
        --user 4321 busybox /usr/bin/python3 -c "$watch" >../heard &
    eventually rm ready
    wait $!
    holds ../heard "${volume#*:}"
done
