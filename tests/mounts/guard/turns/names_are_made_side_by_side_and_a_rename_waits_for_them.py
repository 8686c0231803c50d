import os
import time

from flags import ADDING, lower_flag, raise_flag
from prelude import SRC, fork, join, write

os.mkdir("d")
os.mkdir("aside")
aside = os.open("aside", os.O_PATH)
raise_flag(ADDING)
write("f")
renamer = fork(lambda: os.rename("d", "e"))
time.sleep(0.3)
assert os.path.isdir(f"{SRC}/d")
os.mkdir("made-meanwhile", dir_fd=aside)
lower_flag(ADDING)
join(renamer)
