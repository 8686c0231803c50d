. "$SCRIPTS/prelude.sh"

# The same in a run, where an ordinary user has no passthrough.
repository .
program h/pre-commit
(eventually test -e opened; git config core.hooksPath h; sleep 0.3; touch named) &
exits 0 inside 'exec 3>>h/pre-commit; touch opened; eventually test -e named; refused EPERM eval "echo planted >&3"'
wait $!
contains "$output" h/pre-commit
exits 1 grep planted h/pre-commit
