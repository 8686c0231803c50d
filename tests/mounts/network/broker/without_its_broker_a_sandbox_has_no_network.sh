. "$SCRIPTS/prelude.sh"

live --network public --report "$OUT/report"; broker=$(broker_pid)
there 'gets 203.0.113.10 http://good.test'
kill -KILL "$broker"; eventually absent /proc/"$broker"
there 'blocked http://evil.test; blocked http://203.0.113.66; put f works'
# `stop` waits for the report, and the last words come after that.
rootbound stop live; wait $! || true
contains "$(<"$OUT/said")" "broker died"; contains "$(<"$OUT/report")" '"failure":"rootbound"'
unseen 'evil|\.66'

# Nor does a broker outlive its run.
live --publish 3000
kill -KILL $!
eventually exits 1 broker_pid
no_process() { fails pgrep --full "^$ROOTBOUND run"; }; eventually no_process
