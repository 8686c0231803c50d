import mmap
import os

from prelude import SRC, read, same, write

write("f", bytes(10000))
fd = os.open("f", os.O_RDWR)
shared, private = mmap.mmap(fd, 10000), mmap.mmap(fd, 10000, mmap.MAP_PRIVATE)
os.pwrite(fd, b"written", 5000)
os.close(fd)
same(shared[5000:5007], b"written")
shared[:6] = b"stored"
private[9000:9004] = b"mine"
same(read("f")[:6], b"stored")
shared.flush()
same(read(f"{SRC}/f"), b"stored".ljust(5000, b"\0") + b"written".ljust(5000, b"\0"))
