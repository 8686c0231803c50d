"""Stands in for another daemon. A daemon says what it is doing with flags: locks on single bytes of its root."""

import fcntl
import os
import struct

ADDING, RENAMING = 0, 2
other = os.open(os.environ[os.environ["PLACE"]], os.O_RDONLY)


def lock(command, mode, byte):
    return struct.unpack("hhqqi4x", fcntl.fcntl(other, command, struct.pack("hhqqi4x", mode, 0, byte, 1, 0)))[0]


def raise_flag(byte):
    lock(fcntl.F_OFD_SETLK, fcntl.F_RDLCK, byte)


def lower_flag(byte):
    lock(fcntl.F_OFD_SETLK, fcntl.F_UNLCK, byte)


def is_down(byte):
    return lock(fcntl.F_OFD_GETLK, fcntl.F_WRLCK, byte) == fcntl.F_UNLCK
