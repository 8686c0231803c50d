import os
from errno import EPERM

from prelude import MNT, OUT, SRC, read, refused, same, write

held = [os.open(f"d/{file}", os.O_PATH) for file in "abc"]


def change(fd):
    os.chmod(f"/proc/self/fd/{fd}", os.fstat(fd).st_mode ^ 0o010)


for n in range(1, 31):
    for file in "abc":
        read(f"{file}{n}")
for _ in range(2):
    with refused(EPERM):
        change(held[0])
    change(held[1])

write(f"{OUT}/policy", b'version = 1\nprotect = "/d/b"')
same(os.system(f"rootbound reload {MNT}"), 0)
with refused(EPERM):
    change(held[1])

# The file is still found when the host takes all the names that were served last.
for n in range(1, 31):
    os.unlink(f"{SRC}/c{n}")
change(held[2])
