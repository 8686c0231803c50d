. "$SCRIPTS/prelude.sh"

trap 'kill $(jobs -p)' EXIT
sleep 100 & put here.pid $!
(cd /; exec sleep 100 >"$SRC/log") & put logging.pid $!
(cd /; exec sleep 100) & put elsewhere.pid $!
sleep 100 & put older.pid $!; touch -d '1 minute ago' older.pid
put roots.pid 1; put text.pid none; put gone.pid "$(sh -c 'echo $$')"; cp here.pid here.txt
eventually prints / readlink "/proc/$(<elsewhere.pid)/cwd"
inside '
    for file in here.pid logging.pid; do
        fails rm $file; fails ln $file second; fails put $file 2; fails mv $file aside; put new 2; fails mv new $file
        contains "$output" busy
    done
    rm elsewhere.pid older.pid roots.pid text.pid gone.pid here.txt
    sleep 100 & put own.pid $!; put own.pid $!; rm own.pid
' 2>../said
contains "$(<../said)" "the host's process $(<here.pid)"
kill "$(<here.pid)"; wait "$(<here.pid)" || true
inside 'rm here.pid'
