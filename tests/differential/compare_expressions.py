#!/usr/bin/python3
"""Compare Shoal with MySQL on random expressions and on storing values that may not suit their columns."""

from __future__ import annotations

import contextlib
import itertools
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import pymysql

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from differential.explanations import Case, explain_expression, explain_store  # noqa: E402
from differential.expressions import SLOT, Expression, Generator  # noqa: E402
from differential.findings import Difference, option_parser, report  # noqa: E402
from differential.samples import COLUMNS, STORED, sample_database, setup_statements  # noqa: E402
from harness.cluster import CLIENT_ERRORS  # noqa: E402
from harness.golden import render_type, render_value  # noqa: E402

REFUSED_COMPARISONS = ("error 1267", "error 1270", "error 1525")  # a mix of collations, or no date
TYPE_FAMILIES = {
    "integer": ("TINY", "SHORT", "INT24", "LONG", "LONGLONG", "YEAR"),
    "string": ("STRING", "VAR_STRING", "TINY_BLOB", "BLOB", "MEDIUM_BLOB", "LONG_BLOB", "ENUM", "SET"),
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
        database = sample_database(port, f"differential_expressions_{seed}", setup_statements(seed))
        self.client = self.stack.enter_context(database)

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.stack.close()

    def execute(self, sql: str) -> None:
        self.client.execute(sql)

    def warnings(self) -> list[str]:
        return [message.decode(errors="replace") for _, _, message in self.client.rows("SHOW WARNINGS")]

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


def with_stored_arguments(expression: Expression) -> str:
    """The same query, but the arguments that are calls are first stored in a table, with the types that they show."""
    parts = list(enumerate(expression.parts))
    arguments = iter(f"a{place}" if part.template else part.sql for place, part in parts)
    stored = "".join(f", {part.sql} AS a{place}" for place, part in parts if part.template)
    return (
        f"SELECT {SLOT.sub(lambda _: next(arguments), expression.template)} FROM (SELECT *{stored} FROM t LIMIT 99) t"
    )


def smallest_difference(mysql: Server, shoal: Server, expression: Expression) -> Difference | None:
    sql = f"SELECT {expression.sql} FROM t"
    expected, actual = without_padding(mysql.answer(sql)), without_padding(shoal.answer(sql))
    if expected == actual:
        return None
    warnings = mysql.warnings(), shoal.warnings()
    for part in expression.parts:
        if part.template and (inner := smallest_difference(mysql, shoal, part)):
            return inner
    stored = without_padding(mysql.answer(with_stored_arguments(expression)))
    case = Case(expression, expected, actual, *warnings, lambda part: mysql.answer(f"SELECT {part.sql} FROM t"), stored)
    return Difference(describe(expression.sql, expected, actual), explain_expression(case))


def expression_differences(
    mysql: Server, shoal: Server, generator: Generator, count: int, depth: int
) -> Iterator[Difference]:
    for _ in range(count):
        if difference := smallest_difference(mysql, shoal, generator.query_item(depth)):
            yield difference


def filter_differences(shoal: Server, generator: Generator, count: int) -> Iterator[Difference]:
    """Shoal against itself: a condition finds through an index the rows for which it evaluates to true."""
    for _ in range(count):
        column, condition = generator.range_condition()
        truths = shoal.answer(f"SELECT IF({condition}, id, NULL) FROM t ORDER BY id")
        expected = [row for row in truths if row != "NULL"]
        actual = shoal.answer(f"SELECT id FROM indexed FORCE INDEX ({column}) WHERE {condition} ORDER BY id")
        is_broken = actual[0].startswith("error") and actual[0] not in REFUSED_COMPARISONS
        if expected != actual or is_broken:
            yield Difference(f"WHERE {condition}\n  true for: {' | '.join(expected)}\n  found: {' | '.join(actual)}")


def store(server: Server, row: int, column: str, value: str) -> list[str]:
    outcome = server.answer(f"INSERT INTO stored_values (id, {column}) VALUES ({row}, {value})")
    return outcome + server.answer(f"SELECT {column} FROM stored_values WHERE id = {row}")[1:]


def store_differences(mysql: Server, shoal: Server, rng: random.Random, count: int) -> Iterator[Difference]:
    for row in range(count):
        mode, column, value = rng.choice(["DEFAULT", "''"]), rng.choice(COLUMNS), rng.choice(STORED)
        for server in (mysql, shoal):
            server.execute(f"SET sql_mode = {mode}")
        expected, actual = store(mysql, row, column.name, value), store(shoal, row, column.name, value)
        if expected != actual:
            text = describe(f"{value} into {column.type}, sql_mode = {mode}", expected, actual)
            yield Difference(text, explain_store(value, expected, actual))


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("--expressions", type=int, default=2000)
    parser.add_argument("--filters", type=int, default=500)
    parser.add_argument("--stores", type=int, default=500)
    parser.add_argument("--depth", type=int, default=3)
    parser.add_argument("--mixing", type=float, default=0, help="the chance that an argument is of the wrong kind")
    options = parser.parse_args()
    generator = Generator(options.seed, options.mixing)
    with Server(options.mysql, options.seed) as mysql, Server(options.shoal, options.seed) as shoal:
        differences = itertools.chain(
            expression_differences(mysql, shoal, generator, options.expressions, options.depth),
            filter_differences(shoal, generator, options.filters),
            store_differences(mysql, shoal, generator.rng, options.stores),
        )
        return report(differences, options.expressions + options.filters + options.stores, options)


if __name__ == "__main__":
    sys.exit(main())
