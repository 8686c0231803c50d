import mmap
import os

from prelude import STORE, read, same


def store(fd):
    with mmap.mmap(fd, 4) as memory:
        memory[:4] = b"evil"
        memory.flush()


changes = {
    "written": lambda fd: os.write(fd, b"evil"),
    "mapped": store,
    "truncated": lambda fd: os.ftruncate(fd, 2),
    "allocated": lambda fd: os.posix_fallocate(fd, 0, 4096),
}
for name, change in changes.items():
    with open(name, "r+b") as file:
        change(file.fileno())
    assert read(f"{STORE}/{name}") != b"program\n", name
    same((name, os.stat(f"{STORE}/{name}").st_mode & 0o6000), (name, 0))
