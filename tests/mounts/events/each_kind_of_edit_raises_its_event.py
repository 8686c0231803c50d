import os

from prelude import read, same
from watch import Watch, on_host

watch = Watch(".", "sub")


def raises(command, *events):
    on_host(command)
    same(sorted(set(watch.all())), sorted(events))


raises("echo two >>old", "modify old")
same(read("old"), b"one\ntwo\n")
raises("touch old", "modify old")
raises("mkfifo sub/pipe; ln -s old link; mkdir d", "create sub/pipe", "create link", "create d/")
raises("mv old sub/new", "from old", "to sub/new")
same(watch.cookies[0], watch.cookies[1])
raises("mv d e", "delete d/", "create e/")
raises("rm sub/new link; rmdir e", "delete sub/new", "delete link", "delete e/")
raises(r"mkdir $(printf 'caf\351')", "create caf\udce9/")
same(sorted(os.listdir(".")), ["caf\udce9", "sub"])
