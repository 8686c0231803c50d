. "$SCRIPTS/prelude.sh"

mkdir sub; echo secret >.env; echo private >~/diary; ln -s ../out/canary escape
cd sub
inside .. '
    same "$PWD" "$SRC/sub"; cd ..
    prints fuse.rootbound findmnt -no FSTYPE "$SRC"
    echo made >f; echo scratch >/tmp/t; echo mine >~/note
    absent "$OUT" ~/diary "$SCRATCH/run" /run .env
    refused EACCES cat escape
    refused EPERM ln -s "$OUT/canary" link
    for dir in / /usr /etc; do contains "$(findmnt -no OPTIONS $dir)" ro,; done'
holds ../f made; absent ~/note
inside .. 'absent /tmp/t ~/note'
inside .. --preset none 'holds ../.env secret'
