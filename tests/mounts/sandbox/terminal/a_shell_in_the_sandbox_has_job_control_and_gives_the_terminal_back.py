from prelude import same
from terminal import Terminal

tty = Terminal()
run = "rootbound run --env PS1=inner: -- "
for command in run + "bash --norc", run + "dash", f"sh -c '{run} bash --norc; read line; exit $line'":
    assert "job control" not in tty.type(command + "\n", "inner:")
    tty.type("python3 editor.py\n", "ready")
    tty.type("\x1a", "inner:")
    tty.type("fg\n", "editor.py")
    tty.type("one\n", "got one")
    tty.type("\x04", "inner:")
    tty.type("exit 7\n" + "7\n" * command.startswith("sh"))
    same(tty.status(), 7)
