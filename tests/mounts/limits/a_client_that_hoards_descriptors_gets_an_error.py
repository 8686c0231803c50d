import os
import resource
from errno import ENFILE

from prelude import eventually, read, refused, same

resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
hoard = []
with refused(ENFILE):
    for name in os.listdir("hoard"):
        hoard.append(os.open(f"hoard/{name}", os.O_RDWR))
assert len(hoard) >= 256, len(hoard)

same(os.listdir("a/b/c"), ["f"])
os.rename("a/b/c", "lifted")
os.chmod("lifted/f", 0o600)
same(os.write(hoard[0], b"served"), 6)
same(os.system("rootbound status --json | grep -q serving"), 0)

for fd in hoard:
    os.close(fd)
eventually(lambda: read("lifted/f"), b"")
