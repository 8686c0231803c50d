"""The server and the client that network.py times. The argument is `serve`, `proxy`, or the server's host."""

import json
import resource
import socket
import statistics
import sys
import threading
import time

PORT = 7000
CHUNK = 1 << 20
AT_ONCE = 1000
ROWS = ["throughput, MiB/s", "a connection and one exchange, ms", f"{AT_ONCE:,} connections at once, ms"]


def serve() -> None:
    """Answers the byte 0 with itself, and any other with that many times 16 MiB."""

    def answer(client: socket.socket) -> None:
        with client:
            while order := client.recv(1):
                client.sendall(order)
                for _ in range(order[0] * 16):
                    client.sendall(zeros)

    zeros = bytes(CHUNK)
    server = socket.create_server(("", PORT), backlog=4096)
    while True:
        threading.Thread(target=answer, args=[server.accept()[0]], daemon=True).start()


def connect(route: str) -> socket.socket:
    if route != "proxy":
        return socket.create_connection((route, PORT))
    stream = socket.create_connection(("127.0.0.1", 808))
    stream.sendall(b"CONNECT server.test:%d HTTP/1.1\r\n\r\n" % PORT)
    if b" 200 " not in stream.recv(1000):
        raise ConnectionRefusedError
    return stream


def exchange(stream: socket.socket) -> socket.socket:
    stream.send(b"\0")
    if stream.recv(1) != b"\0":
        raise ConnectionResetError
    return stream


def client(route: str) -> list[float]:
    """One figure for each of ROWS."""
    with connect(route) as stream:
        buffer, left, start = bytearray(CHUNK), 128 * 16 * CHUNK + 1, time.perf_counter()
        stream.send(bytes([128]))
        while left:
            left -= stream.recv_into(buffer) or sys.exit("the stream has ended early")
        throughput = 128 * 16 / (time.perf_counter() - start)
    each = []
    for _ in range(500):
        start = time.perf_counter()
        exchange(connect(route)).close()
        each.append(time.perf_counter() - start)
    start = time.perf_counter()
    for stream in [exchange(connect(route)) for _ in range(AT_ONCE)]:
        exchange(stream).close()
    return [throughput, statistics.median(each) * 1000, (time.perf_counter() - start) * 1000]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    if sys.argv[1] == "serve":
        serve()
    print(json.dumps(client(sys.argv[1])))
