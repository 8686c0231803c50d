import os

from prelude import MNT, STORE, read, same, write

names = ["[...slug]", "..data", "....", "...", ".. ", "%2e%2e", "．．", "C:\\x", "..\\..\\x", "~", "-rf"]
names += ["\u00e9", "e\u0301", "line\nbreak", "a", "A", "n" * 255]
names = [name.encode() for name in names] + [b"\xff"]
for index, name in enumerate(names):
    write(name, name)
    os.symlink(name, b"link%d" % index)
for root in (MNT.encode(), STORE.encode()):
    same({name for name in os.listdir(root) if not name.startswith(b"link")}, set(names))
    for index, name in enumerate(names):
        same(os.readlink(root + b"/link%d" % index), name)
        same(read(root + b"/link%d" % index), name)
