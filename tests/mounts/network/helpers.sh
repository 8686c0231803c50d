. "$SCRIPTS/prelude.sh"

# Helpers for the network's tests.

export SSL_CERT_FILE=$OUT/cert.pem
export {CURL_CA_BUNDLE,GIT_SSL_CAINFO,NODE_EXTRA_CA_CERTS,PIP_CERT,CARGO_HTTP_CAINFO}="$SSL_CERT_FILE"
trap 'jobs -p | xargs -r kill 2>/dev/null || true' EXIT

# gets ANSWER URL, and blocked URL: with the proxy variables, and as a program that ignores them.
gets() { prints "$1" curl -fsSg "$2" && prints "$1" curl -fsSg --noproxy '*' "$2"; }
blocked() { fails curl -fsSg "$1" && fails curl -fsSg --noproxy '*' "$1"; }

# py SCRIPT: Python with the clients of client.py.
py() { python3 -c "$(<"$OUT/client.py")"$'\nif True:\n '"$1"; }

# net [ARGUMENT...] SCRIPT: like `inside`, with the helpers above.
net() { inside --add-ro "$OUT/client.py" "${@:1:$#-1}" "$(declare -f gets blocked py)"$'\n'"${!#}"; }

# live [ARGUMENT...]: starts a run, in which `there SCRIPT` then acts like `net`.
live() {
  rootbound run --name live --add-ro "$OUT/client.py" --env OUT "$@" -- sleep infinity 2>"$OUT/said" &
  eventually rootbound exec live -- true
}
there() { rootbound exec live -- bash -c "$(<"$SCRATCH/scripts/prelude.sh")"$'\n'"$(declare -f gets blocked py)"$'\n'"$1"; }

# broker_pid: other tests have brokers too, in other network namespaces.
broker_pid() { pgrep -x rootbound-net --ns $$ --nslist net; }

# serve_on_host ADDRESS PORT: a web server whose page says `host`.
serve_on_host() {
  mkdir -p "$OUT/host"
  put "$OUT/host/index.html" host
  python3 -m http.server -d "$OUT/host" -b "$1" "$2" &>/dev/null &
  eventually socat -u /dev/null "TCP:$([[ $1 == *:* ]] && echo "[$1]" || echo "$1"):$2"
}

# unseen PATTERN: nothing of the kind has left the host.
unseen() { exits 1 grep -E "$1" "$OUT/seen"; }
