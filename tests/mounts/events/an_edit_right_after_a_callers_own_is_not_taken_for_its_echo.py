import os

from prelude import SRC, write
from watch import Watch

watch = Watch(".")
for _ in range(5):
    write("f", b"mine")
    os.unlink(f"{SRC}/f")
    assert "delete f" in watch.all()
    write("g")
    os.unlink("g")
    os.mkdir(f"{SRC}/g")
    assert "create g/" in watch.all()
    os.rmdir("g")
with open("log", "ab", buffering=0) as log:
    log.write(b"mine")
    watch.all()
    write(f"{SRC}/log", b"the host's")
    assert "modify log" in watch.all()
