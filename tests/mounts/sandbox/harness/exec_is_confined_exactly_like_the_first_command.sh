. "$SCRIPTS/prelude.sh"

put .env secret; mkdir d
put probe 'grep -E "^(Cap|NoNewPrivs|Seccomp|[UG]id|Groups|SigBlk)" /proc/self/status; readlink /proc/self/ns/*
    cat /proc/self/mountinfo; env | sort; ls /proc/self/fd; cat .env ../out/canary 2>&1; :'
rootbound run --name job --no-network --env MINE=1 -- sh -c 'sh probe >/tmp/first; mv /tmp/first .; sleep infinity' &
eventually test -s first
exec 7</
OTHER=1 rootbound exec job -- sh -c 'sh probe' | diff first - >&2
rootbound exec job -- sh -c '! ls /proc/1/fd/0 && ! readlink /proc/$PPID/fd/0'
prints "$SRC/d 2 3" sh -ec 'cd d; TWO=2 rootbound exec job --env TWO --env MINE=3 -- sh -c "echo \$PWD \$TWO \$MINE"'
prints "$SRC" sh -ec 'cd /usr; rootbound exec job -- pwd'
exits 2 rootbound exec job -- true </
contains "$output" "a standard stream is a directory"
