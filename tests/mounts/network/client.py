"""Plain clients, for scripts in the sandbox."""

import hashlib
import os
import socket

PROXY = ("127.0.0.1", 808)


def direct(host, port):
    return socket.create_connection((host, port), timeout=20)


def read_head(stream):
    head = b""
    while not head.endswith(b"\r\n\r\n") and (byte := stream.recv(1)):
        head += byte
    return head


def tunnel(host, port):
    stream = direct(*PROXY)
    stream.sendall(f"CONNECT {f'[{host}]' if ':' in host else host}:{port} HTTP/1.1\r\n\r\n".encode())
    head = read_head(stream)
    if not head.startswith(b"HTTP/1.1 200"):
        raise ConnectionError(head)
    return stream


def read_all(stream):
    return stream.makefile("rb").read()


def digests(stream, size=1000):
    """Talks to the server on port 7000."""
    data = os.urandom(size)
    stream.sendall(data)
    stream.shutdown(socket.SHUT_WR)
    assert read_all(stream) == b"ready\n" + hashlib.sha256(data).hexdigest().encode()
    stream.close()
