#!/bin/sh
# serve.sh PROJECT: an MCP filesystem server on standard input and output, whose one directory is a mount of PROJECT.
set -eu
mountpoint=$(mktemp -d)
trap 'rootbound unmount --lazy "$mountpoint"; rmdir "$mountpoint"' EXIT
trap exit INT TERM HUP

rootbound mount --preset agent "$1" "$mountpoint"
mcp-server-filesystem "$mountpoint"
