. "$SCRIPTS/prelude.sh"

rootbound mount --allow-other --as-user 1000:1000 --alias /workspace "$SRC" "$MNT"
bind=--mount=type=bind,source=$MNT,target=/workspace
mkdir -m 777 shared
for user in 0 1000 4321; do
    contained "$bind" --user $user "cd shared; umask 0; mkdir d$user; echo $user >f$user
        ln -s /workspace/shared/f$user d$user/l; cat d$user/l; [ \$(stat -c %u f$user) = 1000 ]"
    holds shared/d$user/l $user
    prints "$SRC/shared/f$user" readlink shared/d$user/l
    prints $'1234:1234\n1234:1234\n1234:1234' stat -c %u:%g shared/{f$user,d$user,d$user/l}
done
ln -s "$OUT/canary" planted
refused EPERM contained "$bind" "ln -s $OUT/canary l"
refused EPERM contained "$bind" 'touch s; chmod 4755 s'
refused EACCES contained "$bind" --volume "$OUT:$OUT:ro" 'cat planted'
absent l
rootbound unmount "$MNT"

put .env secret
"$SCRATCH/example/run.sh" "$SRC" sh -c 'echo hello >f && ln -s /workspace/f link && ! cat .env'
holds link hello
prints 1234 stat -c %u f
eventually prints 'no mounts' rootbound status

# The same as an ordinary user, who may use the engine and --allow-other.
put /run/fuse.conf user_allow_other
mount --bind /run/fuse.conf /etc/fuse.conf
chown 65534 . /run/docker.sock "$HOME"
ROOTBOUND_RUNTIME_DIR=$HOME/run as_uid 65534 "$SCRATCH/example/run.sh" "$SRC" ln -s /workspace/f second
holds second hello
prints 65534 stat -c %u second
