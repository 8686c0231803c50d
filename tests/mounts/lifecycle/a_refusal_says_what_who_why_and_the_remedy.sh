. "$SCRIPTS/prelude.sh"

LOG=$SCRATCH/log
rootbound mount "$SRC" "$MNT" --log-file "$LOG"
mkdir "$MNT/bin"
ln -s "$OUT/canary" "$MNT/bin/python" &
pid=$!
if wait $pid; then fail "the link was made"; fi
refusal="refused symlink bin/python -> $OUT/canary (pid $pid, ln): "
logged "$refusal"
{ read -r what; read -r remedy; } < <(grep -F -A 1 "$refusal" "$LOG")
contains "${what##*): }" outside
contains "$remedy" "--allow-link-to $OUT"
rootbound unmount "$MNT"
