"""Its argument is the plugin's socket."""

import contextlib
import socket
import sys


def client(sent):
    connection = socket.socket(socket.AF_UNIX)
    connection.connect(sys.argv[1])
    connection.settimeout(30)
    with contextlib.suppress(BrokenPipeError, ConnectionResetError):
        connection.sendall(sent)
    return connection


def post(endpoint, body=b"", length=None):
    return b"POST /%s HTTP/1.1\r\nContent-Length: %d\r\n\r\n%s" % (endpoint, length or len(body), body)


def answers(sent, status, text=b""):
    answer = client(sent).recv(4096)
    assert answer.startswith(b"HTTP/1.1 %d " % status) and text in answer, answer


stalls = [b"", b"POST /Plugin.Act", post(b"VolumeDriver.Create", b"{", 100)]
idle = [client(sent) for sent in stalls * 20]
answers(post(b"Plugin.Activate"), 200)
# That answer did not have to wait for them to be dropped.
idle[0].setblocking(False)
try:
    sys.exit(f"dropped already: {idle[0].recv(1)}")
except BlockingIOError:
    idle[0].settimeout(30)

answers(post(b"VolumeDriver.Get", b'{"Name": "v"}'.ljust(1 << 20)), 500, b"no such volume")
answers(post(b"VolumeDriver.Get", b" " * (2 << 20), 1 << 40), 500, b"send up to 1048576 bytes")
answers(b"POST / HTTP/1.1\r\nLong: " + b"x" * (1 << 20), 431)
answers(b"\xff\x00\r\n\r\n", 400)
for connection in idle:
    assert connection.recv(1) == b""
for _ in range(300):
    answers(post(b"Plugin.Activate"), 200)
