import os

from prelude import SRC, fork, kill, read, same, write


def version(number):
    return bytes([number]) * (1 + number * 97)


def replace():
    for turn in range(1 << 60):
        write(f"{SRC}/next", version(turn % 256))
        os.rename(f"{SRC}/next", f"{SRC}/f")


write("f", version(0))
host = fork(replace)
changes, last = 0, 0
while changes < 100:
    content = read("f")
    same(content, version(content[0]))
    changes, last = changes + (content[0] != last), content[0]
kill(host)
