import mmap
import os
from errno import EPERM

from prelude import STORE, eventually, fork, read, refused, same, write

harmless = read(".git/config") + b"#" * 64 + b"\n"
harmful = b"[core]\nfsmonitor = x\n#"
write(".git/config.lock", harmless)
os.link(".git/config.lock", "twin")
fd = os.open(".git/config.lock", os.O_RDWR)
path = os.open(".git/config.lock", os.O_PATH)
mapping = mmap.mmap(fd, 0)
os.rename(".git/config.lock", ".git/config")
same(read(".git/config"), harmless)


def store():
    mapping[: len(harmful)] = harmful
    mapping.flush()


for change in [
    store,
    lambda: os.pwrite(fd, harmful, 0),
    lambda: write("twin", harmful),
    lambda: write(f"/proc/self/fd/{path}", harmful),
    lambda: os.ftruncate(fd, 0),
]:
    # In a child, because a store may end in SIGBUS.
    os.waitpid(fork(change), 0)
    same(read(f"{STORE}/.git/config"), harmless)
eventually(lambda: read(".git/config"), harmless)

os.makedirs("made/.git")
fd = os.open("made/.git/config", os.O_RDWR | os.O_CREAT)
for change, arguments in [(os.write, [harmful]), (os.ftruncate, [9]), (os.posix_fallocate, [0, 9])]:
    with refused(EPERM):
        change(fd, *arguments)
same(read(f"{STORE}/made/.git/config"), b"")
