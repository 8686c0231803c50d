import time

from prelude import SRC, fork, join, same, write
from watch import Watch

write(f"{SRC}/log")
watch = Watch(".")
log = open("log", "rb", buffering=0)
size = 0
rounds = 2000


def append():
    with open(f"{SRC}/log", "ab", buffering=0) as file:
        for _ in range(rounds):
            file.write(b"x" * 700)
            time.sleep(0.0002)


appender = fork(append)
while size < 700 * rounds:
    content = log.read(1 << 16)
    same(content.strip(b"x"), b"")
    size += len(content)
join(appender)
watch.all()
write(f"{SRC}/log", b"x")
assert "modify log" in watch.all()
