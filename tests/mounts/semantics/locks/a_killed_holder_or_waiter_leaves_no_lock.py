import fcntl
import os
import signal
import time

from prelude import SRC, eventually, fork, kill
from probes import is_free


def hold():
    fcntl.lockf(os.open("f", os.O_RDWR), fcntl.LOCK_EX)
    signal.pause()


holder = fork(hold)
eventually(lambda: is_free(SRC + "/f"), False)
waiter = fork(hold)
time.sleep(0.1)
for pid in (waiter, holder):
    kill(pid)
time.sleep(0.1)
eventually(lambda: is_free(SRC + "/f"))
