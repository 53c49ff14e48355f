#!/usr/bin/python3
"""Compare Shoal with MySQL on random expressions and on storing values that may not suit their columns."""

from __future__ import annotations

import argparse
import contextlib
import itertools
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import pymysql

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from differential.expressions import Expression, Generator  # noqa: E402
from differential.samples import COLUMNS, STORED, sample_database, setup_statements  # noqa: E402
from harness.cluster import CLIENT_ERRORS  # noqa: E402
from harness.golden import render_type, render_value  # noqa: E402

DATABASE = "differential_expressions"
REFUSED_COMPARISONS = ("error 1267", "error 1270", "error 1525")  # a mix of collations, or no date
TYPE_FAMILIES = {
    "integer": ("TINY", "SHORT", "INT24", "LONG", "LONGLONG", "YEAR"),
    "string": ("STRING", "VAR_STRING", "TINY_BLOB", "BLOB", "MEDIUM_BLOB", "LONG_BLOB"),
}


def type_family(wire_type: str) -> str:
    """Clients read the members of a family alike."""
    return next((family for family, names in TYPE_FAMILIES.items() if wire_type.split()[0] in names), wire_type)


def without_padding(answer: list[str]) -> list[str]:
    """Whether MySQL pads the result of IF or CASE to its type's scale depends on the plan."""
    has_scale = answer[0].endswith(")")
    return [value.rstrip("0").removesuffix(".") if has_scale and "." in value else value for value in answer]


class Server:
    """A connection to a database of sample rows, which lasts for a `with` block."""

    def __init__(self, port: int, seed: int) -> None:
        self.stack = contextlib.ExitStack()
        self.client = self.stack.enter_context(sample_database(port, DATABASE, setup_statements(seed)))

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    def execute(self, sql: str) -> None:
        self.client.execute(sql)

    def answer(self, sql: str) -> list[str]:
        """An error's number; or the first column's type and values; or, without rows, the warnings' numbers."""
        try:
            rows = self.client.rows(sql)
        except pymysql.DatabaseError as error:
            if error.args[0] in CLIENT_ERRORS:
                raise
            return [f"error {error.args[0]}"]
        if not self.client.cursor.description:
            return [f"warning {code.decode()}" for _, code, _ in self.client.rows("SHOW WARNINGS")]
        wire_type = render_type(self.client.connection._result.fields[0])
        return [type_family(wire_type), *(render_value(row[0]) for row in rows)]


def describe(what: str, expected: list[str], actual: list[str]) -> str:
    return f"{what}\n  MySQL: {' | '.join(expected)}\n  Shoal: {' | '.join(actual)}"


def smallest_difference(mysql: Server, shoal: Server, expression: Expression) -> str | None:
    sql = f"SELECT {expression.sql} FROM t"
    expected, actual = without_padding(mysql.answer(sql)), without_padding(shoal.answer(sql))
    if expected == actual:
        return None
    calls = [part for part in expression.parts if part.template]
    for call in calls:
        if inner := smallest_difference(mysql, shoal, call):
            return inner
    # Whether an argument that fails is evaluated at all, and before which other, is not defined.
    if actual[0].startswith("error") and any(mysql.answer(f"SELECT {call.sql} FROM t") == actual for call in calls):
        return None
    return describe(expression.sql, expected, actual)


def expression_differences(mysql: Server, shoal: Server, generator: Generator, count: int, depth: int) -> Iterator[str]:
    for _ in range(count):
        if difference := smallest_difference(mysql, shoal, generator.query_item(depth)):
            yield difference


def filter_differences(shoal: Server, generator: Generator, count: int) -> Iterator[str]:
    """Shoal against itself: a condition finds through an index the rows for which it evaluates to true."""
    for _ in range(count):
        column, condition = generator.range_condition()
        truths = shoal.answer(f"SELECT IF({condition}, id, NULL) FROM t ORDER BY id")
        expected = [row for row in truths if row != "NULL"]
        actual = shoal.answer(f"SELECT id FROM indexed FORCE INDEX ({column}) WHERE {condition} ORDER BY id")
        is_broken = actual[0].startswith("error") and actual[0] not in REFUSED_COMPARISONS
        if expected != actual or is_broken:
            yield f"WHERE {condition}\n  true for: {' | '.join(expected)}\n  found: {' | '.join(actual)}"


def store(server: Server, row: int, column: str, value: str) -> list[str]:
    outcome = server.answer(f"INSERT INTO stored_values (id, {column}) VALUES ({row}, {value})")
    return outcome + server.answer(f"SELECT {column} FROM stored_values WHERE id = {row}")[1:]


def store_differences(mysql: Server, shoal: Server, rng: random.Random, count: int) -> Iterator[str]:
    for row in range(count):
        mode, column, value = rng.choice(["DEFAULT", "''"]), rng.choice(COLUMNS), rng.choice(STORED)
        for server in (mysql, shoal):
            server.execute(f"SET sql_mode = {mode}")
        expected, actual = store(mysql, row, column.name, value), store(shoal, row, column.name, value)
        if expected != actual:
            yield describe(f"{value} into {column.type}, sql_mode = {mode}", expected, actual)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mysql", type=int, required=True, metavar="PORT")
    parser.add_argument("--shoal", type=int, required=True, metavar="PORT")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--expressions", type=int, default=2000)
    parser.add_argument("--filters", type=int, default=500)
    parser.add_argument("--stores", type=int, default=500)
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--mixing", type=float, default=0, help="the chance that an argument is of the wrong kind")
    options = parser.parse_args()
    generator = Generator(options.seed, options.mixing)
    count = 0
    with Server(options.mysql, options.seed) as mysql, Server(options.shoal, options.seed) as shoal:
        for difference in itertools.chain(
            expression_differences(mysql, shoal, generator, options.expressions, options.depth),
            filter_differences(shoal, generator, options.filters),
            store_differences(mysql, shoal, generator.rng, options.stores),
        ):
            count += 1
            print(difference)
    trials = options.expressions + options.filters + options.stores
    print(f"seed {options.seed}: {count} differences in {trials} trials")
    return 1 if count else 0


if __name__ == "__main__":
    sys.exit(main())
