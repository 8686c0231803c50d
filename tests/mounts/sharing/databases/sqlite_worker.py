"""sqlite_worker.py DATABASE NAME ROWS WORKERS: commits ROWS rows in small transactions, and checkpoints and reads.

Each transaction also raises a counter that all workers share, so a lost update shows even where no row is missing.
"""

import os
import random
import sqlite3
import sys
import time

database, name = sys.argv[1:3]
rows, workers = map(int, sys.argv[3:])
dice = random.Random(name)


def connect():
    connection = sqlite3.connect(database, timeout=120, isolation_level=None)
    connection.execute("pragma synchronous = off")
    connection.execute(f"pragma wal_autocheckpoint = {dice.choice([20, 1000, 6000])}")
    connection.execute(f"pragma mmap_size = {dice.choice([0, 1 << 28])}")
    connection.execute("pragma cache_size = 20")
    return connection


def fail(*error):
    sys.__excepthook__(*error)
    open(f"{database}.failed", "w").close()


sys.excepthook = fail
connection, done = connect(), 0
while done < rows:
    batch = min(rows - done, dice.randint(1, 20))
    connection.execute("begin immediate")
    new = [(name, done + number, dice.randbytes(dice.choice([10, 300]))) for number in range(batch)]
    connection.executemany("insert into entries values (?, ?, ?)", new)
    connection.execute("update counter set total = total + ?", (batch,))
    choice = dice.random()
    if choice < 0.03:
        # Enough to spill into the log before it is taken back.
        connection.execute("insert into entries values ('nobody', 0, zeroblob(200000))")
        connection.execute("rollback")
        continue
    connection.execute("commit")
    done += batch
    if choice < 0.13:
        connection.execute(f"pragma wal_checkpoint({dice.choice(['passive', 'passive', 'restart', 'truncate'])})")
    elif choice < 0.3:
        query = "select total, (select max(rowid) from entries), (select max(number) from entries where name = ?)"
        total, count, own = connection.execute(f"{query} from counter", (name,)).fetchone()
        assert (total, own) == (count, done - 1), (total, count, own, done)
    elif choice < 0.32:
        connection.close()
        connection = connect()
    # SQLite's waiting is unfair, and one worker could do all its rows before another has begun.
    while done > connection.execute("select total from counter").fetchone()[0] / workers + 100:
        assert not os.path.exists(f"{database}.failed"), "another worker has failed"
        time.sleep(0.001)
connection.close()
