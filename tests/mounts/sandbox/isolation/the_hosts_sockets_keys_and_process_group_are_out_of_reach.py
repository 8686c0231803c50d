import os
import signal
import socket
import subprocess

from prelude import OUT, SCRATCH, libc, same


def attempt(code, *flags):
    code = "import ctypes, os, signal, socket\n" + code
    return subprocess.run(["rootbound", "run", *flags, "--", "python3", "-c", code], capture_output=True, text=True)


abstract, named, tcp = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX), socket.socket()
for listener, address in (abstract, "\0" + SCRATCH), (named, OUT + "/socket"), (tcp, ("127.0.0.1", 0)):
    listener.bind(address)
    listener.listen()


def connect(to):
    return f"socket.socket({int(to.family)}).connect({to.getsockname()!r})"


# Before Linux 6.12, Landlock has no scopes, and run has to say so.
has_scopes = libc.syscall(444, None, 0, 1) >= 6
assert ("PermissionError" if has_scopes else "abstract sockets") in attempt(connect(abstract)).stderr
assert "ConnectionRefusedError" in attempt(connect(abstract), "--no-network").stderr
assert "FileNotFoundError" in attempt(connect(named)).stderr
same(attempt(connect(tcp)).returncode, 0)
assert "ConnectionRefusedError" in attempt(connect(tcp), "--no-network").stderr
own = "a = socket.socket(1); a.bind(''); a.listen(); socket.socket(1).connect(a.getsockname())"
same(attempt(own).returncode, 0)

received = []
signal.signal(signal.SIGUSR1, lambda *_: received.append(1))
if has_scopes:
    same(attempt("os.kill(0, signal.SIGUSR1)").returncode, -signal.SIGUSR1)
same(received, [])

KEYCTL = {"x86_64": 250, "aarch64": 219}[os.uname().machine]
JOIN, DESCRIBE = 1, 6
keyring = libc.syscall(KEYCTL, JOIN, None)
describe = f"print(ctypes.CDLL(None).syscall({KEYCTL}, {DESCRIBE}, {keyring}, None, 0))"
same(attempt(describe).stdout, "-1\n")
