. "$SCRIPTS/prelude.sh"

for file in 1 2 3 4; do head -c 400K /dev/urandom >$file; done; put notes old; head -c 3M /dev/urandom >database
home+=(--undo-limit 1MiB); ids() { rootbound history | cut -d' ' -f1 | xargs; }
inside 'rm notes'
for _ in 1 2; do exits 0 inside 'exec 3<>database; cat <&3 >/dev/null'; same "$output" ''; done
inside 'put 1 new'; inside --name second 'put 2 new'; prints '1 2 3' ids
exits 0 inside 'put 3 new'; contains "$output" 'to stay within --undo-limit, the history has dropped run 2 (run bash'
prints '1 3 4' ids
rootbound mount . "$MNT" "${home[@]}" --log-file "$OUT/log"; put "$MNT/4" new
eventually grep -F 'dropped run 3 (second) from the history' "$OUT/log"
rootbound undo --run 1; holds notes old
