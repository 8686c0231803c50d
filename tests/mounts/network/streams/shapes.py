"""Works wherever `good.test` and `six.test` are allowed, on ports 80 and 7000."""

import socket

from client import PROXY, direct, read_all, read_head, tunnel

for connect in direct, tunnel:
    for host in "good.test", "six.test":
        assert connect(host, 7000).recv(6) == b"ready\n"
for stream, target in (direct("good.test", 80), b"/ws"), (direct(*PROXY), b"http://good.test/ws"):
    stream.sendall(
        b"GET %s HTTP/1.1\r\nHost: good.test\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n" % target
        + b"Sec-WebSocket-Key: a2V5\r\n\r\n"
    )
    assert read_head(stream).startswith(b"HTTP/1.1 101")
    assert stream.recv(7, socket.MSG_WAITALL) == b"\x81\x05hello"
    stream.sendall(b"\x81\x84\0\0\0\0echo")
    assert read_all(stream) == b"\x81\x04echo"
