"""Runs a generated query as drivers do: prepared, with its constants as typed parameters, in the binary protocol."""

from __future__ import annotations

import re
import struct

from harness import wire

INTEGER_BYTES = {wire.TINY: 1, wire.SHORT: 2, 13: 2, wire.LONG: 4, 9: 4, wire.LONGLONG: 8}  # 13 is YEAR, 9 MEDIUMINT
TIMESTAMP = 7
UNSIGNED_FLAG = 32


def parameter(literal: str) -> wire.Parameter:
    """Dates and times go as strings, as most drivers send them."""
    if literal == "NULL":
        return wire.NULL, None
    if quoted := re.fullmatch(r"[A-Z]*'(.*)'", literal, re.DOTALL):
        return wire.STRING, wire.counted(quoted[1].replace("''", "'").replace("\\\\", "\\").encode())
    number = literal.strip("()")
    if "e" in number:
        return wire.DOUBLE, struct.pack("<d", float(number))
    if "." in number:
        return wire.DECIMAL, wire.counted(number.encode())
    is_large = int(number) >= 2**63
    return wire.LONGLONG | (wire.UNSIGNED if is_large else 0), struct.pack("<Q" if is_large else "<q", int(number))


def take_cell(column: wire.Column, data: bytes) -> tuple[bytes, bytes]:
    """The cell as text, and what follows it."""
    if size := INTEGER_BYTES.get(column.type):
        number = int.from_bytes(data[:size], "little", signed=not column.flags & UNSIGNED_FLAG)
        return str(number).encode(), data[size:]
    if column.type in (wire.FLOAT, wire.DOUBLE):
        form = struct.Struct("<f" if column.type == wire.FLOAT else "<d")
        return repr(form.unpack_from(data)[0]).encode(), data[form.size :]
    cell, rest = wire.take_counted(data)
    if column.type in (wire.DATE, wire.DATETIME, TIMESTAMP):
        parts = struct.unpack("<HBBBBBI", cell.ljust(11, b"\0"))
        return b"%04d-%02d-%02d %02d:%02d:%02d.%06d" % parts, rest
    if column.type == wire.TIME:
        return b"%d %d %02d:%02d:%02d.%06d" % struct.unpack("<BIBBBI", cell.ljust(12, b"\0")), rest
    return cell, rest


def decode_row(columns: list[wire.Column], packet: bytes) -> tuple[bytes | None, ...]:
    end_of_nulls = 1 + (len(columns) + 9) // 8
    nulls, data = int.from_bytes(packet[1:end_of_nulls], "little") >> 2, packet[end_of_nulls:]
    cells: list[bytes | None] = []
    for place, column in enumerate(columns):
        cell, data = (None, data) if nulls >> place & 1 else take_cell(column, data)
        cells.append(cell)
    return tuple(cells)


def run_prepared(client: wire.Wire, sql: str, runs: list[list[str]]) -> list[int | list[tuple[bytes | None, ...]]]:
    """Prepares once. Gives an error's number or the rows, for each list of literals."""
    try:
        statement = client.prepare(sql)
    except wire.Refusal as refusal:
        return [refusal.error for _ in runs]
    replies = [client.execute(statement, [parameter(literal) for literal in literals]) for literals in runs]
    client.start(wire.CLOSE, statement)
    return [reply.error or [decode_row(reply.columns, row) for row in reply.rows] for reply in replies]
