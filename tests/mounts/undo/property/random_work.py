"""Random work in a mount with random checkpoints, and then random undos. The oracle is a snapshot at each."""

import ctypes
import mmap
import os
import random
import shutil
import stat
import subprocess
import time
from errno import EDQUOT, EIO, ENOSPC

from prelude import EXCHANGE, MNT, NOREPLACE, SRC, read, rename2

NAMES = "abc"
# Up to this size a file is kept whole, and beyond it by ranges.
SMALL = 1 << 20
KEEP_SIZE, PUNCH_HOLE, ZERO_RANGE = 1, 2, 16
mapper = ctypes.CDLL(None, use_errno=True)
mapper.mmap.restype = ctypes.c_void_p
mapper.mmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
mapper.fallocate.argtypes = [ctypes.c_int, ctypes.c_int, ctypes.c_long, ctypes.c_long]
mapper.munmap.argtypes = [ctypes.c_void_p, ctypes.c_size_t]


def rootbound(*arguments):
    done = subprocess.run(["rootbound", *arguments], cwd=SRC, capture_output=True, errors="replace")
    assert done.returncode == 0, f"{arguments}: {done.stdout}{done.stderr}"
    return done.stdout.strip()


def snapshot():
    """Each path with all that it is, and with the first name of the same file."""
    found, firsts, pending = {}, {}, ["."]
    while pending:
        path = pending.pop()
        at, notes = os.path.join(SRC, path), {}
        it = os.lstat(at)
        if not stat.S_ISLNK(it.st_mode):
            notes = {name: os.getxattr(at, name) for name in os.listxattr(at)}
        if stat.S_ISDIR(it.st_mode):
            pending += [f"{path}/{name}" for name in sorted(os.listdir(at))]
            found[path] = it.st_mode, notes
        else:
            content = os.readlink(at) if stat.S_ISLNK(it.st_mode) else stat.S_ISREG(it.st_mode) and hash(read(at))
            found[path] = it.st_mode, notes, content, firsts.setdefault(it.st_ino, path)
    return found


