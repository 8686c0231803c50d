import fcntl
import mmap
import os
import struct
import time

from prelude import MNT, SRC, fork, join, read, same, write


def count(top, name, lock, mode):
    pages = mmap.mmap(os.open(f"{top}/counter", os.O_RDWR), 8)
    for _ in range(100):
        with open(f"{top}/{name}", mode) as file:
            lock(file, fcntl.LOCK_EX)
            pages[:] = struct.pack("q", struct.unpack("q", pages[:])[0] + 1)
        time.sleep(0.0002)


write(SRC + "/lock")
for way in ("counter", fcntl.flock, "rb"), ("lock", fcntl.flock, "rb"), ("lock", fcntl.lockf, "ab"):
    write(SRC + "/counter", bytes(8))
    join(*[fork(lambda: count(top, *way)) for top in (SRC, MNT)])
    same((way, struct.unpack("q", read(SRC + "/counter"))), (way, (200,)))
