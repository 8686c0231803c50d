import sqlite3

from prelude import fork, join, same


def connect():
    return sqlite3.connect("db", timeout=60, isolation_level=None)


def insert():
    connection = connect()
    connection.execute("pragma synchronous = off")
    for row in range(50):
        connection.execute("insert into t values (?)", (row,))


first, second = connect(), connect()
same(first.execute("pragma journal_mode = wal").fetchone(), ("wal",))
first.execute("create table t (x)")
first.execute("insert into t values (7)")
same(second.execute("select x from t").fetchall(), [(7,)])
first.close()
second.close()
join(*[fork(insert) for _ in range(3)])
same(connect().execute("select count(*) from t").fetchone(), (151,))
same(connect().execute("pragma integrity_check").fetchone(), ("ok",))
