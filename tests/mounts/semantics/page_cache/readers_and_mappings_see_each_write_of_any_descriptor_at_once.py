import mmap
import os
import random

from prelude import SRC, read, same, write

random.seed(int(os.environ["SEED"]))
expected = bytearray(random.randbytes(6000))
write(f"{SRC}/f", expected)
# The reader comes first, so that the file is served through the page cache even where there is passthrough.
reader = os.open("f", os.O_RDONLY)
flags = [access | append for access in (os.O_WRONLY, os.O_RDWR) for append in (0, os.O_APPEND)]
writers = [(flag, os.open("f", flag)) for flag in flags]
for turn in range(120):
    # Both ways of reading have the whole file in the cache when the write comes.
    mapping = mmap.mmap(reader, 0, prot=mmap.PROT_READ)
    same(mapping[:], expected)
    (flag, writer), data = random.choice(writers), random.randbytes(random.choice([1, 100, 5000]))
    if flag & os.O_APPEND:
        offset = len(expected)
        os.write(writer, data)
    else:
        offset = random.randrange(len(expected))
        os.pwrite(writer, data, offset)
    expected[offset : offset + len(data)] = data
    assert mapping[:] == expected[: len(mapping)], f"a mapping is wrong in turn {turn}, with flags {flag:o}"
    assert os.pread(reader, 1 << 20, 0) == expected, f"a read is wrong in turn {turn}, with flags {flag:o}"
same(read(f"{SRC}/f"), expected)
