. "$SCRIPTS/prelude.sh"

for f in 1 2 3 4 5; do head -c 400K /dev/urandom >$f; done; head -c 2M /dev/urandom >big
home+=(--undo-limit 1MiB); ids() { rootbound history | cut -d' ' -f1 | xargs; }
inside 'rm 1'; inside 'rm 2'; prints '1 2' ids
# No run is dropped for what could never fit.
exits 0 inside 'fails rm big; contains "$output" quota; fails put big x'
contains "$output" 'change big (2 times): what it would destroy does not fit within --undo-limit'
contains "$output" 'raise --undo-limit'; prints '1 2' ids
before=$(tree)
rootbound run "${home[@]}" --name live -- sleep infinity 2>/dev/null & eventually rootbound exec live -- rm 3
prints '2 3' ids
inside 'rm 4; fails rm 5'; prints '3 4' ids
rootbound stop live
undoes "$before" --since 3
