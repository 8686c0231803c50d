import multiprocessing
import sqlite3

from prelude import MNT, SRC, fork, join, same


def serve(path, pipe):
    connection = sqlite3.connect(path, isolation_level=None, uri=True)
    while query := pipe.recv():
        pipe.send(connection.execute(query).fetchall())
    connection.close()


def connect(path):
    ours, theirs = multiprocessing.Pipe()
    child = fork(lambda: serve(path, theirs))
    theirs.close()
    return lambda query: ours.send(query) or (ours.recv() if query else join(child))


for journal in "wal", "delete":
    host = connect(f"{SRC}/{journal}")
    host(f"pragma journal_mode = {journal}"), host("create table t (x)")
    reader = connect(f"file:{MNT}/{journal}?mode=ro")
    same(reader("select count(*) from t"), [(0,)])
    mount = connect(f"{MNT}/{journal}")
    for row in range(60):
        (host, mount)[row % 2]("insert into t values (zeroblob(3000))")
        if row % 7 == 0:
            host("pragma wal_checkpoint(truncate)")
        for side in host, mount, reader:
            same(side("select count(*) from t"), [(row + 1,)])
    # The last connection to close empties the log, with a row that it has never seen.
    host("insert into t values (0)")
    reader(None), host(None), mount(None)
    same(sqlite3.connect(f"{SRC}/{journal}").execute("select count(*) from t").fetchone(), (61,))
