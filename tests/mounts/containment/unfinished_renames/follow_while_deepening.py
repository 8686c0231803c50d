"""The renamer has idle priority and shares its processor with a busy process, so it is slow to take its answer.

The link is in a subdirectory, because the kernel keeps the moved directory itself locked.
"""

import os
import time
from errno import ESTALE

from prelude import STORE, fork, join, same

BAIT = "../../../out/canary"
os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})


def spin():
    while True:
        pass


def deepen(name):
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    os.rename(name, f"a/{name}")


def follow(directory):
    if not os.path.lexists(link):
        os.symlink(BAIT, "l", dir_fd=directory)
    with open(os.open("l", os.O_RDONLY, dir_fd=directory), "rb") as file:
        same(file.read(), b"inside\n")
    return True


fork(spin)
for name in (f"d{cycle}" for cycle in range(8)):
    os.makedirs(f"{name}/sub")
    directory, link = os.open(f"{name}/sub", os.O_PATH), f"{STORE}/a/{name}/sub/l"
    if os.environ["LINK_EXISTS"] == "true":
        os.symlink(BAIT, f"{STORE}/{name}/sub/l")
    renamer = fork(lambda: deepen(name))
    while not os.path.exists(f"{STORE}/a/{name}"):
        time.sleep(0.0001)
    try:
        follow(directory)
    except OSError as error:
        same(error.errno, ESTALE)
    os.sched_setscheduler(renamer, os.SCHED_OTHER, os.sched_param(0))
    join(renamer)
    follow(directory)
