"""Reacts to the terminal as an editor does."""

import os
import select
import signal


def say(text):
    os.write(2, f"{text}\n".encode())


signal.signal(signal.SIGINT, lambda *_: say("interrupted"))
signal.signal(signal.SIGWINCH, lambda *_: say(f"columns {os.get_terminal_size(0).columns}"))
say(f"ready on {os.ttyname(0)}")


def read_line():
    # Python runs no handler for a signal that comes just before a blocking call.
    while not select.select([0], [], [], 0.05)[0]:
        pass
    return os.read(0, 100).decode()


while line := read_line():
    if line == "suspend\n":
        os.kill(0, signal.SIGTSTP)
    say("got " + line.strip())
