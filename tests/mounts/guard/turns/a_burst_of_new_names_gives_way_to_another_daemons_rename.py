import os
import time

from flags import ADDING, RENAMING, is_down, lower_flag, raise_flag
from prelude import SRC, fork, join, same, write


def make_names():
    number = 0
    while not os.path.exists(f"{SRC}/enough"):
        write(str(number := number + 1))


def wait_until(condition):
    deadline = time.monotonic() + 10
    while not condition():
        assert time.monotonic() < deadline


for name in "abcd":
    os.mkdir(name)
aside = [os.open(name, os.O_PATH) for name in "abcd"]
maker, count = fork(make_names), 0
for turn in range(5):
    wait_until(lambda: len(os.listdir(SRC)) > count)
    raise_flag(RENAMING)
    wait_until(lambda: is_down(ADDING))
    count = len(os.listdir(SRC))
    # One that has to step back must not clear the way for the next.
    late = [fork(lambda: os.mkdir(str(turn), dir_fd=fd)) for fd in aside]
    time.sleep(0.05)
    same(len(os.listdir(SRC)), count)
    same([len(os.listdir(f"{SRC}/{name}")) for name in "abcd"], [turn] * 4)
    lower_flag(RENAMING)
    join(*late)
write(f"{SRC}/enough")
join(maker)
