import os
import pty
import re
import subprocess

from prelude import SCRATCH

for command in (["diff"], ["diff", "--stat"], ["diff", "--json"], ["apply", "-n"]):
    command = ["rootbound", *command, SCRATCH + "/over"]
    seen = []
    pty.spawn(command, lambda fd: seen.append(os.read(fd, 4096)) or seen[-1])
    shown = b"".join(seen).decode().replace("\r\n", "\n")
    piped = subprocess.check_output(command).decode()
    for text in (re.sub("\x1b\\[(1|3[1236])?m", "", shown), piped):
        assert "name" in text and not re.search("[\0-\x09\x0b-\x1f\x7f-\x9f]", text), repr(text)
    if len(command) == 3:
        assert "\x1b[32m+plain\x1b[m" in shown and r"+a\u{1b}]0;title" in piped, repr(shown)
