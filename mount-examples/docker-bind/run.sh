#!/bin/sh
# run.sh PROJECT COMMAND...: runs COMMAND in a container, with PROJECT as /workspace.
set -eu
project=$1
shift
private=$(mktemp -d)
trap 'rootbound unmount --lazy "$private/mount"; rmdir "$private"' EXIT

rootbound mount --allow-other --as-user 1000:1000 --alias /workspace --preset agent "$project" "$private/mount"
docker run --rm --network none --user 1000:1000 --workdir /workspace \
  --mount "type=bind,source=$private/mount,target=/workspace" busybox "$@"
