"""Makes objects and packs by hand."""

import hashlib
import os
import struct
import zlib
from contextlib import suppress


def loose(text):
    whole = b"blob %d\0" % len(text) + text
    return hashlib.sha1(whole).hexdigest(), zlib.compress(whole)


def place(text, store=".git/objects"):
    name = loose(text)[0]
    os.makedirs(f"{store}/{name[:2]}", exist_ok=True)
    return f"{store}/{name[:2]}/{name[2:]}"


def save(path, content):
    with open(path, "wb") as file:
        file.write(content)


def attempt(action, *arguments):
    with suppress(OSError):
        action(*arguments)


def pack(text, claimed=None):
    """A pack with one short blob, its name, and an index that says it is `claimed`."""
    entry = bytes([0x30 | len(text)]) + zlib.compress(text)
    data = b"PACK" + struct.pack(">II", 2, 1) + entry
    checksum = hashlib.sha1(data).digest()
    name = bytes.fromhex(loose(claimed or text)[0])
    index = b"\xfftOc" + struct.pack(">257I", 2, *(int(first >= name[0]) for first in range(256)))
    index += name + struct.pack(">II", zlib.crc32(entry), 12) + checksum
    return data + checksum, "pack-" + checksum.hex(), index + hashlib.sha1(index).digest()


FORGED = loose(b"forged\n")[1]
