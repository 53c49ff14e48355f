"""A MySQL client that shows every packet, for what drivers hide: the binary protocol, status bits and bad input."""

from __future__ import annotations

import socket
import struct
from collections.abc import Sequence
from dataclasses import dataclass, field

FOUND_ROWS, CONNECT_WITH_DB, PROTOCOL_41, SECURE_CONNECTION = 1 << 1, 1 << 3, 1 << 9, 1 << 15
MULTI_STATEMENTS, MULTI_RESULTS, PLUGIN_AUTH, DEPRECATE_EOF = 1 << 16, 1 << 17, 1 << 19, 1 << 24
BASIC = CONNECT_WITH_DB | PROTOCOL_41 | SECURE_CONNECTION | MULTI_RESULTS | PLUGIN_AUTH

IN_TRANSACTION, AUTOCOMMIT, MORE_RESULTS, CURSOR_EXISTS, LAST_ROW_SENT = 1, 2, 8, 64, 128

QUIT, INIT_DB, QUERY, FIELD_LIST, STATISTICS, PING, CHANGE_USER = 1, 2, 3, 4, 9, 14, 17
PREPARE, EXECUTE, LONG_DATA, CLOSE, RESET, SET_OPTION, FETCH, RESET_CONNECTION = 22, 23, 24, 25, 26, 27, 28, 31

TINY, SHORT, LONG, FLOAT, DOUBLE, NULL, LONGLONG, DATE, TIME, DATETIME = 1, 2, 3, 4, 5, 6, 8, 10, 11, 12
DECIMAL, BLOB, STRING = 246, 252, 253
UNSIGNED = 0x8000

PAYLOAD_BYTES_MAX = 0xFFFFFF

# A type, and a value's bytes or None for NULL.
Parameter = tuple[int, bytes | None]


def counted(data: bytes) -> bytes:
    return (bytes([len(data)]) if len(data) < 251 else b"\xfe" + struct.pack("<Q", len(data))) + data


def take_length(data: bytes) -> tuple[int, bytes]:
    size = {0xFC: 2, 0xFD: 3, 0xFE: 8}.get(data[0], 0)
    return (int.from_bytes(data[1 : 1 + size], "little") if size else data[0]), data[1 + size :]


def take_counted(data: bytes) -> tuple[bytes, bytes]:
    length, data = take_length(data)
    return data[:length], data[length:]


@dataclass
class Column:
    names: list[bytes]  # database, table's alias, table, alias, column
    collation: int
    length: int
    type: int
    flags: int
    decimals: int

    @staticmethod
    def parse(packet: bytes) -> Column:
        names = []
        for _ in range(6):
            name, packet = take_counted(packet)
            names.append(name)
        return Column(names[1:], *struct.unpack_from("<HIBHB", packet, 1))


@dataclass
class Reply:
    error: int = 0
    sqlstate: bytes = b""
    text: bytes = b""  # an error's message, or an OK packet's information
    affected: int = 0
    insert_id: int = 0
    status: int = 0
    warnings: int = 0
    columns: list[Column] = field(default_factory=list)
    rows: list[bytes] = field(default_factory=list)


class Refusal(Exception):
    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.text)
        self.error = reply.error


