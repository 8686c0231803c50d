import os
from errno import ESTALE

from prelude import OUT, SRC, refused, same, write

held = [os.open("f", flags) for flags in (os.O_RDONLY, os.O_PATH)]
os.unlink("f")
for descriptor in held:
    path = f"/proc/self/fd/{descriptor}"
    for change in lambda: os.chmod(path, 0o600), lambda: os.setxattr(path, "user.a", b""), lambda: write(path):
        with refused(ESTALE):
            change()
same(os.listxattr(OUT + "/canary"), [])

descriptor = os.open("moved", os.O_RDONLY)
os.rename(SRC + "/moved", OUT + "/moved")
with refused(ESTALE):
    os.fchmod(descriptor, 0o600)
