import ctypes
import fcntl
import os
import signal

from prelude import SRC, same

host = open(f"{SRC}/l", "w")
fcntl.flock(host, fcntl.LOCK_EX)
children = []
for _ in range(6):
    if child := os.fork():
        children.append(child)
        continue
    fd = os.open("l", os.O_RDONLY)
    signal.signal(signal.SIGALRM, lambda *_: None)
    signal.setitimer(signal.ITIMER_REAL, 0.0002, 0.0002)
    os._exit(any(ctypes.CDLL(None).flock(fd, fcntl.LOCK_EX) != -1 for _ in range(500)))
same([os.waitpid(child, 0)[1] for child in children], [0] * 6)