class Wire:
    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=60)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.input = self.socket.makefile("rb")
        self.sequence = 0
        self.capabilities = BASIC
        self.greeting = self.receive()

    def __enter__(self) -> Wire:
        return self

    def __exit__(self, *_: object) -> None:
        self.input.close()
        self.socket.close()

    def send(self, payload: bytes) -> None:
        for start in range(0, len(payload) + 1, PAYLOAD_BYTES_MAX):
            part = payload[start : start + PAYLOAD_BYTES_MAX]
            self.socket.sendall(len(part).to_bytes(3, "little") + bytes([self.sequence]) + part)
            self.sequence = (self.sequence + 1) % 256

    def receive(self) -> bytes:
        header = self.input.read(4)
        assert len(header) == 4, "the server closed the connection"
        assert header[3] == self.sequence
        self.sequence = (self.sequence + 1) % 256
        payload = self.input.read(int.from_bytes(header[:3], "little"))
        return payload + self.receive() if len(payload) == PAYLOAD_BYTES_MAX else payload

    def is_closed(self) -> bool:
        """Wait for the server's next byte, or for its end."""
        try:
            return self.input.read(1) == b""
        except ConnectionResetError:
            return True

    def log_in(self, database: str, extra: int = 0, collation: int = 46) -> Reply:
        self.capabilities = BASIC | extra
        head = struct.pack("<IIB23x", self.capabilities, 1 << 30, collation)
        self.send(head + b"root\0\0" + database.encode() + b"\0caching_sha2_password\0")
        return self.read_reply()

    def start(self, command: int, body: bytes = b"") -> None:
        self.sequence = 0
        self.send(bytes([command]) + body)

    def ask(self, command: int, body: bytes = b"") -> Reply:
        self.start(command, body)
        return self.read_reply()

    def query(self, sql: str) -> Reply:
        return self.ask(QUERY, sql.encode())

    def read_end(self, packet: bytes, reply: Reply) -> Reply:
        if packet[0] == 0xFF:
            reply.error, reply.sqlstate, reply.text = int.from_bytes(packet[1:3], "little"), packet[4:9], packet[9:]
        elif packet[0] == 0xFE and not self.capabilities & DEPRECATE_EOF:
            reply.warnings, reply.status = struct.unpack("<HH", packet[1:])
        else:
            reply.affected, rest = take_length(packet[1:])
            reply.insert_id, rest = take_length(rest)
            reply.status, reply.warnings = struct.unpack_from("<HH", rest)
            reply.text = take_counted(rest[4:])[0] if rest[4:] else b""
        return reply

    def read_rows(self, reply: Reply) -> Reply:
        while (packet := self.receive())[0] < 0xFE or len(packet) >= PAYLOAD_BYTES_MAX:
            reply.rows.append(packet)
        return self.read_end(packet, reply)

    def read_columns(self, count: int, reply: Reply) -> None:
        reply.columns = [Column.parse(self.receive()) for _ in range(count)]
        if count and not self.capabilities & DEPRECATE_EOF:
            self.read_end(self.receive(), reply)

    def read_reply(self) -> Reply:
        reply = Reply()
        packet = self.receive()
        if packet[0] in (0, 0xFE, 0xFF):
            return self.read_end(packet, reply)
        self.read_columns(take_length(packet)[0], reply)
        return reply if reply.status & CURSOR_EXISTS else self.read_rows(reply)

    def prepare(self, sql: str) -> bytes:
        """Return the statement's id, as later commands start with it."""
        self.start(PREPARE, sql.encode())
        packet = self.receive()
        if packet[0] != 0:
            raise Refusal(self.read_end(packet, Reply()))
        column_count, parameter_count = struct.unpack_from("<HH", packet, 5)
        self.read_columns(parameter_count, Reply())
        self.read_columns(column_count, Reply())
        return packet[1:5]

    def execute(
        self, statement: bytes, parameters: Sequence[Parameter] = (), with_types: bool = True, cursor: bool = False
    ) -> Reply:
        body = statement + struct.pack("<BI", cursor, 1)
        if parameters:
            nulls = sum(1 << i for i, (_, value) in enumerate(parameters) if value is None)
            body += nulls.to_bytes((len(parameters) + 7) // 8, "little") + bytes([with_types])
            body += b"".join(struct.pack("<H", kind) for kind, _ in parameters if with_types)
            body += b"".join(value or b"" for _, value in parameters)
        return self.ask(EXECUTE, body)

    def fetch(self, statement: bytes, count: int) -> Reply:
        self.start(FETCH, statement + struct.pack("<I", count))
        return self.read_rows(Reply())
