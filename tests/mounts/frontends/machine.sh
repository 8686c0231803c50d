. "$SCRIPTS/prelude.sh"

# A machine of the test's own: an empty /run, and helpers for a Docker engine and the plugin. Follows prelude.sh.
mount -t tmpfs -o mode=755 tmpfs /run
mount --make-rshared /
export DOCKER_HOST=unix:///run/docker.sock
STATE=$SCRATCH/state SOCKET=/run/docker/plugins/rootbound.sock
engine='' plugin=''

finish() {
  local code=$?
  if ((code != 0)); then tail -n 5 "$SCRATCH"/*.log >&2 || true; fi
  # Control groups are the one thing of a container that these namespaces do not hold.
  if [[ $engine ]]; then docker ps --quiet | timeout 30 xargs -r docker kill >/dev/null || true; fi
  exit "$code"
}
trap finish EXIT

# patiently COMMAND...: like `eventually`, for an engine on a loaded machine.
patiently() {
  local deadline=$((SECONDS + 60))
  until ("$@") &>/dev/null || ((SECONDS > deadline)); do sleep 0.1; done
  "$@" >/dev/null
}

start_engine() {
  local settings='{}'
  # Old engines write a key to /etc, and containerd makes a directory in /opt.
  if [[ $(dockerd --version) == *"version 20."* ]]; then settings='{"deprecated-key-path": "/run/key.json"}'; fi
  if [[ -d /opt && $SCRATCH != /opt/* ]]; then mount -t tmpfs tmpfs /opt; fi
  echo "$settings" >/run/daemon.json
  dockerd --config-file /run/daemon.json --data-root /run/data --host "$DOCKER_HOST" --storage-driver vfs \
    --iptables=false --bridge=none --ip-forward=false --ip-masq=false &>>"$SCRATCH/engine.log" &
  engine=$!
  patiently docker version
}

# stop_engine [SIGNAL]
stop_engine() {
  kill -"${1:-TERM}" "$engine"
  wait "$engine" || true
  engine=
}

import_image() {
  mkdir -p /run/image/bin
  cp "$(command -v busybox)" /run/image/bin/
  chroot /run/image /bin/busybox --install -s /bin
  tar -C /run/image -c . | docker import - busybox >/dev/null
}

# start_plugin [OPTION...]
start_plugin() {
  (($#)) || set -- --allow-root "$SRC"
  rootbound docker-plugin --state-dir "$STATE" "$@" &>>"$SCRATCH/plugin.log" &
  plugin=$!
  eventually call Plugin.Activate ''
}

# stop_plugin [SIGNAL]
stop_plugin() {
  kill -"${1:-TERM}" "$plugin"
  wait "$plugin" || [[ ${1:-} == KILL ]]
}

# call ENDPOINT BODY: prints the plugin's answer.
call() { curl --silent --show-error --noproxy '*' --unix-socket "$SOCKET" --data-binary "$2" "http://plugin/$1"; }

# contained OPTION... SCRIPT: runs a shell script in a new container.
contained() { docker run --rm --network none --workdir /workspace "${@:1:$#-1}" busybox sh -ec "${*: -1}"; }

# keep_running NAME OPTION...: starts a container that waits.
keep_running() {
  docker run --detach --network none --workdir /workspace --stop-signal KILL --name "$@" busybox sleep 600 >/dev/null
}

# daemon_of MOUNTPOINT: prints the pid of its daemon.
daemon_of() {
  rootbound status --json |
    python3 -c 'import json, sys; print(*(m["pid"] for m in json.load(sys.stdin) if m["mountpoint"] == sys.argv[1]))' "$1"
}
