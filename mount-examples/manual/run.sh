#!/bin/sh
# run.sh PROJECT MOUNTPOINT
set -eu
project=$1 mountpoint=$2

rootbound mount --preset agent "$project" "$mountpoint"
trap 'rootbound unmount "$mountpoint"' EXIT

echo hello >"$mountpoint/hello.txt"
ln -sf hello.txt "$mountpoint/inward"
cat "$mountpoint/inward"
ln -s ../elsewhere "$mountpoint/outward" || rootbound log "$mountpoint"
