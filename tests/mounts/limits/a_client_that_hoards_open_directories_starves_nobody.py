import os
import resource
from errno import ENFILE

from prelude import SRC, same

resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
hoard = []
try:
    for name in range(1, 2001):
        hoard.append(os.open(str(name), os.O_RDONLY))
        same(os.listdir(hoard[-1]), [])
except OSError as error:
    same(error.errno, ENFILE)
os.mkdir("a/b/served")
assert os.path.isdir(f"{SRC}/a/b/served")
