#!/usr/bin/python3
"""Writes the weight tables in this folder from the WEIGHT_STRING() of a MySQL 8 server.

Index keys on disk are made of these weights, so a table that has shipped must never change.
weights.h describes what is written.
"""

import argparse
from dataclasses import dataclass
from pathlib import Path
from typing import Iterable, Iterator

import pymysql

Weights = tuple[int, ...]

PLANE = 0x10000
SURROGATES = range(0xD800, 0xE000)
ASCII = range(128)
LINE_LENGTH = 120


@dataclass(frozen=True)
class Source:
    table: str
    collation: str
    code_count: int
    weight_digits: int


SOURCES = [
    Source("ascii_general", "ascii_general_ci", 256, 2),
    Source("latin1_swedish", "latin1_swedish_ci", 256, 2),
    Source("general", "utf8mb4_general_ci", 17 * PLANE, 4),
    Source("unicode_400", "utf8mb4_unicode_ci", 17 * PLANE, 4),
    Source("unicode_520", "utf8mb4_unicode_520_ci", 17 * PLANE, 4),
    Source("unicode_900", "utf8mb4_0900_ai_ci", 17 * PLANE, 4),
]


@dataclass
class Run:
    first: int
    weights: Weights
    step: int = 0

    def weights_of(self, code: int) -> Weights:
        if not self.weights:
            return ()
        return (*self.weights[:-1], self.weights[-1] + self.step * (code - self.first))


def read_weights(cursor: pymysql.cursors.Cursor, source: Source) -> Iterator[tuple[int, Weights]]:
    charset = source.collation.split("_")[0]
    is_unicode = source.code_count > 256
    character = "CONVERT(CHAR(n USING utf32) USING utf8mb4)" if is_unicode else f"CONVERT(UNHEX(hex) USING {charset})"
    for start in range(0, source.code_count, PLANE):
        limit = min(start + PLANE, source.code_count)
        codes = [code for code in range(start, limit) if code not in SURROGATES]
        if charset == "ascii":
            codes = list(ASCII)
        cursor.execute(
            f"SELECT GROUP_CONCAT(HEX(WEIGHT_STRING({character} COLLATE {source.collation})) ORDER BY n) FROM "
            "(SELECT n, LPAD(HEX(n), 2, '0') hex FROM JSON_TABLE(%s, '$[*]' COLUMNS (n INT PATH '$')) j) codes",
            (str(codes),),
        )
        ((joined,),) = cursor.fetchall()
        for code, digits in zip(codes, joined.split(","), strict=True):
            starts = range(0, len(digits), source.weight_digits)
            yield code, tuple(int(digits[at : at + source.weight_digits], 16) for at in starts)


def find_runs(weights: Iterable[tuple[int, Weights]]) -> list[Run]:
    runs: list[Run] = []
    for code, wanted in weights:
        if runs and code == runs[-1].first + 1 and Run(code - 1, runs[-1].weights, 1).weights_of(code) == wanted:
            runs[-1].step = 1
        elif not runs or runs[-1].weights_of(code) != wanted:
            runs.append(Run(code, wanted))
    return runs


def array(declaration: str, items: Iterable[object]) -> str:
    lines = [""]
    for item in items:
        if len(lines[-1]) + len(f"{item},") > LINE_LENGTH:
            lines.append("")
        lines[-1] += f"{item},"
    return f"static const {declaration}[] = {{\n" + "\n".join(lines) + "\n};\n"


def render(source: Source, runs: list[Run]) -> str:
    pool = [0]
    offsets: dict[Weights, int] = {}
    rows = []
    for run in runs:
        if len(run.weights) > 1 and run.weights not in offsets:
            offsets[run.weights] = len(pool)
            pool += run.weights
        weight = run.weights[0] if len(run.weights) == 1 else offsets.get(run.weights, 0)
        rows.append(f"{{{run.first},{len(run.weights)},{run.step},{weight}}}")
    of_ascii = [max((run for run in runs if run.first <= code), key=lambda run: run.first) for code in ASCII]
    simple = [run.weights_of(code)[0] if len(run.weights) == 1 else 0 for code, run in zip(ASCII, of_ascii)]
    return (
        f"/* The weights of {source.collation}. Written by generate.py; do not edit. */\n"
        + array(f"uint16_t {source.table}_ascii", simple)
        + array(f"uint16_t {source.table}_pool", pool)
        + array(f"struct weight_run {source.table}_runs", rows)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True, help="of MySQL on 127.0.0.1, where root has no password")
    with pymysql.connect(host="127.0.0.1", port=parser.parse_args().port, user="root") as connection:
        cursor = connection.cursor()
        cursor.execute("SET SESSION group_concat_max_len = 1 << 24")
        for source in SOURCES:
            table = render(source, find_runs(read_weights(cursor, source)))
            Path(__file__).with_name(f"{source.table}.inc").write_text(table)


if __name__ == "__main__":
    main()
