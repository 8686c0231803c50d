import ctypes
import os
from errno import EEXIST, ENODATA, ERANGE

from prelude import SRC, checked, libc, refused, same, write

write("f")
os.mkdir("d")
value = bytes(range(256)) * 4
for name in ("f", "d"):
    os.setxattr(name, "user.big", value)
    os.setxattr(name, "user.empty", b"")
    with refused(EEXIST):
        os.setxattr(name, "user.big", b"", os.XATTR_CREATE)
    with refused(ENODATA):
        os.setxattr(name, "user.missing", b"", os.XATTR_REPLACE)
    for path in (name, f"{SRC}/{name}"):
        same((os.getxattr(path, "user.big"), os.getxattr(path, "user.empty")), (value, b""))
    same(libc.getxattr(name.encode(), b"user.big", None, 0), len(value))
    with refused(ERANGE):
        checked(libc.getxattr(name.encode(), b"user.big", ctypes.create_string_buffer(8), 8))
    os.removexattr(name, "user.big")
    same([key for key in os.listxattr(name) if key.startswith("user.")], ["user.empty"])
    with refused(ENODATA):
        os.getxattr(name, "user.big")
