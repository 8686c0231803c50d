"""An interactive shell on a terminal of the test's own."""

import os
import pty
import select
import signal
import termios
import time


class Terminal:
    def __init__(self) -> None:
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            # Tests that a script starts in the background inherit this as ignored, and so would every command here.
            signal.signal(signal.SIGINT, signal.SIG_DFL)
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], {**os.environ, "PS1": "host> "})
        self.unread = ""
        self.expect("host> ")
        self.type("stty -echo\n", "host> ")

    def expect(self, text: str) -> str:
        """Waits for `text`, and returns what came before it."""
        deadline = time.monotonic() + 20
        while text not in self.unread:
            assert time.monotonic() < deadline, f"no {text!r} in {self.unread!r}"
            if select.select([self.fd], [], [], 0.1)[0]:
                self.unread += os.read(self.fd, 4096).decode()
        before, self.unread = self.unread.split(text, 1)
        return before

    def type(self, keys: str, answer: str = "") -> str:
        os.write(self.fd, keys.encode())
        return self.expect(answer) if answer else ""

    def status(self) -> int:
        """Waits for the shell's prompt, and returns the last exit status."""
        self.expect("host> ")
        return int(self.type("echo $?\n", "host> "))

    def resize(self, rows: int, columns: int) -> None:
        termios.tcsetwinsize(self.fd, (rows, columns))
