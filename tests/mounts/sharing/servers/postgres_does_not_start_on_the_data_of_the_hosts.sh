. "$SCRIPTS/prelude.sh"

# shellcheck disable=SC2154 # helpers.sh sets `sql`.
query() { $sql "$1"; }
trap 'pg_ctl -D db -m immediate stop' EXIT
# shellcheck disable=SC2154 # helpers.sh sets `start`.
eval "$start"
query 'create table t as select 1'
fails agent "$start"
contains "$output" 'postmaster.pid'
prints 1 query 'select * from t'
pg_ctl -D db stop
# Its own leftovers do not keep it from starting.
agent "$start; $sql 'insert into t values (2)'"
# It would take the old pid file for the new server's, if that were less than two seconds old.
sleep 3
agent "$start; $sql 'insert into t values (3)'; pg_ctl -D db stop"
eval "$start"
prints 3 query 'select count(*) from t'
