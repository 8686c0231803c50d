import os
import random
import time

from prelude import SRC, eventually, read, same, write

os.listdir("p/q")
for n in range(400):
    old, new = f"p/q/{n}", f"p/{n}"
    if n % 2:
        write(f"{SRC}/{old}")
        os.rename(f"{SRC}/{old}", f"{SRC}/{new}")
    else:
        os.mkdir(f"{SRC}/{old}")
        os.rmdir(f"{SRC}/{old}")
    until = time.monotonic() + random.uniform(0, 0.006)
    while time.monotonic() < until or os.path.lexists(old):
        os.path.lexists(old)
    os.symlink("../../out/canary", old) if n % 2 else os.mkdir(old)
    time.sleep(0.003)
    if n % 2:
        eventually(lambda: os.path.lexists(new))
        same(read(new), b"")
    else:
        write(f"{old}/f")
