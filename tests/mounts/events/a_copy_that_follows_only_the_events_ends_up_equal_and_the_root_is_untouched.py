import contextlib
import os
import random
import select
import shutil
import time

from prelude import OUT, SRC, fork, join, read, same, write
from watch import Watch

rng, twin, copy, watch = random.Random(int(os.environ["SEED"])), f"{OUT}/twin", {}, Watch()
os.mkdir(twin)


def tree(top):
    paths = [os.path.join(at, name) for at, dirs, files in os.walk(top) for name in dirs + files]
    return {os.path.relpath(path, top): None if os.path.isdir(path) else read(path) for path in paths}


def refresh(path):
    for known in [known for known in copy if f"{known}/".startswith(f"{path}/")]:
        del copy[known]
    try:
        if not os.path.isdir(path):
            copy[path] = read(path)
            return
        watch.add(path)
        copy[path] = None
        for name in os.listdir(path):
            refresh(os.path.normpath(f"{path}/{name}"))
    except OSError:
        pass


def follow(event):
    path = event.split(" ")[1].rstrip("/")
    if not path.startswith("mark"):
        refresh(path)


def edit():
    def place():
        return "/".join(rng.choice("abc") for _ in range(rng.randint(1, 3)))

    for step in range(400):
        one, other = place(), place()
        call = rng.choice([os.mkdir, os.mkdir, os.unlink, shutil.rmtree, write, write, os.rename, os.rename])
        for top in SRC, twin:
            more = {write: [b"%d" % step], os.rename: [f"{top}/{other}"]}.get(call, [])
            with contextlib.suppress(OSError):
                call(f"{top}/{one}", *more)
        time.sleep(rng.choice([0, 0, 0.001, 0.005]))


watch.add(".")
editor = fork(edit)
while os.waitid(os.P_PID, editor, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None:
    if select.select([watch.fd], [], [], 0.01)[0]:
        list(map(follow, watch.take()))
join(editor)
watch.all(follow)
same(tree(SRC), tree(twin))
same(copy, tree(twin))
