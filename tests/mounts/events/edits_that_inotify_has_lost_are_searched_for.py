import os
import signal

from prelude import DAEMON, SRC, read
from watch import Watch, in_root

watch = Watch(".")
os.stat("busy")
os.kill(DAEMON, signal.SIGSTOP)
for n in range(int(read("/proc/sys/fs/inotify/max_queued_events")) * 2):
    os.utime(f"{SRC}/busy/{'ab'[n % 2]}")
in_root("echo x >edited; rm gone; mkdir new")
os.kill(DAEMON, signal.SIGCONT)
events = []
while "modify ./" not in events:
    events += watch.take()
assert "create new/" in events and any(event.endswith(" edited") for event in events), events
