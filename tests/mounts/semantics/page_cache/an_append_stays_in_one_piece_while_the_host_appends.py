import os

from prelude import SRC, fork, kill, read, same

flags = os.O_CREAT | os.O_WRONLY | os.O_APPEND
inside, outside = os.open("f", flags), os.open(f"{SRC}/f", flags)


def interrupt():
    while True:
        os.write(outside, b"\n")
        os.sched_yield()


host = fork(interrupt)
for _ in range(200):
    os.write(inside, b"x" * 5000)
kill(host)
same({len(run) % 5000 for run in read(f"{SRC}/f").split()}, {0})
