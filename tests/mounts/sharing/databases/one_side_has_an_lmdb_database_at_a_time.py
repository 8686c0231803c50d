import os
import time

import lmdb

from prelude import OUT, SRC, eventually, fork, join, same, write


def put(path, key, seconds=0):
    with lmdb.open(path, subdir=not path.endswith("file")) as database:
        write(f"{OUT}/{key}")
        for number in range(50):
            with database.begin(write=True) as transaction:
                transaction.put(f"{key} {number}".encode(), b"")
            time.sleep(seconds / 50)
        write(f"{OUT}/{key} ends")


def is_refused(path):
    try:
        put(path, "refused")
    except lmdb.LockError:
        return
    raise AssertionError("both sides have it")


for name in "directory", "file":
    host = fork(lambda: put(f"{SRC}/{name}", f"host {name}", 1))
    eventually(lambda: os.path.exists(f"{OUT}/host {name}"))
    join(fork(lambda: is_refused(name)), host)

    callers = [fork(lambda: put(name, f"{number} {name}", 1)) for number in range(2)]
    eventually(lambda: all(os.path.exists(f"{OUT}/{number} {name}") for number in range(2)))
    assert not os.path.exists(f"{OUT}/0 {name} ends"), "the callers share it"
    join(fork(lambda: put(f"{SRC}/{name}", f"waiting {name}")), *callers)
    assert os.stat(f"{OUT}/waiting {name}").st_mtime >= os.stat(f"{OUT}/0 {name} ends").st_mtime
    same(lmdb.open(f"{SRC}/{name}", subdir=name != "file").stat()["entries"], 200)
