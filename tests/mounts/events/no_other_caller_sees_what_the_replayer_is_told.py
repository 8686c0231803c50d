import os
import stat
import time
from errno import ENOENT, ESTALE

from prelude import OUT, SRC, fork, join, same, write
from watch import Watch


def look():
    while not os.path.exists(f"{OUT}/done"):
        for name in "a", "b":
            try:
                found = os.stat(name)
            except OSError as error:
                assert error.errno in (ENOENT, ESTALE), error
                continue
            same((found.st_mode, found.st_size), (stat.S_IFREG | 0o644, 5))


watch, lookers = Watch("."), [fork(look) for _ in range(2)]
os.umask(0o022)
for _ in range(100):
    write(f"{OUT}/new", b"whole")
    for step in f"{OUT}/new>{SRC}/a", f"{SRC}/a>{SRC}/b", f"{SRC}/b>{OUT}/old":
        os.rename(*step.split(">"))
        time.sleep(0.002)
write(f"{OUT}/done")
join(*lookers)
assert len(watch.all()) > 20
