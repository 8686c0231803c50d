import fcntl
import os

from prelude import SRC, fork, join, read, same, write


def work(me):
    for turn in range(2):
        content = b"%d %d" % (me, turn) * 500
        os.makedirs(f"shared/{me}/bin")
        write(f"shared/{me}/f", content)
        os.symlink("../f", f"shared/{me}/bin/l")
        os.rename(f"shared/{me}", f"done-{me}-{turn}")
        same(read(f"done-{me}-{turn}/bin/l"), content)
        assert "log" in os.listdir("shared")
        with open("shared/log", "ab", buffering=0) as log:
            fcntl.flock(log, fcntl.LOCK_EX)
            log.write(b".")


os.mkdir("shared")
write("shared/log")
join(*[fork(lambda: work(me)) for me in range(64)])
same((len(os.listdir(SRC)), read("shared/log")), (64 * 2 + 1, b"." * 64 * 2))
