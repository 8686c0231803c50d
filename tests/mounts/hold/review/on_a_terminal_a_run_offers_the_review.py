import json
import os
import subprocess

from prelude import OUT, SRC, read, same, write
from terminal import Terminal

SHOW, ALL, ONE = "[y/N] ", "leave them (N)? ", ")? "
tty = Terminal()


def run(script, until):
    return tty.type(f"rootbound run --hold -- sh -c '{script}; exit 7'\n", until)


def held():
    return [change["path"] for change in json.loads(subprocess.check_output(["rootbound", "held", "--json"]))]


# What is typed while the command runs is no answer, and the command's settings of the terminal do not count.
tty.type("rootbound run --hold -- sh -c 'echo new >.envrc; echo ready; sleep 0.2; stty raw; exit 7'\n", "ready")
tty.type("y\ny\n", SHOW)
tty.type("\r")
same((tty.status(), held()), (7, [".envrc"]))

# After a no, it asks only about what is new. The same content, written again, is not.
said = run("rm .envrc; echo new >.envrc", "host> ")
assert "still held" in said and "1 earlier change" in said and len(said.splitlines()) == 1, said
said = run("echo 1 >.mcp.json; echo 2 >.vimrc; echo 3 >.exrc; echo 4 >.nvimrc", SHOW)
assert "besides 1 earlier one" in said and ".envrc" not in said, said
said = tty.type("y\n", ALL)
assert all(f"+{number}" in said for number in "1234") and "+new" not in said, said

# File by file, in the order of the names. A word that is no answer is asked for again.
assert "+3" in tty.type("f\n", "1 of 4, .exrc")
tty.expect(ONE)
tty.type("what\n", "1 of 4, .exrc: accept it (y), drop it (d), leave it (N), or quit (q)? ")
for answer in "y", "drop", "n":
    tty.type(answer + "\n", "quit (q)? ")
tty.type("q\n")
same((tty.status(), read(".exrc"), held()), (7, b"3\n", [".envrc", ".nvimrc", ".vimrc"]))
assert not os.path.exists(".mcp.json")
assert "3 earlier changes" in run("true", "host> ")

# A change to what was declined is new.
run("echo more >>.envrc", SHOW)
assert "+more" in tty.type("y\n", "leave it (N)? ")
tty.type("yes\n")
same((tty.status(), read(".envrc")), (7, b"new\nmore\n"))

# `held review` asks about all that waits. A conflict needs a second yes, and does not keep the others out.
write(".vimrc", b"the host's\n")
tty.type("rootbound held review\n", ALL)
assert "conflict: .vimrc" in tty.type("y\n", "quit (q)? ")
tty.type("y\n", "quit (q)? ")
tty.type("y\n", "all the same? [y/N] ")
tty.type("n\n")
same((tty.status(), read(".vimrc"), read(".nvimrc"), held()), (0, b"the host's\n", b"4\n", [".vimrc"]))
tty.type("rootbound held review </dev/null\n", "there is no terminal")
same(tty.status(), 2)

# What would scroll goes to the user's pager, and never to one that lies in the root. Without a pager it is printed.
tty.resize(10, 80)
os.mkdir("bin")
for directory in f"{SRC}/bin", OUT:
    write(f"{directory}/pager", f"#!/bin/sh\ncat >{directory}/paged\n".encode())
    os.chmod(f"{directory}/pager", 0o755)
run("seq 50 >.lvimrc", SHOW)
tty.type("n\n", "host> ")
said = tty.type(f"PAGER=pager PATH=bin:{SRC}/bin:{OUT}:$PATH rootbound held review .lvimrc\n", "leave it (N)? ")
assert "+50" not in said and b"+50" in read(f"{OUT}/paged") and not os.path.exists("bin/paged"), said
tty.type("n\n", "host> ")
assert "+50" in tty.type("PAGER=missing rootbound held review\n", ALL)
tty.type("d\n")
same((tty.status(), held()), (0, []))
