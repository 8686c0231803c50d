import os
import shutil
import time
from errno import ENOENT, ESTALE

from prelude import SRC, fork, join, write
from watch import Watch


def churn():
    for _ in range(300):
        os.mkdir(f"{SRC}/d")
        write(f"{SRC}/d/f")
        write(f"{SRC}/new", b"text")
        time.sleep(0.002)
        os.rename(f"{SRC}/new", f"{SRC}/f")
        shutil.rmtree(f"{SRC}/d")
        time.sleep(0.001)


watch, editor, stale = Watch(), fork(churn), 0
while os.waitid(os.P_PID, editor, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
    for name in "new", "d":
        try:
            os.stat(name)
            os.listdir(name) if name == "d" else None
            watch.add(name)
        except OSError as error:
            # The kernel walks a path only twice, and the host may replace it both times.
            stale += error.errno == ESTALE
            assert error.errno in (ENOENT, ESTALE) and stale < 10, error
join(editor)
