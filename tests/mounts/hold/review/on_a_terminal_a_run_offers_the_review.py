import os
import pty

from prelude import read


def run(script, *answers):
    pid, terminal = pty.fork()
    if pid == 0:
        os.execvp("rootbound", ["rootbound", "run", "--hold", "--", "sh", "-c", script])
    # Typed while the command runs, so it is no answer.
    os.write(terminal, b"y\ny\n")
    seen = b""
    for asked, answer in enumerate(answers):
        while seen.count(b"[y/N]") == asked:
            seen += os.read(terminal, 4096)
        os.write(terminal, answer)
    assert os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]) == 7
    return seen


run("echo new >.envrc; sleep 0.2; stty raw; exit 7", b"\r")
assert b"+new" in run("exit 7", b"y\n", b"n\n") and not os.path.exists(".envrc")
run("exit 7", b"y\n", b"yes\n")
assert read(".envrc") == b"new\n"
