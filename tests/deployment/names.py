"""A name server for the test's own network, whose answers the test can change or delay."""

from __future__ import annotations

import socket
import socketserver
import struct
import threading
import time

HEADER = struct.Struct("!2sHHHHH")
ANSWER_FLAGS, NO_SUCH_NAME = 0x8580, 3
TYPE_A = b"\0\1"


class NameServer(socketserver.ThreadingUDPServer):
    daemon_threads = True

    def __init__(self, ip: str) -> None:
        super().__init__((ip, 53), Query)
        self.ips: dict[str, str] = {}
        self.delays: dict[str, float] = {}
        threading.Thread(target=self.serve_forever, daemon=True).start()


class Query(socketserver.BaseRequestHandler):
    server: NameServer

    def handle(self) -> None:
        packet, link = self.request
        labels, end = [], HEADER.size
        while packet[end]:
            labels.append(packet[end + 1 : end + 1 + packet[end]].decode())
            end += 1 + packet[end]
        name, wants_ipv4 = ".".join(labels), packet[end + 1 : end + 3] == TYPE_A
        time.sleep(self.server.delays.get(name, 0))
        ip = self.server.ips.get(name)
        answer = b""
        if ip and wants_ipv4:
            answer = struct.pack("!H2sHIH", 0xC000 | HEADER.size, TYPE_A, 1, 0, 4) + socket.inet_aton(ip)
        header = HEADER.pack(packet[:2], ANSWER_FLAGS | (0 if ip else NO_SUCH_NAME), 1, bool(answer), 0, 0)
        link.sendto(header + packet[HEADER.size : end + 5] + answer, self.client_address)
