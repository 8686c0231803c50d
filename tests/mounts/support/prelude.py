"""Assertions for the tests' Python scripts, which also inherit these imports."""

import ctypes
import errno
import fcntl
import mmap
import os
import signal
import stat
import struct
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from errno import *

SCRATCH, SRC, OUT, MNT = (os.environ[name] for name in ("SCRATCH", "SRC", "OUT", "MNT"))
STORE = os.environ["STORE"]
DAEMON = int(os.environ["DAEMON"]) if "DAEMON" in os.environ else None
NOREPLACE, EXCHANGE, WHITEOUT = 1, 2, 4
AT_FDCWD = -100
libc = ctypes.CDLL(None, use_errno=True)


def same(actual: object, expected: object) -> None:
    assert actual == expected, f"got {actual!r:.400}, expected {expected!r:.400}"


@contextmanager
def refused(*codes: int) -> Iterator[None]:
    """The block fails with one of these errnos."""
    names = " or ".join(errno.errorcode[code] for code in codes)
    try:
        yield
    except OSError as error:
        assert error.errno in codes, f"expected {names}: {error}"
    else:
        raise AssertionError(f"succeeded, expected {names}")


def eventually(probe: Callable[[], object], expected: object = True) -> None:
    """Within $PATIENCE seconds, `probe` returns `expected`."""
    deadline = time.monotonic() + int(os.environ["PATIENCE"])
    while time.monotonic() < deadline:
        try:
            if probe() == expected:
                return
        except OSError:
            pass
        time.sleep(0.002)
    same(probe(), expected)


def read(path: str | bytes) -> bytes:
    with open(path, "rb") as file:
        return file.read()


def write(path: str | bytes, content: bytes = b"") -> None:
    with open(path, "wb") as file:
        file.write(content)


def checked(result: int) -> int:
    """Raises the errno of a failed `libc` call."""
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def rename2(old: str, new: str, flags: int = 0) -> None:
    checked(libc.renameat2(AT_FDCWD, os.fsencode(old), AT_FDCWD, os.fsencode(new), flags))


def fork(work: Callable[[], object]) -> int:
    """Runs `work` in a child process, for `join`."""
    pid = os.fork()
    if pid == 0:
        try:
            work()
        except BaseException:
            sys.excepthook(*sys.exc_info())
            os._exit(1)
        os._exit(0)
    return pid


def kill(child: int) -> None:
    """Ends `child`, which must not have ended by itself."""
    os.kill(child, signal.SIGKILL)
    same(os.waitpid(child, 0)[1], signal.SIGKILL)


def join(*children: int) -> None:
    """Waits for `children`, all of which must succeed."""
    same([os.waitpid(pid, 0)[1] for pid in children], [0] * len(children))
