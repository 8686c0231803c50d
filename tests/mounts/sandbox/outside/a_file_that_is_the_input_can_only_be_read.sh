. "$SCRIPTS/prelude.sh"

seq 5 >"$OUT/input"; before=$(stat -c '%a %s %y %z' "$OUT/input")
change='echo x >/proc/self/fd/0 || echo x >>/dev/stdin || chmod 666 /dev/stdin || touch /dev/stdin ||
    python3 -c "import os; os.fchmod(0, 0o666)"'
fails sandboxed "$change" <"$OUT/input"
prints "$before" stat -c '%a %s %y %z' "$OUT/input"
# It is still a file, in which each reader goes on where the last has stopped.
same "$({ read -r _; sandboxed 'test -f /dev/stdin && head -n 2'; echo -; cat; } <"$OUT/input" | xargs)" '2 3 - 4 5'

# Without the name by which it was opened, it comes through a pipe.
ln "$OUT/input" "$OUT/name"; exec 7<"$OUT/name"; rm "$OUT/name"
prints 1 sandboxed 'head -n 1; chmod 666 /dev/stdin' <&7
holds "$OUT/input" "$(seq 5)"; prints 644 stat -c %a "$OUT/input"
