import contextlib
import mmap
import os

from prelude import SRC, same, write


def attempt(work):
    with contextlib.suppress(OSError):
        work()


flags = {"written": os.O_WRONLY, "read": os.O_RDONLY, "path": os.O_PATH, "mapped": os.O_RDWR, "replaced": os.O_RDONLY}
fds = [os.open(name, how) for name, how in flags.items()] + [os.open(SRC + "/hosts", os.O_WRONLY)]
mapping = mmap.mmap(fds[3], 0)
for name in "written", "read", "path", "mapped", "linked", "hosts":
    os.unlink(name)
write("new")
os.rename("new", "replaced")
same(os.fstat(fds[1]).st_nlink, 0)
mapping[:3] = b"BAD"
mapping.flush()
write("other", b"BAD")
for fd in fds:
    again = f"/proc/self/fd/{fd}"
    attempt(lambda: os.write(fd, b"BAD"))
    attempt(lambda: write(again, b"BAD"))
    attempt(lambda: os.truncate(again, 1))
    attempt(lambda: os.link(again, "back", src_dir_fd=fd, follow_symlinks=True) or write("back", b"BAD"))
    attempt(lambda: os.chmod(again, 0))
