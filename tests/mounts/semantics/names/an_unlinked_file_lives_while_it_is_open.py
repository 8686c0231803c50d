import os
import stat

from prelude import SRC, read, same

for name in ("existing", "created"):
    fd = os.open(name, os.O_CREAT | os.O_RDWR)
    os.unlink(name)
    os.pwrite(fd, b"data", 0)
    os.ftruncate(fd, 1000)
    os.fchmod(fd, 0o600)
    os.utime(fd, (5, 5))
    os.setxattr(fd, "user.a", b"b")
    status = os.fstat(fd)
    same((status.st_size, status.st_nlink, stat.S_IMODE(status.st_mode)), (1000, 0, 0o600))
    same(read(f"/proc/self/fd/{fd}")[:4], b"data")
    same(os.listdir(SRC), [])
