. "$SCRIPTS/prelude.sh"

exec {host}>"$SRC/l"
flock $host
exits 1 flock -n l true
exits 124 timeout 0.3 flock l true
exits 1 flock --timeout 0.1 l true
flock --shared $host
flock -n --shared l true
flock --unlock $host
exec {inside}>l
eventually flock -n $inside
exits 1 flock -n $host
exec {inside}>&-
eventually flock -n $host
