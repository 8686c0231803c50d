. "$SCRIPTS/prelude.sh"

head -c 7M /dev/urandom >f; put small old; before=$(tree)
fill='refused ENOSPC dd if=/dev/zero bs=1M count=30'
for flags in --no-redo ''; do
  for script in "rm f; $fill of=fill" "rm small; $fill of=fill" "$fill of=small"; do
    inside "$script"; after=$(tree)
    # shellcheck disable=SC2086 # It may be no word.
    rootbound undo $flags; is "$before"
    if [[ ! $flags ]]; then rootbound undo; is "$after"; rootbound undo; is "$before"; fi
    # shellcheck disable=SC2046 # One word for each run.
    rootbound stores forget $(rootbound history | cut -d' ' -f1)
  done
done
