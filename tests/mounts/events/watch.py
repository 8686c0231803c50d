"""inotify, for the tests of events."""

import os
import select
import signal
import struct
import subprocess
import time

from prelude import DAEMON, SRC, checked, libc, same

KINDS = {0x2: "modify", 0x4: "attrib", 0x40: "from", 0x80: "to", 0x100: "create", 0x200: "delete"}
KINDS |= {0x400: "delete-self", 0x800: "move-self"}
IS_DIR = 0x40000000


def in_root(command):
    """Runs shell commands in the root, all of which must succeed."""
    same(os.system(f"set -e; cd {SRC}; {command}"), 0)


def on_host(command):
    """The daemon is stopped meanwhile, so that it gets both halves of a rename at once, however busy the machine is."""
    # Starting a program closes descriptors, which may take the daemon.
    shell = subprocess.Popen(f"set -e; read go; {command}", shell=True, cwd=SRC, stdin=subprocess.PIPE)
    os.kill(DAEMON, signal.SIGSTOP)
    shell.communicate(b"\n")
    os.kill(DAEMON, signal.SIGCONT)
    same(shell.returncode, 0)


class Watch:
    """Watches `paths`. Events are like "create d/f", with a slash after a directory."""

    def __init__(self, *paths):
        self.fd, self.paths, self.cookies, self.marks = checked(libc.inotify_init1(os.O_CLOEXEC)), {}, [], 0
        for path in paths:
            self.add(path)

    def add(self, path):
        self.paths[checked(libc.inotify_add_watch(self.fd, os.fsencode(path), sum(KINDS)))] = path

    def take(self):
        """Waits for the next few events."""
        assert select.select([self.fd], [], [], int(os.environ["PATIENCE"]))[0], "no event came"
        data, at, events = os.read(self.fd, 1 << 20), 0, []
        while at < len(data):
            watch, mask, cookie, length = struct.unpack_from("iIII", data, at)
            assert watch >= 0, "the watcher's own queue overflowed"
            name = os.fsdecode(data[at + 16 : at + 16 + length].rstrip(b"\0"))
            at += 16 + length
            path = os.path.normpath(os.path.join(self.paths[watch], name)) + "/" * bool(mask & IS_DIR)
            events += [f"{kind} {path}" for bit, kind in KINDS.items() if mask & bit]
            self.cookies += [cookie] * bool(cookie)
        return events

    def all(self, each=lambda event: None):
        """The events so far. They come in order, so these are all before that of a last edit on the host."""
        time.sleep(0.1)
        self.marks += 1
        mark, events = f"mark{self.fd}-{self.marks}", []
        os.mkfifo(f"{SRC}/{mark}")
        while not any(event.endswith(mark) for event in events):
            for event in self.take():
                events.append(event)
                each(event)
        os.unlink(f"{SRC}/{mark}")
        return [event for event in events if " mark" not in event]
