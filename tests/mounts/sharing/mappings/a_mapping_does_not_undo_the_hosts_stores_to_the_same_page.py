import mmap

from prelude import SRC, read, same, write

write(SRC + "/f", bytes(8192))
files = [open(path, "r+b") for path in (SRC + "/f", "f")]
host, mount = (mmap.mmap(file.fileno(), 0) for file in files)
expected = bytearray(8192)
# First a few bytes, and then every other one.
for offsets in range(0, 8192, 1000), range(2, 8192, 4):
    same(mount[1], expected[1])
    for offset in offsets:
        host[offset] = expected[offset] = 1
        mount[offset + 1] = expected[offset + 1] = 2
    mount.flush()
    same(read(SRC + "/f"), bytes(expected))
