#!/usr/bin/python3
"""Compare Shoal with MySQL on random queries, and with itself with and without indexes, splits and pushdown."""

from __future__ import annotations

import contextlib
import functools
import operator
import re
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import pymysql
from pymysql.constants import SERVER_STATUS

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from differential.explanations import explain_query  # noqa: E402
from differential.findings import Difference, compare_setups  # noqa: E402
from differential.queries import (  # noqa: E402
    ROW_COUNTS,
    Queries,
    schema,
    simpler_queries,
    spelled_otherwise,
    without_marks,
)
from differential.samples import sample_database  # noqa: E402
from harness.cluster import CLIENT_ERRORS, Client  # noqa: E402

Answer = Counter[str]
Setups = dict[str, Client]

# MySQL's plainest plans have the fewest faults.
PLAIN_PLANS = "SET optimizer_switch = '{}'".format(
    "semijoin=off,materialization=off,derived_merge=off,derived_condition_pushdown=off,block_nested_loop=off"
)
GROUPING_WITHIN = re.compile(r"\(⟨?SELECT .*(DISTINCT|GROUP BY|UNION|INTERSECT|EXCEPT|MIN|MAX).*\) x\d")
PADDED_NUMBER = re.compile(r"-?\d+\.\d*0")


def canonical(value: bytes | None) -> str:
    """Any of the values that compare equal may stand for a group."""
    if value is None:
        return "NULL"
    text = value.decode(errors="replace").lower().replace("á", "a").replace("ß", "s").replace("ss", "s").rstrip(" ")
    text = text.rstrip("0").removesuffix(".") if PADDED_NUMBER.fullmatch(text) else text
    return "0" if text in ("-0", "0000") else text


def answer_of(result: int | Sequence[tuple[bytes | None, ...]]) -> Answer:
    """From an error's number, or rows."""
    if isinstance(result, int):
        return Counter([f"error {result}"])
    rows: Answer = Counter()
    for row, count in Counter(result).items():
        rows[" | ".join(map(canonical, row))] += count
    return rows


def outcome_of(rows: Answer) -> str:
    row = next(iter(rows), None)
    return "empty" if row is None else row if row.startswith("error") else "rows"


def answer(client: Client, query: str) -> Answer:
    try:
        return answer_of(client.rows(without_marks(query)))
    except pymysql.DatabaseError as error:
        if error.args[0] in CLIENT_ERRORS:
            raise RuntimeError(without_marks(query)) from error
        return answer_of(error.args[0])


def rewrite_some_rows() -> Iterator[str]:
    """Leaves a transaction open that has changed rows, and changed them back."""
    yield "BEGIN"
    for table in ROW_COUNTS:
        yield f"UPDATE {table} SET id = id + 1000 WHERE id IN (1, 4, 5, 30)"
        yield f"UPDATE {table} SET id = id - 1000 WHERE id >= 1000"


@contextlib.contextmanager
def open_setups(shoal_port: int, mysql_port: int | None, seed: int) -> Iterator[Setups]:
    """Connections to the same rows. All must agree with the plain one."""
    with contextlib.ExitStack() as stack:

        def load(port: int, name: str, statements: Iterable[str]) -> Client:
            return stack.enter_context(sample_database(port, f"differential_{name}_{seed}", statements))

        setups = {"MySQL": load(mysql_port, "mysql", [PLAIN_PLANS, *schema(seed, False)])} if mysql_port else {}
        setups["plain"] = load(shoal_port, "plain", ["SET shoal_enable_pushdown = OFF", *schema(seed, False)])
        setups["pushdown"] = load(shoal_port, "pushdown", schema(seed, False))
        setups["indexes"] = load(shoal_port, "indexes", schema(seed, True))
        setups["uncommitted"] = load(shoal_port, "uncommitted", [*schema(seed, True), *rewrite_some_rows()])
        yield setups


def shrink(query: str, first: Client, second: Client) -> str:
    for simpler in simpler_queries(query):
        if answer(first, simpler) != answer(second, simpler):
            return shrink(simpler, first, second)
    return query


def describe_surplus(answers: dict[str, Answer]) -> str:
    common = functools.reduce(operator.and_, answers.values())
    return "".join(f"\n  only {name}: {(rows - common).most_common(3)}" for name, rows in answers.items())


def depends_on_the_plan(mysql: Client, query: str, ours: Answer) -> bool:
    """Whether MySQL gives Shoal's answer once it plans otherwise."""
    answers = [answer(mysql, spelled_otherwise(query))]
    mysql.execute("SET optimizer_switch = 'default'")
    answers.append(answer(mysql, query))
    mysql.execute(PLAIN_PLANS)
    return ours in answers


def answer_with_one_spelling(client: Client, query: str) -> Answer:
    """As if no two strings of the tables were equal under one collation and not under another."""
    spelling = "REPLACE(REPLACE(LOWER(RTRIM({0})), 'á', 'a'), 'ß', 'ss')"
    changes = ", ".join(f"{name} = {spelling.format(name)}" for name in ("vb", "vg", "va", "vu", "vl"))
    is_in_transaction = client.connection.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS
    client.execute("SAVEPOINT spelling" if is_in_transaction else "BEGIN")
    for table in ROW_COUNTS:
        client.execute(f"UPDATE {table} SET {changes}")
    rows = answer(client, query)
    client.execute("ROLLBACK TO spelling" if is_in_transaction else "ROLLBACK")
    return rows


def depends_on_equal_strings(query: str, first: Client, second: Client) -> bool:
    """Whether an outer query tells apart the strings of which any may stand for an inner one's group."""
    if not GROUPING_WITHIN.search(query):
        return False
    return answer_with_one_spelling(first, query) == answer_with_one_spelling(second, query)


def difference(query: str, setups: Setups, other: str) -> Difference:
    query = shrink(query, setups[other], setups["plain"])
    answers = {name: answer(setups[name], query) for name in (other, "plain")}
    reason = None
    if other == "MySQL":
        is_of_plan = depends_on_the_plan(setups[other], query, answers["plain"])
        reason = "mysql-plan" if is_of_plan else explain_query(query, answers[other])
    if reason is None and depends_on_equal_strings(query, setups[other], setups["plain"]):
        reason = "equal-strings"
    return Difference(without_marks(query) + describe_surplus(answers), reason)


def differences(setups: Setups, seed: int, count: int, outcomes: Counter[str]) -> Iterator[Difference]:
    """Counts in `outcomes` the queries that gave rows, no rows or an error."""
    generator = Queries(seed)
    names = list(setups)
    for _ in range(count):
        query = generator.query()
        answers = {name: answer(client, query) for name, client in setups.items()}
        outcomes[outcome_of(answers["plain"])] += 1
        if other := next((name for name in reversed(names) if answers[name] != answers["plain"]), None):
            yield difference(query, setups, other)


if __name__ == "__main__":
    sys.exit(compare_setups(__doc__, "queries", open_setups, differences))
