"""`is_free` asks for a lock from another process, and `lock_description` takes an OFD lock."""

import fcntl
import os
import struct
from errno import EACCES, EAGAIN


def is_free(path, start=0, length=0, kind=fcntl.LOCK_EX):
    if (pid := os.fork()) == 0:
        try:
            fcntl.lockf(os.open(path, os.O_RDWR), kind | fcntl.LOCK_NB, length, start)
        except OSError as error:
            os._exit(error.errno)
        os._exit(0)
    code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    assert code in (0, EAGAIN, EACCES), code
    return code == 0


def whole_file(kind):
    return struct.pack("hhqqi", kind, os.SEEK_SET, 0, 0, 0)


def lock_description(fd):
    fcntl.fcntl(fd, fcntl.F_OFD_SETLK, whole_file(fcntl.F_WRLCK))
