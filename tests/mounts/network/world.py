"""The servers of the test's internet. `seen` gets a line for each lookup, and for each packet's destination."""

import base64
import hashlib
import http.server
import socket
import socketserver
import ssl
import struct
import threading
import time
from pathlib import Path

GOOD = "203.0.113.10"
NAMES = {
    "good.test": [GOOD],
    "a.good.test": [GOOD],
    "evil.test": ["203.0.113.66"],
    "six.test": ["2001:db8:9::10"],
    "lan.test": ["10.7.0.2"],
    "neighbour.test": ["198.51.100.2"],
    "neighbour6.test": ["2001:db8:1::2"],
    "own.test": ["198.51.100.1"],
    "loop.test": ["127.0.0.1"],
    "mapped.test": ["::ffff:10.7.0.2"],
    "mixed.test": [GOOD, "10.7.0.2"],
    # Nothing answers at the first address.
    "half-broken.test": ["2001:db8:9::dead", GOOD],
}
answers_given = {}


def note(line):
    with open("seen", "a") as seen:
        print(line, file=seen)


class Names(socketserver.BaseRequestHandler):
    def handle(self):
        query, server = self.request
        labels, at = [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode())
            at += 1 + query[at]
        name, kind = ".".join(labels), query[at + 2]
        note(f"lookup {name}")
        addresses = NAMES.get(name)
        # rebind-N.test is public in its first N answers, and private from then on.
        if name.startswith("rebind-") and name.count(".") == 1:
            answers_given[name] = answers_given.get(name, 0) + (kind == 1)
            addresses = [GOOD if answers_given[name] <= int(name[7:-5]) else "10.7.0.2"]
        family = socket.AF_INET if kind == 1 else socket.AF_INET6
        data = [socket.inet_pton(family, it) for it in addresses or [] if (":" in it) == (kind != 1)]
        head = query[:2] + struct.pack(">5H", 0x8180 if addresses else 0x8183, 1, len(data), 0, 0)
        records = [b"\xc0\x0c" + struct.pack(">HHIH", kind, 1, 0, len(it)) + it for it in data]
        server.sendto(head + query[12 : at + 5] + b"".join(records), self.client_address)


class Web(http.server.SimpleHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, *arguments):
        super().__init__(*arguments, directory="www")

    def log_message(self, *_):
        pass

    def reply(self, body):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    def do_POST(self):
        self.reply(self.rfile.read(int(self.headers["Content-Length"])))

    def do_GET(self):
        if self.path == "/":
            self.reply(self.connection.getsockname()[0].removeprefix("::ffff:").encode())
        elif self.path == "/headers":
            self.reply(self.headers.as_bytes())
        elif self.path == "/slow":
            # The pause is longer than any time limit that the broker has for a request.
            self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nfirst\r\n")
            time.sleep(6)
            self.wfile.write(b"4\r\nlast\r\n0\r\n\r\n")
        elif self.headers["Upgrade"] == "websocket":
            key = self.headers["Sec-WebSocket-Key"] + "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"
            accept = base64.b64encode(hashlib.sha1(key.encode()).digest())
            head = b"HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n"
            self.wfile.write(head + b"Sec-WebSocket-Accept: %s\r\n\r\n\x81\x05hello" % accept)
            _, length, *mask = self.rfile.read(6)
            text = bytes(byte ^ mask[at % 4] for at, byte in enumerate(self.rfile.read(length & 127)))
            self.wfile.write(bytes([0x81, len(text)]) + text)
            self.close_connection = True
        else:
            super().do_GET()


class Digest(socketserver.StreamRequestHandler):
    """Speaks first, as ssh does, and answers only when the client has closed its half."""

    def handle(self):
        self.wfile.write(b"ready\n")
        self.wfile.write(hashlib.file_digest(self.rfile, "sha256").hexdigest().encode())


class Breaks(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.recv(1)
        self.request.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.request.close()


class Server(socketserver.ThreadingTCPServer):
    address_family, request_queue_size, daemon_threads = socket.AF_INET6, 2000, True

    def handle_error(self, *_):
        pass


def watch(packets):
    known = set()
    while True:
        packet, (_, protocol, direction, *_) = packets.recvfrom(60)
        if direction == socket.PACKET_HOST and protocol in (0x0800, 0x86DD):
            is_v4 = protocol == 0x0800
            address = socket.inet_ntoa(packet[16:20]) if is_v4 else socket.inet_ntop(socket.AF_INET6, packet[24:40])
            kind = {6: "tcp", 17: "udp"}.get(packet[9 if is_v4 else 6], "other")
            if (kind, address) not in known:
                known.add((kind, address))
                note(f"{kind} {address}")


handlers = {443: Web, 80: Web, 8080: Web, 7000: Digest, 7001: Breaks}
servers = [Server(("::", port), it) for port, it in handlers.items()]
tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
tls.load_cert_chain("cert.pem", "key.pem")
servers[0].socket = tls.wrap_socket(servers[0].socket, server_side=True, do_handshake_on_connect=False)
for server in [*servers, socketserver.UDPServer(("10.7.0.2", 53), Names)]:
    threading.Thread(target=server.serve_forever, daemon=True).start()
cable = socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM)
cable.bind(("far", 3))
Path("seen").touch()
Path("ready").touch()
watch(cable)
