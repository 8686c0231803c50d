import time

from prelude import same
from terminal import Terminal

tty = Terminal()
for columns, form in enumerate(["{}", "{} | (trap '' INT; cat)", "bash -c 'trap : INT; {}; exit'"], 90):
    tty.type(form.format("rootbound run -- python3 editor.py") + "\n", "ready on /dev/")
    tty.type("\x03", "interrupted")
    assert "interrupted" not in tty.type("one\n", "got one")
    tty.resize(30, columns)
    tty.expect(f"columns {columns}")
    for suspend in "\x1a", "suspend\n":
        tty.type(suspend, "Stopped")
        tty.expect("host> ")
        tty.type("fg\n", "editor.py")
        tty.type("two\n", "got two")
    tty.type("\x04")
    same(tty.status(), 0)

tty.type("rootbound run -- sh -c 'echo ready; exec sleep 60'\n", "ready")
tty.type("\x1a", "host> ")
tty.type("bg\n", "host> ")
time.sleep(0.2)
tty.type("fg\n", "sleep 60")
time.sleep(0.2)
tty.type("\x03")
same(tty.status(), 130)
