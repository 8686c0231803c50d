. "$SCRIPTS/prelude.sh"

sql() { python3 -c 'import sqlite3, sys; print(*sqlite3.connect("db").execute(sys.argv[1]).fetchone() or ())' "$1"; }
create() {
    python3 -c "import sqlite3; sqlite3.connect('db').executescript('''pragma journal_mode = $1;
        create table entries (name, number, data, unique (name, number)); create table counter as select 0 as total''')"
}
verify() {
    prints ok sql 'pragma integrity_check'
    prints "$1 $1" sql 'select count(*), total from entries, counter'
    turns=$(sql 'select count(*) from entries a, entries b where b.rowid = a.rowid + 1 and a.name < b.name')
    ((turns > $1 / 1000))
}
finish() { for job; do wait "$job"; done; }
