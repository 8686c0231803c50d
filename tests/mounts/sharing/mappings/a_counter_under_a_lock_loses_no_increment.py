import fcntl
import mmap
import os
import struct
import time

from prelude import MNT, SRC, fork, join, read, same, write


def count(path, lock, is_mapped):
    descriptor = os.open(path, os.O_RDWR)
    pages = mmap.mmap(descriptor, 8)
    for _ in range(200):
        lock(descriptor, fcntl.LOCK_EX)
        (number,) = struct.unpack("q", pages[:] if is_mapped else os.pread(descriptor, 8, 0))
        if is_mapped:
            pages[:] = struct.pack("q", number + 1)
        else:
            os.pwrite(descriptor, struct.pack("q", number + 1), 0)
        lock(descriptor, fcntl.LOCK_UN)
        time.sleep(0.0002)


for lock in fcntl.flock, fcntl.lockf:
    for is_mapped in False, True:
        write(SRC + "/counter", bytes(8))
        join(*[fork(lambda: count(f"{top}/counter", lock, is_mapped)) for top in (SRC, MNT)])
        same(struct.unpack("q", read(SRC + "/counter")), (400,))
