import mmap
import os

from prelude import OUT, SRC, read, same, write


def mapped(path):
    with open(path, "r+b") as file, mmap.mmap(file.fileno(), 0) as pages:
        pages[0] = 0
        pages.flush()


def through(flags, change):
    def run(path):
        descriptor = os.open(path, flags)
        change(descriptor)
        os.close(descriptor)

    return run


def state(path):
    return read(path), os.stat(path).st_mode, [(it, os.getxattr(path, it)) for it in sorted(os.listxattr(path))]


changes = [
    through(os.O_WRONLY | os.O_APPEND, lambda it: os.write(it, b"more")),
    through(os.O_RDWR, lambda it: os.posix_fallocate(it, 0, 1 << 20)),
    through(os.O_RDONLY, lambda it: os.fchmod(it, 0o700)),
    through(os.O_RDONLY, lambda it: os.setxattr(it, "user.b", b"2")),
    through(os.O_PATH, lambda it: write(f"/proc/self/fd/{it}", b"again")),
    lambda path: write(path),
    lambda path: os.truncate(path, 2),
    lambda path: os.chmod(path, 0o600),
    lambda path: os.removexattr(path, "user.a"),
    mapped,
]
for number, change in enumerate(changes):
    outside, twin = f"{OUT}/{number}", f"{OUT}/twin"
    for path in outside, twin:
        write(path, b"content")
        os.setxattr(path, "user.a", b"1")
    os.makedirs(f"{SRC}/{number}/deep")
    for name in "f", "deep/g":
        os.link(outside, f"{SRC}/{number}/{name}")
    before = state(outside)
    reader = os.open(f"{number}/f", os.O_RDONLY)
    change(f"{number}/f")
    change(twin)
    same((state(outside), os.stat(outside).st_nlink), (before, 1))
    for path in f"{number}/f", f"{number}/deep/g", f"{SRC}/{number}/f":
        same(state(path), state(twin))
    same(os.pread(reader, 1 << 20, 0), read(twin))
    assert os.path.samefile(f"{SRC}/{number}/f", f"{SRC}/{number}/deep/g")
    same(sorted(os.listdir(f"{SRC}/{number}")), ["deep", "f"])
    os.unlink(twin)
