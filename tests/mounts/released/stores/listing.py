"""Turns a root and its stores into JSON Lines, and back: `listing.py pack >FILE` and `listing.py STEP FILE`.

Only what belongs to one machine is filled in: the path of $SCRATCH and the names made from it, the present time, and
the inode numbers, birth times and change times of the files that the root still has.
"""

import hashlib
import json
import os
import re
import stat
import sys
import time
from collections.abc import Iterator
from typing import Any

Entry = dict[str, Any]

SCRATCH = os.environ["SCRATCH"]
STATE = "home/.local/state/rootbound"
SCRATCH_DIRS = ["built", "app/odd\udcff"]
SEEN_OBJECT = re.compile(r'"birth":\d+,("version":\{"mode":\d+),"ino":(\d+),([^}]*),"ctime":(\d+)')
TIME = re.compile(r'(^\[|"[mc]?time":)(\d{19})', re.MULTILINE)


def text_of(data: bytes) -> str:
    return data.decode("latin-1")


def machine_parts() -> dict[str, str]:
    """Each placeholder, with what it stands for here. The names of stores end in a digest of a path."""
    paths = ["src", *(f"src/./{path}" for path in SCRATCH_DIRS)]
    digests = (hashlib.sha256(os.fsencode(f"{SCRATCH}/{path}")).hexdigest()[:24] for path in paths)
    return {"$SCRATCH": SCRATCH, **{f"$DIGEST{number}": digest for number, digest in enumerate(digests)}}


def walk(path: str) -> Iterator[str]:
    yield path
    if stat.S_ISDIR(os.lstat(path).st_mode):
        for name in sorted(os.listdir(path)):
            yield from walk(f"{path}/{name}")


def describe(path: str, first_names: dict[int, str]) -> Entry:
    found = os.lstat(path)
    if first_names.setdefault(found.st_ino, path) != path:
        return {"path": path, "same_as": first_names[found.st_ino]}
    entry: Entry = {"path": path, "mode": f"{found.st_mode:o}"}
    if path.split("/")[0] == "src":
        entry |= {"inode": found.st_ino, "mtime": found.st_mtime_ns, "ctime": found.st_ctime_ns}
    if stat.S_ISLNK(found.st_mode):
        entry["target"] = os.readlink(path)
    elif stat.S_ISREG(found.st_mode):
        with open(path, "rb") as file:
            entry["text"] = text_of(file.read())
        if names := os.listxattr(path):
            entry["xattrs"] = {name: text_of(os.getxattr(path, name)) for name in names}
    return entry


def pack() -> None:
    print(json.dumps({"time": time.time_ns()}))
    first_names: dict[int, str] = {}
    for top in "src", "out", STATE:
        for path in walk(top):
            line = json.dumps(describe(path, first_names))
            for placeholder, value in machine_parts().items():
                line = line.replace(value, placeholder)
            print(line)


def read(fixture: str) -> tuple[int, list[Entry]]:
    """The time at which it was packed, and its entries."""
    with open(fixture) as file:
        text = file.read()
    for placeholder, value in machine_parts().items():
        text = text.replace(placeholder, value)
    header, *entries = map(json.loads, text.splitlines())
    return header["time"], entries


def make(entry: Entry) -> None:
    path = entry["path"]
    if "same_as" in entry:
        os.link(entry["same_as"], path)
    elif "target" in entry:
        os.symlink(entry["target"], path)
    else:
        if "text" in entry:
            with open(path, "wb") as file:
                file.write(entry["text"].encode("latin-1"))
        else:
            os.makedirs(path, exist_ok=True)
        for name, value in entry.get("xattrs", {}).items():
            os.setxattr(path, name, value.encode("latin-1"))
        os.chmod(path, stat.S_IMODE(int(entry["mode"], 8)))


def unpack_root(fixture: str) -> None:
    packed, entries = read(fixture)
    shift = time.time_ns() - packed
    for entry in entries:
        if not entry["path"].startswith(STATE):
            make(entry)
    for entry in entries:
        if "mtime" in entry:
            os.utime(entry["path"], ns=(entry["mtime"] + shift,) * 2, follow_symlinks=False)


def unpack_stores(fixture: str) -> None:
    """`out/births` has, for each inode number in the root, the digest that a log has in the place of its birth time."""
    entries = read(fixture)[1]
    in_root = {entry["inode"]: entry for entry in entries if "inode" in entry}
    shift = os.lstat("src").st_mtime_ns - entries[0]["mtime"]
    with open("out/births") as file:
        births = json.load(file)

    def fill_in(seen: re.Match[str]) -> str:
        start, inode, middle, ctime = seen.groups()
        if (entry := in_root.get(int(inode))) is None:
            return seen[0]
        now = os.lstat(entry["path"])
        if int(ctime) == entry["ctime"] + shift:
            ctime = str(now.st_ctime_ns)
        return f'"birth":{births[str(now.st_ino)]},{start},"ino":{now.st_ino},{middle},"ctime":{ctime}'

    for entry in entries:
        if re.fullmatch(f"{STATE}/undo/.*/log", entry["path"]):
            shifted = TIME.sub(lambda found: f"{found[1]}{int(found[2]) + shift}", entry["text"])
            entry["text"] = SEEN_OBJECT.sub(fill_in, shifted)
        if entry["path"].startswith(STATE):
            make(entry)


if __name__ == "__main__":
    os.chdir(SCRATCH)
    if sys.argv[1] == "pack":
        pack()
    else:
        {"root": unpack_root, "stores": unpack_stores}[sys.argv[1]](sys.argv[2])
