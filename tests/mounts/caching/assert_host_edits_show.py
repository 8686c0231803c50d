import os
import stat

from prelude import MNT, SRC, eventually, same


def view(root):
    """Reads no file, since opening one revalidates it anyway."""
    seen = {}
    for name in ("d", "e", "d/f", "d/g", "d/l", "d/sub", "d/sub/f", "e/f", "e/sub/f"):
        path = f"{root}/edits/{name}"
        if os.path.lexists(path):
            status = os.lstat(path)
            seen[name] = [status.st_mode, status.st_size, status.st_nlink, status.st_mtime_ns]
            if stat.S_ISDIR(status.st_mode):
                seen[name] += sorted(os.listdir(path))
            if stat.S_ISLNK(status.st_mode):
                seen[name].append(os.readlink(path))
            else:
                seen[name] += os.listxattr(path)
    return seen


os.mkdir("edits")
os.chdir(f"{SRC}/edits")
for edit in (
    "mkdir d",
    "echo one >d/f",
    "echo two >>d/f",
    "chmod 600 d/f",
    "touch -d @5 d/f",
    "truncate -s 1 d/f",
    "setfattr -n user.a -v b d/f",
    "ln d/f d/g",
    "rm d/g",
    "mv d/f d/g",
    "ln -s f d/l",
    "ln -sf other d/l",
    "mkdir d/sub",
    "mv d/g d/sub/f",
    "chmod 700 d/sub",
    "mv d e",
    "echo three >>e/sub/f",
    "mkdir d",
    "mv e/sub d/sub",
    "rm -r d/sub; echo file >d/sub",
    "rm -r d; mv e d",
    "rm -r d",
):
    view(MNT)
    print(edit, flush=True)
    same(os.system(f"set -e; {edit}"), 0)
    eventually(lambda: view(MNT), view(SRC))
