"""Golden SQL scripts: parsing, running and rewriting. tests/sql/README.md describes the format."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import FIELD_TYPE, FLAG

from harness.cluster import CLIENT_ERRORS, Client

DIVIDER = "----"
DIRECTIVES = {"on", "sorted", "types", "message", "affected", "columns", "shoal"}
TYPE_NAMES = {
    number: name for name, number in vars(FIELD_TYPE).items() if name.isupper() and name not in ("CHAR", "INTERVAL")
}
ESCAPES = {"\n": "\\n", "\r": "\\r", "\t": "\\t", "\0": "\\0"}


@dataclass
class Block:
    line: int
    source: list[str]  # comments, directives and SQL, as written
    expected: list[str]

    @property
    def directives(self) -> dict[str, list[str]]:
        words = [line[1:].split() for line in self.source if line.startswith("%")]
        unknown = {name for name, *_ in words} - DIRECTIVES
        assert not unknown, f"line {self.line}: unknown directive {unknown}"
        return {name: arguments for name, *arguments in words}

    @property
    def statements(self) -> list[str]:
        text = "".join(f"{line}\n" for line in self.source if not line.startswith(("#", "%")))
        *statements, rest = text.split(";\n")
        assert not rest, f"line {self.line}: a statement lacks its semicolon"
        return statements

    def text(self) -> str:
        return "".join(f"{line}\n" for line in self.source + ([DIVIDER, *self.expected] if self.expected else []))


def parse(path: Path) -> list[Block]:
    text = path.read_text(encoding="utf-8")
    blocks = []
    for found in re.finditer(r"(?:.+\n?)+", text):
        lines = found[0].removesuffix("\n").split("\n")
        end = lines.index(DIVIDER) if DIVIDER in lines else len(lines)
        blocks.append(Block(text.count("\n", 0, found.start()) + 1, lines[:end], lines[end + 1 :]))
    return blocks


def render_value(value: bytes | None) -> str:
    if value is None:
        return "NULL"
    text = "".join(
        ESCAPES.get(c, c if c >= " " else f"\\x{ord(c):02x}") for c in value.decode("utf-8", "backslashreplace")
    )
    return f"'{text}'" if text != text.strip() or text in ("", "NULL") else text


def render_type(column: Any) -> str:
    name: str = TYPE_NAMES[column.type_code]
    if name in ("NEWDECIMAL", "DATETIME", "TIMESTAMP", "TIME"):
        name += f"({column.scale})"
    is_integer = name in ("TINY", "SHORT", "INT24", "LONG", "LONGLONG")
    return name + (" UNSIGNED" if is_integer and column.flags & FLAG.UNSIGNED else "")


def run_statement(client: Client, sql: str, directives: dict[str, list[str]]) -> Iterator[str]:
    try:
        rows = client.rows(sql)
    except pymysql.DatabaseError as error:
        if error.args[0] in CLIENT_ERRORS:
            raise
        message = f": {render_value(error.args[1].encode())}" if "message" in directives else ""
        yield f"error {error.args[0]}{message}"
        return
    result = client.connection._result
    if not client.cursor.description:
        if "affected" in directives:
            yield f"affected {result.affected_rows}, insert id {result.insert_id}"
        return
    wanted = directives.get("columns")
    kept = [i for i, column in enumerate(result.fields) if not wanted or column.name in wanted]
    yield " | ".join(render_value(result.fields[i].name.encode()) for i in kept)
    if "types" in directives:
        yield " | ".join(render_type(result.fields[i]) for i in kept)
    lines = [" | ".join(render_value(row[i]) for i in kept) for row in rows]
    yield from sorted(lines) if "sorted" in directives else lines


def run(
    path: Path, ports: Sequence[int], is_reference: bool = False, setup: str | None = None
) -> Iterator[tuple[Block, list[str]]]:
    """Yield each block with its actual output. The script has a database of its own, named after its file.

    Each connection runs `setup` first.
    """
    database = "g_" + re.sub(r"\W", "_", path.stem)
    clients: dict[str, Client] = {}
    with Client(ports[0], None) as admin:
        admin.execute(f"DROP DATABASE IF EXISTS {database}")
        admin.execute(f"CREATE DATABASE {database}")
        try:
            for block in parse(path):
                directives = block.directives
                if is_reference and "shoal" in directives:
                    yield block, block.expected
                    continue
                [name] = directives.get("on", ["main"])
                if name not in clients:
                    port = ports[-1] if name.endswith("2") else ports[0]
                    clients[name] = Client(port, database, use_unicode=False, conv={})
                    clients[name].execute("SET NAMES utf8mb4 COLLATE utf8mb4_bin")
                    if setup:
                        clients[name].execute(setup)
                yield block, [
                    line for sql in block.statements for line in run_statement(clients[name], sql, directives)
                ]
        finally:
            for client in clients.values():
                client.close()
        admin.execute(f"DROP DATABASE IF EXISTS {database}")


def differences(path: Path, ports: Sequence[int], setup: str | None = None) -> list[str]:
    return [
        f"{path}:{block.line}\n{block.text()}==== but got\n" + "\n".join(actual)
        for block, actual in run(path, ports, setup=setup)
        if actual != block.expected
    ]


def rewrite(path: Path, reference_port: int) -> None:
    blocks = [Block(block.line, block.source, actual) for block, actual in run(path, [reference_port], True)]
    path.write_text("\n".join(block.text() for block in blocks), encoding="utf-8")
