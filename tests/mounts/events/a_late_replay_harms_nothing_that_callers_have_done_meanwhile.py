import os
import signal
import time

from prelude import DAEMON, MNT, SRC, read, same, write
from watch import Watch, in_root

watch, replayer = Watch("."), int(os.popen(f"pgrep -P {DAEMON} rootbound-event").read())
for edit, name in [("rm gone", "gone"), ("mv moved away", "moved"), ("rmdir dir", "dir")]:
    os.kill(replayer, signal.SIGSTOP)
    in_root(edit)
    time.sleep(0.3)
    os.mkdir(name) if name == "dir" else write(name, b"mine")
    os.kill(replayer, signal.SIGCONT)
    watch.all()
    same(os.stat(name).st_ino, os.stat(f"{SRC}/{name}").st_ino)
    same(os.stat(name).st_nlink, os.stat(f"{SRC}/{name}").st_nlink)
same((read("gone"), read("moved"), read("away")), (b"mine", b"mine", b""))

os.kill(replayer, signal.SIGSTOP)
os.mkdir(f"{SRC}/entered")
time.sleep(0.3)
os.chdir("entered")
os.kill(replayer, signal.SIGCONT)
same(watch.all(), ["modify entered/"])
same(os.getcwd(), f"{MNT}/entered")
