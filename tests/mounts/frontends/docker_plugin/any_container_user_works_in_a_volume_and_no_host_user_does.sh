. "$SCRIPTS/prelude.sh"

start_plugin --allow-root "$SRC" --allow-link-to /opt/python
chmod 700 .
as_uid 1234 sh -ec 'echo secret | tee .env a.db b,c; echo kept >LICENSE'
docker volume create -d rootbound -o root="$SRC" -o alias=/workspace -o preset=agent \
    -o 'hide=*.db,b\,c' -o protect=LICENSE ws
for user in 0 4321; do
    contained -v ws:/workspace --user $user "mkdir d$user; echo $user >f$user; chmod 600 f$user
        chown 7:7 f$user; ln -s /workspace/f$user d$user/l; cat d$user/l; echo $user >>both"
    holds d$user/l $user
    prints $'1234:1234\n1234:1234\n1234:1234' stat -c %u:%g f$user d$user d$user/l
done
holds both $'0\n4321'

keep_running worker -v ws:/workspace
for hidden in .env a.db b,c; do refused ENOENT docker exec worker cat $hidden; done
fails docker exec worker rm LICENSE
holds LICENSE kept
refused EPERM docker exec worker ln -s "$OUT/canary" l
refused EPERM docker exec worker mknod null c 1 3
docker exec worker ln -s /opt/python/python3 python
point=$(docker volume inspect --format '{{.Mountpoint}}' ws)
contains "$(rootbound log "$point")" canary
chmod 755 "$STATE"
refused EACCES as_uid 4321 cat "$point/f0"
refused EACCES as_uid 1234 cat "$point/f0"

docker volume create -d rootbound -o root="$SRC/d0" -o read-only -o as-user=55:66 view
refused EROFS contained -v view:/workspace 'stat -c %u:%g .; grep workspace /proc/mounts; touch new'
contains "$output" 55:66
contains "$output" ro,nosuid,nodev

fails docker volume create -d rootbound -o root="$OUT" outside
contains "$output" 'not at or beneath an --allow-root'
fails contained -v implicit:/workspace --volume-driver rootbound true
contains "$output" 'needs a root'

docker rm --force worker
before=$(find . | sort)
docker volume rm ws view
same "$(find . | sort)" "$before"
prints '' docker volume ls --quiet
prints '' ls "$STATE/mounts"
eventually prints 'no mounts' rootbound status
