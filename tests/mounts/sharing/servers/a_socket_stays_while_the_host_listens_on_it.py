import os
import socket
from errno import EAGAIN, EBUSY

from prelude import SRC, eventually, refused, write


def bound(path, kind):
    server = socket.socket(socket.AF_UNIX, kind)
    server.bind(path)
    if kind == socket.SOCK_STREAM:
        server.listen()
    server.setblocking(False)
    return server


write("other")
for kind in socket.SOCK_STREAM, socket.SOCK_DGRAM:
    server = bound(SRC + "/host", kind)
    eventually(lambda: os.path.exists("host"))
    for take in os.unlink, lambda it: os.rename(it, "aside"), lambda it: os.rename("other", it):
        with refused(EBUSY):
            take("host")
    # Nothing has connected to find that out.
    with refused(EAGAIN):
        server.accept() if kind == socket.SOCK_STREAM else server.recv(1)
    server.close()
    os.unlink("host")

    with bound("own", kind):
        os.unlink("own")
