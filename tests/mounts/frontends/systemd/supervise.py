"""supervise.py SOCKET CHECK COMMAND...: does what systemd does for `Type=notify`, and runs CHECK while it is active."""

import os
import socket
import subprocess
import sys

name, check, *command = sys.argv[1:]
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind(name.replace("@", "\0"))
listener.setsockopt(socket.SOL_SOCKET, socket.SO_PASSCRED, 1)
listener.settimeout(30)
service = subprocess.Popen(command, env=os.environ | {"NOTIFY_SOCKET": name})
message, [(_, _, credentials)], *_ = listener.recvmsg(100, 100)
assert message == b"READY=1"
assert int.from_bytes(credentials[:4], sys.byteorder) == service.pid, "only the main process may notify"
subprocess.run(check, shell=True, check=True)
service.terminate()
assert service.wait() == 0
