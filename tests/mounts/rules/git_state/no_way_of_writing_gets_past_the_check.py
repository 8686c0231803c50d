import mmap
import os
from contextlib import suppress
from errno import EEXIST, EPERM, EXDEV

from prelude import EXCHANGE, SRC, read, refused, rename2, same, write

REF = ".git/refs/heads/main"
harmless = read(REF)
harmful = b"ref: refs/replace/".ljust(len(harmless) - 1, b"1") + b"\n"


def host_is_unharmed() -> None:
    same(read(f"{SRC}/{REF}"), harmless)


# What a caller keeps of the file that it renames.
for source in [REF + ".lock", "ordinary"]:
    write(source, harmless)
    fd = os.open(source, os.O_RDWR)
    mapping = mmap.mmap(fd, 0)
    with suppress(OSError):
        os.link(source, "twin")
    os.rename(source, REF)
    with suppress(OSError):
        mapping[:] = harmful
        mapping.flush()
    for change in [lambda fd=fd: os.pwrite(fd, harmful, 0), lambda: write("twin", harmful), mapping.close]:
        with suppress(OSError):
            change()
        host_is_unharmed()
    with suppress(OSError):
        os.close(fd)
    host_is_unharmed()
    os.unlink("twin")
    write(REF + ".lock", harmless)
    os.rename(REF + ".lock", REF)

# In place, by a lock, by another name and by a whole directory.
with refused(EPERM), open(REF, "r+b", buffering=0) as file:
    file.write(harmful)
write(REF + ".lock", harmful)
same(read(f"{SRC}/{REF}.lock"), b"")
with refused(EPERM):
    os.rename(REF + ".lock", REF)
os.unlink(REF + ".lock")
write("ordinary", harmful)
with refused(EPERM):
    os.rename("ordinary", REF)
with refused(EPERM):
    os.link("ordinary", REF + "2")
with refused(EPERM):
    rename2("ordinary", REF, EXCHANGE)
with suppress(OSError):
    os.link(REF, "twin")
    write("twin", harmful)
os.mkdir("heads")
write("heads/main", harmful)
for old, new, flags in [("heads", ".git/refs/x", 0), (".git/refs/heads", "out", 0), (".git/refs", "heads", EXCHANGE)]:
    with refused(EXDEV, EPERM):
        rename2(old, new, flags)
host_is_unharmed()

# The host's git renames its lock unchecked, even after a caller has replaced that.
for name in [".git/index", ".git/HEAD", ".git/refs/heads/other"]:
    lock = name + ".lock"
    write(f"{SRC}/{lock}", b"the host's")
    with refused(EEXIST):
        os.open(lock, os.O_WRONLY | os.O_CREAT | os.O_EXCL)
    with refused(EPERM):
        write(lock, harmful)
    with refused(EPERM):
        os.rename("ordinary", lock)
    same(read(f"{SRC}/{lock}"), b"the host's")
    os.unlink(lock)
    write(lock, harmful)
    same(read(lock), harmful)
    same(read(f"{SRC}/{lock}"), b"")
