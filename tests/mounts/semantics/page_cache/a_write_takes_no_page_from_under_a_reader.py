import ctypes
import mmap
import os

from prelude import checked, eventually, libc, same, write

libc.mmap.restype = ctypes.c_void_p


def loses_its_page(order):
    write("f", b"old")
    fds = {flags: os.open("f", flags) for flags in order}
    page = ctypes.c_void_p(libc.mmap(None, 3, mmap.PROT_READ, mmap.MAP_SHARED, fds[os.O_RDONLY], 0))

    def is_cached():
        found = ctypes.c_uint8()
        checked(libc.mincore(page, 3, ctypes.byref(found)))
        return found.value & 1

    same(os.pread(fds[os.O_RDONLY], 100, 0), b"old")
    before = is_cached()
    os.pwrite(fds[os.O_WRONLY], b"new", 3)
    after = is_cached()
    same(os.pread(fds[os.O_RDONLY], 100, 0), b"oldnew")
    checked(libc.munmap(page, 3))
    for fd in fds.values():
        os.close(fd)
    return before > after


# The event about the file's making may drop the page as well, so one try is not enough.
for order in ([os.O_RDONLY, os.O_WRONLY], [os.O_WRONLY, os.O_RDONLY]):
    eventually(lambda: loses_its_page(order), False)
