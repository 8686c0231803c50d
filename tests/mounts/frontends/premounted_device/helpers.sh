. "$SCRIPTS/prelude.sh"

hand() {
    exec 9<>/dev/fuse
    mount -i -t fuse.rootbound -o "fd=9,rootmode=40000,user_id=0,group_id=0,allow_other,$1" "$SRC" "$MNT"
}
