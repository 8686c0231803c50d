import fcntl
import os
from errno import EBUSY

from prelude import OUT, SRC, read, refused, same, write


def append():
    with open("f", "ab", buffering=0) as file:
        file.write(b"x")


write(OUT + "/f")
os.link(OUT + "/f", SRC + "/f")
uses = [("ab", None), ("rb", fcntl.flock), ("rb", fcntl.lockf)]
for mode, lock in uses:
    with open(SRC + "/f", mode) as file:
        if lock:
            lock(file, fcntl.LOCK_SH)
        with refused(EBUSY):
            append()
same(os.listdir(SRC), ["f"])
append()
same((read("f"), read(OUT + "/f")), (b"x", b""))
