# shellcheck shell=bash
# Assertions for the tests' shell scripts. Any failing command fails the test, except under `!`, left of `&&`, in a
# `$(...)` that is an argument, and in the middle of a function that one of these assertions runs.
set -Eeuo pipefail
shopt -s inherit_errexit
trap 'echo "line $LINENO failed: $BASH_COMMAND" >&2' ERR

fail() {
  echo "line ${BASH_LINENO[-2]}: $*" >&2
  exit 1
}

# same ACTUAL EXPECTED
same() { [[ $1 == "$2" ]] || fail "got '$1', expected '$2'"; }

# contains TEXT PART. An empty part is a mistake, since every text has it.
contains() { [[ $2 && $1 == *"$2"* ]] || fail "'$2' is not in '$1'"; }

# prints EXPECTED COMMAND...: the command succeeds with this output.
prints() {
  output=$("${@:2}") || fail "failed: ${*:2}"
  same "$output" "$1"
}

# holds FILE CONTENT
holds() { prints "$2" cat -- "$1"; }

# absent PATH...: not even a dangling link is there.
absent() {
  local path
  for path; do
    [[ ! -e $path && ! -L $path ]] || fail "$path exists"
  done
}

# exits CODE COMMAND...: leaves what the command printed in $output.
exits() {
  local code=0
  output=$("${@:2}" 2>&1) || code=$?
  [[ $code == "$1" ]] || fail "exit code $code, expected $1: ${*:2}: $output"
}

# fails COMMAND...: leaves what the command printed in $output. For grep use `exits 1`, since it also fails when it
# cannot read a file, even if another file has a match.
fails() {
  if output=$("$@" 2>&1); then fail "succeeded: $*: $output"; fi
  [[ $output != *"command not found"* ]] || fail "$output"
}

declare -A messages=(
  [EACCES]="Permission denied"
  [EEXIST]="File exists"
  [EIO]="Input/output error"
  [ELOOP]="Too many levels of symbolic links"
  [ENOENT]="No such file or directory"
  [ENOSPC]="No space left on device"
  [ENOTCONN]="Transport endpoint is not connected"
  [ENOTSUP]="Operation not supported"
  [EPERM]="Operation not permitted"
  [EROFS]="Read-only file system"
  [ESTALE]="Stale file handle"
  [EXDEV]="Invalid cross-device link"
)

# refused ERRNO[,ERRNO...] COMMAND...: the command fails, and names one of these errors.
refused() {
  local errno
  fails "${@:2}"
  for errno in ${1//,/ }; do
    if [[ $output == *"${messages[$errno]}"* ]]; then return; fi
  done
  fail "expected $1: ${*:2}: $output"
}

# eventually COMMAND...: retries for $PATIENCE seconds. Arguments are expanded only once, so use `prints` or `holds`.
eventually() {
  local deadline=$((SECONDS + ${PATIENCE:-10}))
  while ((SECONDS < deadline)); do
    if ("$@") &>/dev/null; then return; fi
    sleep 0.01
  done
  "$@"
}

# put FILE CONTENT: a redirection as a command, for `refused`.
put() { echo "$2" >"$1"; }

# rename2 FROM TO [NOREPLACE|EXCHANGE|WHITEOUT]: the bare system call, where mv would fall back to copying.
rename2() {
  PYTHONPATH=$SCRATCH/scripts python3 -c "from prelude import *; rename2(*sys.argv[1:3], ${3:-0})" "$1" "$2"
}

# as_uid UID[:GID[:GROUPS]] COMMAND...
as_uid() {
  local uid gid groups
  IFS=: read -r uid gid groups <<<"$1"
  setpriv --reuid="$uid" --regid="${gid:-$uid}" --groups="${groups:-${gid:-$uid}}" "${@:2}"
}

# mounted PATH: something, alive or dead, is mounted there. Sends no request to it.
mounted() { findmnt --list --noheadings --output TARGET | grep -xF -- "$1" >/dev/null; }

# logged TEXT: the daemon's log has it, or soon will.
logged() { eventually grep -qF -- "$1" "$LOG"; }