class Worker:
    def __init__(self, rng):
        self.rng, self.files, self.mappings, self.done = rng, [], [], []

    def path(self):
        return "/".join(self.rng.choices(NAMES, k=self.rng.choice([1, 1, 2, 2, 3])))

    def open(self, path, flags):
        fd = os.open(path, flags | os.O_NONBLOCK | os.O_NOFOLLOW, 0o644)
        self.files.append(fd)
        if len(self.files) > 4:
            os.close(self.files.pop(self.rng.randrange(4)))
        return fd

    def write(self, path, flags, content):
        fd = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_NONBLOCK | flags, 0o644)
        try:
            os.write(fd, content)
        finally:
            os.close(fd)

    def map(self, path):
        """The mapping outlives its descriptor, and the open before it chooses how the file is served."""
        with open(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb") as first, open(path, "r+b") as file:
            os.ftruncate(first.fileno(), max(5000, os.fstat(first.fileno()).st_size))
            address = mapper.mmap(None, 4096, 3, mmap.MAP_SHARED, file.fileno(), 0)
            self.mappings.append((address, os.fstat(file.fileno()).st_ino))

    def edit(self, path, source, data):
        """Writes to a file in one of the ways that there are, near its start or near the size at which it is large."""
        rng = self.rng
        if not os.path.isfile(path):
            return
        at = rng.choice([0, SMALL - 6000, SMALL + 3000]) + rng.choice([0, 4096, rng.randrange(9000)])
        with open(path, "r+b", buffering=0) as file:
            fd = file.fileno()
            modes = [0, KEEP_SIZE, KEEP_SIZE | PUNCH_HOLE, ZERO_RANGE, KEEP_SIZE | ZERO_RANGE]
            edits = [
                *[lambda: os.pwrite(fd, data, at)] * 3,
                lambda: [os.pwrite(fd, data[:1], at + 50 * n) for n in range(80)],
                lambda: self.is_unmapped(path) and os.ftruncate(fd, at),
                lambda: mapper.fallocate(fd, rng.choice(modes), at, len(data)),
                lambda: os.copy_file_range(source, fd, rng.choice([10, 1 << 40]), 0, at),
            ]
            for _ in range(rng.randrange(1, 4)):
                rng.choice(edits)()

    def step(self):
        rng, a, b = self.rng, self.path(), self.path()
        data = rng.randbytes(rng.choice([1, 10, 5000]))
        fd = rng.choice(self.files or [-1])
        operations = [
            *[lambda: os.mkdir(a)] * 4,
            lambda: os.rmdir(a),
            *[lambda: os.unlink(a)] * 2,
            lambda: rng.random() < 0.2 and shutil.rmtree(a),
            *[lambda: rename2(a, b, rng.choice([0, 0, NOREPLACE, EXCHANGE]))] * 6,
            *[lambda: os.link(a, b, follow_symlinks=False)] * 2,
            lambda: os.symlink(b, a),
            lambda: rng.random() < 0.2 and os.mkfifo(a),
            *[lambda: self.write(a, rng.choice([0, os.O_APPEND, os.O_EXCL]), data)] * 4,
            lambda: self.is_unmapped(a) and self.write(a, os.O_TRUNC, data),
            lambda: self.is_unmapped(a) and os.truncate(a, len(data)),
            lambda: os.chmod(a, 0o700 | rng.randrange(0o100)),
            lambda: os.setxattr(a, "user." + b[0], data[:5]),
            lambda: os.removexattr(a, "user." + b[0]),
            lambda: os.utime(a, (1, rng.randrange(10**9))),
            *[lambda: self.open(a, rng.choice([os.O_RDONLY, os.O_WRONLY, os.O_RDWR]))] * 2,
            lambda: os.link(f"/proc/self/fd/{self.open('.', os.O_TMPFILE | os.O_RDWR)}", a, src_dir_fd=fd),
            *[lambda: os.pwrite(fd, data, rng.choice([3, SMALL]))] * 3,
            *[lambda: self.edit(a, fd, data)] * 8,
            lambda: os.fchmod(fd, 0o700 | rng.randrange(0o100)),
            lambda: os.path.isfile(a) and len(self.mappings) < 3 and self.map(a),
            *[lambda: self.mappings and ctypes.memmove(rng.choice(self.mappings)[0], data, 1)] * 2,
            lambda: self.mappings and rng.random() < 0.3 and mapper.munmap(self.mappings.pop(0)[0], 4096),
        ]
        try:
            rng.choice(operations)()
            self.done.append((a, b))
        except OSError as error:
            assert error.errno not in (EIO, EDQUOT, ENOSPC), error

    def is_unmapped(self, path):
        """A store beyond a file's end would kill this process."""
        return all(os.stat(path).st_ino != inode for _, inode in self.mappings)

    def rest(self):
        while self.files:
            os.close(self.files.pop())
        while self.mappings:
            mapper.munmap(self.mappings.pop()[0], 4096)


def expect(tree, what):
    now = snapshot()
    wrong = {path: (now.get(path), tree.get(path)) for path in now | tree if now.get(path) != tree.get(path)}
    assert not wrong, f"after {what}, found and expected: {wrong}"


def work_and_undo(seed, rounds):
    rng = random.Random(seed)
    worker, trees = Worker(rng), {}
    for _ in range(rounds):
        for _ in range(rng.randrange(3, 7)):
            checkpoint = rootbound("checkpoint", MNT)
            trees[checkpoint] = snapshot()
            for _ in range(rng.choice([2, 20, 100])):
                worker.step()
        worker.rest()
        rootbound("checkpoint", MNT)
        for checkpoint in rng.sample(sorted(trees), 3):
            last = snapshot()
            rootbound("changes", "--since", checkpoint)
            rootbound("undo", "--since", checkpoint)
            expect(trees[checkpoint], f"undo --since {checkpoint}")
            if trees[checkpoint] != last and rng.random() < 0.7:
                rootbound("undo")
                expect(last, f"the undo of undo --since {checkpoint}")
        # Work goes on once the mount shows what `undo` has written.
        time.sleep(0.05)
    assert len(worker.done) > 20 * rounds, len(worker.done)
