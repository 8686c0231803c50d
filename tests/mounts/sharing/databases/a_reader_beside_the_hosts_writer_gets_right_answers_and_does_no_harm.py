import os
import sqlite3
import subprocess
import sys

from prelude import SRC, same

# This uses up the room that the daemon has for remembering pages.
if os.access("large", os.W_OK):
    large = open("large", "r+b")
    large.read()
keeper = subprocess.Popen(
    [sys.executable, "-c", "import sqlite3; it = sqlite3.connect('db'); it.execute('pragma schema_version'); input(1)"],
    cwd=SRC,
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
)
keeper.stdout.read(1)
reader = sqlite3.connect("db", timeout=60)
writer, seen = subprocess.Popen([sys.executable, "worker.py", "db", "host", "30000", "1"], cwd=SRC), set()
while writer.poll() is None:
    total, last = reader.execute("select total, (select max(rowid) from entries) from counter").fetchone()
    same(total, last or 0)
    seen.add(total)
keeper.communicate(b"\n")
assert writer.returncode == 0 and len(seen) > 10, seen
