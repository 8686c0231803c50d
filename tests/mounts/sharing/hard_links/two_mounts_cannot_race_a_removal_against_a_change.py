import contextlib
import mmap
import os
import struct
import time

from prelude import OUT, SCRATCH, SRC, fork, join, same, write

count = 3000
for number in range(count):
    write(f"{OUT}/{number}")
    os.link(f"{OUT}/{number}", f"{SRC}/{number}")
turn = mmap.mmap(-1, 4)


def remove():
    for number in range(count):
        os.stat(f"{SCRATCH}/second/{number}")
        turn[:] = struct.pack("i", number + 1)
        os.unlink(f"{SCRATCH}/second/{number}")
        time.sleep(0.0003)


remover = fork(remove)
while (number := struct.unpack("i", turn[:])[0]) < count:
    with contextlib.suppress(OSError):
        os.chmod(str(number - 1), 0o600)
join(remover)
same([it for it in range(count) if os.stat(f"{OUT}/{it}").st_mode & 0o777 != 0o644], [])
