"""Sends the broker what no client should. Every socket has a time limit, so one that is kept waiting fails the test."""

import contextlib
import random
import socket
import time

from client import PROXY, digests, direct, read_all, tunnel


def answer_to(request, is_whole=False):
    """A client that closes its half has given up, and may get no answer. But only that ends a broken request."""
    with direct(*PROXY) as stream, contextlib.suppress(OSError):
        stream.sendall(request)
        if not is_whole:
            stream.shutdown(socket.SHUT_WR)
        try:
            return read_all(stream)
        except TimeoutError:
            raise SystemExit(f"no end to {request[:200]}") from None
    return b""


kept = tunnel("good.test", 7000)
silent, dripping = direct(*PROXY), direct(*PROXY)

# With few descriptors, the broker takes fewer connections than these.
crowd = []
for _ in range(300):
    with contextlib.suppress(ConnectionError):
        crowd.append(direct(*PROXY))
with contextlib.suppress(ConnectionError):
    read_all(crowd[-1])
for stream in crowd:
    with stream, contextlib.suppress(OSError):
        # The broker has freed the place by the time that it hangs up.
        stream.shutdown(socket.SHUT_WR)
        read_all(stream)

for request in [
    b"\x16\x03\x01\x02\x00\x01\r\n\r\n",
    b"GET / HTTP/1.1\r\nHost: good.test\r\n\r\n",
    b"GET https://good.test/ HTTP/1.1\r\n\r\n",
    b"CONNECT good.test HTTP/1.1\r\n\r\n",
    b"CONNECT good.test:65979 HTTP/1.1\r\n\r\n",
    b"CONNECT good.test\0.evil.test:443 HTTP/1.1\r\n\r\n",
    b"CONNECT " + b"a" * 300 + b".test:443 HTTP/1.1\r\n\r\n",
]:
    assert b" 400 " in answer_to(request, is_whole=True)[:13], request
assert b" 200 " not in answer_to(b"GET http://good.test/ HTTP/1.1\r\nX: " + b"x" * 100_000_000 + b"\r\n\r\n")
# A second request on a connection does not ride on the first one's check.
both = answer_to(b"GET http://good.test/ HTTP/1.1\r\n\r\nGET http://evil.test/ HTTP/1.1\r\n\r\n", is_whole=True)
assert both.endswith(b"203.0.113.10"), both

# A request that is given up frees its place at once.
for _ in range(200):
    with direct(*PROXY) as stream:
        stream.sendall(b"GET http://good.test/slow HTTP/1.1\r\n\r\n")
        assert b" 200 " in stream.recv(1000)

random.seed(1)
datagrams = socket.socket(type=socket.SOCK_DGRAM)
for _ in range(1500):
    start = random.choice([b"CONNECT evil.test:443", b"GET http://evil.test/"])
    request = bytearray(start + b" HTTP/1.1\r\nA: b\r\n\r\n")
    request.insert(random.randrange(len(request)), random.choice(b"\0\r\n @:[]/%#?\\\xff0"))
    assert b" 200 " not in answer_to(request)[:13], request
    datagrams.sendto(random.randbytes(random.choice([0, 12, 40, 60_000])), ("127.0.0.1", 53))

dripping_ended = False
try:
    for byte in b"GET http://good.test/ HTTP/1.1\r\nX: " + b"x" * 200:
        dripping.send(bytes([byte]))
        time.sleep(0.1)
except ConnectionError:
    dripping_ended = True
assert dripping_ended and b" 200 " not in read_all(silent)
digests(kept)
