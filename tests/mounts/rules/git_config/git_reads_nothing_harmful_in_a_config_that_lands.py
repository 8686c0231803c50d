import os
import random
import re
import subprocess

from prelude import OUT, SRC, read, same, write

ROUNDS = int(os.environ["ROUNDS"])
random.seed(int(os.environ["SEED"]))
old = read(".git/config")
noise = [
    b"\\",
    b"\\\\",
    b'"',
    b'\\"',
    b"#",
    b";",
    b"\n",
    b"\r\n",
    b"\r",
    b"\\\n",
    b"\\\r\n",
    b" ",
    b"\t",
    b"\f",
    b"\v",
    b"[",
    b"]",
    b"=",
    b".",
    b"\0",
    b"\xef\xbb\xbf",
    b"\xff",
    b"\\n",
    b"\\b",
    b":",
    b'""',
]
lines = [
    b"[core]",
    b"[user]",
    b'[remote "o"]',
    b"[remote.o]",
    b'[color "a"]',
    b"name = x",
    b"editor = x",
    b"url = ext::x",
    b"url = h:x",
    b"url = x://y",
    b"bare",
    b"[core] editor = x",
    b"[user] name = x",
]


def harmful(path):
    listing = subprocess.run(["git", "config", "-z", "--list", "--file", path], capture_output=True, cwd=OUT)
    harmless = rb"(user\.name|core\.bare|color\..*)(\n|$)|remote\..*\.url\n(?![\w+.-]*:(:|//))"
    # Git stops at a syntax error, but may have acted on what came before it.
    found = [entry for entry in listing.stdout.split(b"\0")[:-1] if not re.match(harmless, entry, re.S)]
    return found if listing.returncode == 0 else list(dict.fromkeys(expected + found))


expected = []
expected = harmful(f"{SRC}/.git/config")
same(expected, [b"core.pager\nless -R"])
landed = 0
for _ in range(ROUNDS):
    new = bytearray(b"\n".join([old, *random.choices(lines, k=random.randint(0, 3))]) + b"\n")
    for _ in range(random.randint(1, 4)):
        ends = [at for at, byte in enumerate(new) if byte in b"\n]"]
        at = random.choice(ends) if random.random() < 0.7 else random.randrange(len(new))
        new[at : at + (random.random() < 0.2)] = random.choice(noise)
        new += b"\n"
    write(".git/config.lock", new)
    try:
        os.rename(".git/config.lock", ".git/config")
    except PermissionError:
        continue
    landed += 1
    assert harmful(f"{SRC}/.git/config") == expected, (bytes(new), harmful(f"{SRC}/.git/config"))
    write(f"{SRC}/.git/config", old)
assert landed > ROUNDS // 50, landed
