. "$SCRIPTS/prelude.sh"

mkdir -p inner/deep other "$SRC-old"
ln -s "$OUT" out
ln -s inner in
mount -t tmpfs tmpfs other
touch file
start_plugin
for root in "$OUT" "$SRC/../out" "$SRC-old" inner ""; do
    rejected 'not at or beneath' create v "$root"
done
for root in out out/ in/deep file; do rejected symlink create v "$SRC/$root"; done
rejected 'another mount' create v "$SRC/other"
rejected 'No such file' create v "$SRC/missing"
prints '{"Err":"","Volumes":[]}' call VolumeDriver.List '{}'

# What was a directory when the volume was made may be a link when it is mounted.
accepted create v "$SRC/inner/deep/"
mv inner/deep inner/away
ln -s "$OUT" inner/deep
rejected symlink use Mount v
absent "$STATE/mounts/v"

accepted create whole "$SRC"
stop_plugin
start_plugin --allow-root "$SRC/inner"
rejected 'not at or beneath' use Mount whole
accepted use Remove whole

mv inner moved
mkdir inner
rejected 'restart the plugin' create again "$SRC/inner"
