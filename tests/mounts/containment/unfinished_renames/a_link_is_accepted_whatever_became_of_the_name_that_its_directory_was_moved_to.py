import os

from prelude import DAEMON, read, same

# The renames follow each other before the barrier's thread gets to run.
processor = {min(os.sched_getaffinity(0))}
for thread in (0, *map(int, os.listdir(f"/proc/{DAEMON}/task"))):
    os.sched_setaffinity(thread, processor)
    if thread and read(f"/proc/{thread}/comm") == b"barrier\n":
        os.sched_setscheduler(thread, os.SCHED_IDLE, os.sched_param(0))
for name in (f"d{cycle}" for cycle in range(20)):
    os.mkdir(name)
    os.rename(name, "a/passing")
    os.rename("a/passing", f"a/{name}")
    os.symlink("../../f", f"a/{name}/l")
    same(read(f"a/{name}/l"), b"inside\n")
