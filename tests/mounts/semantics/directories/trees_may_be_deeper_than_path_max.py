import os

from prelude import MNT, read, same, write

os.mkdir("top")
os.chdir("top")
for _ in range(60):
    os.mkdir("d" * 100)
    os.chdir("d" * 100)
write("../f", b"deep")
os.symlink("../f", "l")
os.rename("l", "renamed")
os.chmod("../f", 0o600)
os.rename(f"{MNT}/top/{'d' * 100}", f"{MNT}/lifted")
same(read("renamed"), b"deep")
