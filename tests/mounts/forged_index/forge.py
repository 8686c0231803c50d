"""forge.py INDEX BLOB NAME [TRICK]: writes an index in which NAME has the content BLOB."""

import hashlib
import os
import struct
import sys

path, blob, name, trick = sys.argv[1], bytes.fromhex(sys.argv[2]), os.fsencode(sys.argv[3]), "".join(sys.argv[4:])


def numbers(*values):
    return struct.pack(f">{len(values)}I", *values)


def fixed(length):
    return numbers(0, 0, 0, 0, 0, 0, 0o100755, 0, 0, 0) + blob + struct.pack(">H", length)


def entry(name):
    return fixed(len(name)) + name + bytes(8 - (len(fixed(0)) + len(name)) % 8)


def extension(signature, data):
    return signature + numbers(len(data)) + data


def head(version, count):
    return b"DIRC" + numbers(version, count)


def eoie(offset, *extensions):
    return extension(b"EOIE", numbers(offset) + hashlib.sha1(b"".join(e[:8] for e in extensions)).digest())


def threaded(start, *blocks, padding=b""):
    extensions = [extension(b"JUNK", padding), extension(b"IEOT", numbers(1, *blocks))]
    return start + b"".join(extensions) + eoie(len(start), *extensions)


plain = head(2, 1) + entry(b"file")
undo = extension(b"REUC", name + b"\0" + b"100644\0" * 3 + blob * 3)
delta = head(4, 2) + fixed(1) + b"\0a\0"
body = {
    "": head(2, 1) + entry(name),
    "v4": head(4, 2) + fixed(2) + b"\0" + name[:1] + b"x\0" + fixed(len(name)) + b"\1" + name[1:] + b"\0",
    "undo": plain + undo,
    # Each of the rest shows only harmless names to a reader that goes through the file from the front.
    "offsets": threaded(plain, len(plain) + 8, 1, padding=entry(name)),
    "block": threaded(delta + fixed(len(name) + 1) + b"\0" + name + b"\0", 12, 1, len(delta), 1),
    "end": plain + extension(b"JUNK", undo) + eoie(len(plain) + 8, undo),
    "short": head(4, 1) + fixed(len(name)) + b"\0" + name + b"x\0",
    "unended": head(2, 1) + fixed(1) + b".x",
    "overrun": plain + b"link" + numbers(20),
    "twice": plain + extension(b"link", bytes(20)) * 2,
}[trick]
with open(path, "wb") as index:
    index.write(body + hashlib.new("sha1" if len(blob) == 20 else "sha256", body).digest())
