. "$SCRIPTS/prelude.sh"

PATH=$(printf '%s:' /usr/lib/postgresql/*/bin)$PATH
initdb -D db --no-sync --auth trust >/dev/null
# These are commands as text, so that a sandbox can run them too.
# shellcheck disable=SC2034 # It is for the tests.
start="pg_ctl -D db -l log -w -o \"-c listen_addresses= -c fsync=off -k $SRC/db\" start"
# shellcheck disable=SC2034 # It is for the tests.
sql="psql -h $SRC/db -d postgres -Atqc"
