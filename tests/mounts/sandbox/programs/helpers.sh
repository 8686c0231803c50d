. "$SCRIPTS/prelude.sh"

program() { mkdir -p "${1%/*}"; printf '%s\n' "${3:-#!/bin/sh}" "$2" >"$1"; chmod +x "$1"; }
node_at() { program "$1/bin/node" "echo $2"; mkdir -p "$1/lib/node_modules"; }
