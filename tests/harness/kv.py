"""Calls a node in the wire format of common/rpc/frame.h, and so writes a key behind the sqlnodes' backs."""

from __future__ import annotations

import socket
import struct

from harness.cluster import Node

HEADER = struct.Struct("<IHHQ")
HELLO, REQUEST, RESPONSE, FAILURE = 1, 2, 4, 5
PROTOCOL_VERSION = 1
PREWRITE = 63
PUT, DELETE = 0, 1
ONE_PHASE = 1
LATEST = 2**64 - 1


def varint(number: int) -> bytes:
    return bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + varint(number >> 7)


def sized(data: bytes) -> bytes:
    return varint(len(data)) + data


def message(fields: dict[int, int | bytes]) -> bytes:
    return b"".join(
        varint(number << 3) + varint(value) if isinstance(value, int) else varint(number << 3 | 2) + sized(value)
        for number, value in fields.items()
    )


def call(node: Node, method: int, request: bytes) -> bytes:
    host, _, port = node.addr.rpartition(":")
    with socket.create_connection((host, int(port)), timeout=60) as connection, connection.makefile("rb") as replies:
        for kind, number, frame_id, payload in (HELLO, PROTOCOL_VERSION, 0, b"ShoalRPC"), (REQUEST, method, 1, request):
            connection.sendall(HEADER.pack(len(payload), kind, number, frame_id) + payload)
        while True:
            length, kind, _, _ = HEADER.unpack(replies.read(HEADER.size))
            payload = replies.read(length)
            assert kind != FAILURE, payload
            if kind == RESPONSE:
                return payload


def try_write(leader: Node, region_id: int, epoch: int, ts: int, key: bytes, value: bytes | None) -> bool:
    """Commit just after the fresh timestamp `ts`, or return False. No value deletes the key."""
    mutation = bytes([DELETE if value is None else PUT]) + sized(key) + varint(LATEST)
    mutation += b"" if value is None else sized(value)
    header = message({1: region_id, 2: epoch, 3: LATEST})
    request = message({1: header, 2: ts, 3: key, 4: mutation, 5: 1, 6: ONE_PHASE, 7: ts})
    return call(leader, PREWRITE, request).startswith(message({2: ONE_PHASE}))
