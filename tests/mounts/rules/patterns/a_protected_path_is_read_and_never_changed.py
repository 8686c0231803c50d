import os
from errno import EPERM

from prelude import EXCHANGE, read, refused, rename2, same, write

write("plain", b"x")
for path in ["a.lock", "ci/job"]:
    same(read(path), b"kept\n")

    def through(flags, change):
        return lambda: change(os.open(path, flags))

    for change in [
        lambda: write(path, b"x"),
        through(os.O_WRONLY | os.O_APPEND, lambda fd: os.write(fd, b"x")),
        through(os.O_RDONLY | os.O_TRUNC, os.close),
        through(os.O_RDWR, lambda fd: os.ftruncate(fd, 1)),
        through(os.O_RDWR, lambda fd: os.posix_fallocate(fd, 0, 99)),
        through(os.O_RDWR, lambda fd: os.copy_file_range(os.open("plain", os.O_RDONLY), fd, 1)),
        through(os.O_RDONLY, lambda fd: os.fchmod(fd, 0o600)),
        through(os.O_RDONLY, lambda fd: write(f"/proc/self/fd/{fd}", b"x")),
        lambda: os.truncate(path, 0),
        lambda: os.chmod(path, 0o744),
        lambda: os.chown(path, os.getuid(), os.getgid()),
        lambda: os.utime(path),
        lambda: os.setxattr(path, "user.a", b"2"),
        lambda: os.removexattr(path, "user.a"),
        lambda: os.unlink(path),
        lambda: os.link(path, "twin"),
        lambda: rename2(path, "moved"),
        lambda: rename2("plain", path),
        lambda: rename2("plain", path, EXCHANGE),
        lambda: rename2(path, "plain", EXCHANGE),
    ]:
        with refused(EPERM):
            change()
    same(read(path), b"kept\n")
for path in ["b.lock", "ci/new", "ci/empty/new"]:
    links = [lambda to: os.symlink("x", to), lambda to: os.link("plain", to)]
    for make in [write, os.mkdir, os.mkfifo, *links]:
        with refused(EPERM):
            make(path)
with refused(EPERM):
    os.rmdir("ci/empty")
