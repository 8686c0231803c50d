"""`userfaultfd` holds the listing up at its first write to the caller's buffer."""

import ctypes
import fcntl
import mmap
import os
import struct
import sys
import threading
from errno import ESTALE

from prelude import MNT, SRC, eventually, libc, read, refused, same, write

UFFDIO_API, UFFDIO_REGISTER, PAGE = 0xC018AA3F, 0xC020AA00, mmap.PAGESIZE
faults = libc.syscall(int(os.environ["SYS_USERFAULTFD"]), os.O_CLOEXEC)
if faults < 0:
    print("no userfaultfd")
    sys.exit()
buffer = mmap.mmap(-1, PAGE, mmap.MAP_PRIVATE)
address = ctypes.addressof(ctypes.c_char.from_buffer(buffer))
fcntl.ioctl(faults, UFFDIO_API, struct.pack("3Q", 0xAA, 0, 0))
fcntl.ioctl(faults, UFFDIO_REGISTER, struct.pack("4Q", address, PAGE, 1, 0))
arguments = os.open(".", os.O_RDONLY), ctypes.c_void_p(address), PAGE
listing = threading.Thread(target=lambda: (libc.getdents64(*arguments), os.rename("b", "a/b")))
listing.start()
os.read(faults, 32)

os.rename(f"{SRC}/b", f"{SRC}/a/old")
os.mkdir(f"{SRC}/b")
left_behind = os.open("b", os.O_PATH)
os.close(faults)
listing.join()
if os.readlink(f"/proc/self/fd/{left_behind}") == f"{MNT}/a/b":
    print("too slow")
    sys.exit()
same(os.readlink(f"/proc/self/fd/{left_behind}"), f"{MNT}/b (deleted)")

with refused(ESTALE):
    os.symlink("../../out/canary", "link", dir_fd=left_behind)
eventually(lambda: os.path.isdir("a/b") and not os.path.islink("a/b"))
write("a/b/file", b"inside")
same(read(f"{SRC}/a/b/file"), b"inside")
