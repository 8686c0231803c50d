import os
import stat
from errno import EPERM

from prelude import STORE, refused, same

fd = os.open("f", os.O_CREAT | os.O_RDWR, 0o755)
for mode in (0o4755, 0o2755, 0o6755):
    with refused(EPERM):
        os.chmod("f", mode)
    with refused(EPERM):
        os.fchmod(fd, mode)
    with refused(EPERM):
        os.open("created", os.O_CREAT | os.O_WRONLY, mode)
    with refused(EPERM):
        os.mknod("made", stat.S_IFREG | mode)
    with refused(EPERM):
        os.open(".", os.O_TMPFILE | os.O_WRONLY, mode)
same(os.listdir(STORE), ["f"])
same(stat.S_IMODE(os.stat(f"{STORE}/f").st_mode), 0o755)
