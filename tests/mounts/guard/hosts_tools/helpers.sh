. "$SCRIPTS/prelude.sh"

# Helpers for the tests of hosts_tools.rs. The array `hold` has the flags of each run.

# inside [ARGUMENT...] SCRIPT
inside() {
  # shellcheck disable=SC2154 # hosts_tools.rs sets `hold`.
  rootbound run --no-network "${hold[@]}" "${@:1:$#-1}" -- bash -c "$(<"$SCRATCH/scripts/prelude.sh")"$'\n'"$(declare -f rename)"$'\n'"${!#}"
}

# rename OLD NEW: unlike mv, it never copies.
rename() { python3 -c 'import os, sys; os.rename(*sys.argv[1:])' "$@"; }

is_holding() { [[ ${hold[*]} == *--hold* ]]; }

# state PATH: all that the host's tools could learn of it.
state() {
  stat -c '%F %a %N' -- "$1" 2>&1 || true
  cat -- "$1" 2>&1 || true
}

# guarded PATH [SCRIPT]: the script, by default a write to PATH, is refused or held, and PATH stays as it is.
guarded() {
  local before script
  script=${2:-"mkdir -p $(dirname "$1"); echo planted >>$1"}
  before=$(state "$1")
  if is_holding; then
    exits 0 inside "$script"
    contains "$(rootbound held list 2>&1)" "$1"
    rootbound held drop >/dev/null 2>&1
  else
    fails inside "$script"
    [[ $output == *"preset agent"* || $output == *"rename "*/config*" (git)"* ]] || fail "$output"
  fi
  same "$(state "$1")" "$before"
}

# lands SCRIPT: it succeeds, and nothing is refused or held.
lands() {
  exits 0 inside "$1"
  [[ $output != *"rootbound: held"* && $output != *refus* ]] || fail "$output"
}

# program FILE: it notes in $OUT/ran that it has run.
program() {
  mkdir -p "$(dirname "$1")"
  printf '#!/bin/sh\necho "$0" >>%s/ran\n' "$OUT" >"$1"
  chmod +x "$1"
}

repository() {
  git init -q "$1"
  git -C "$1" commit -q --allow-empty -m first
}

# A clone of $OUT/origin, and in $OUT/planted a repository with a hook.
clone_with_remote() {
  repository "$OUT/first"
  git clone -q --bare "$OUT/first" "$OUT/origin"
  git clone -q "$OUT/origin" .
  git init -q --bare "$OUT/planted"
  program "$OUT/planted/hooks/pre-receive"
}
