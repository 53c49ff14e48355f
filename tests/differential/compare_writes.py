#!/usr/bin/python3
"""Compare Shoal with MySQL on random writes, and with itself with and without indexes."""

from __future__ import annotations

import contextlib
import random
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import pymysql

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from differential.compare_queries import PLAIN_PLANS, Setups  # noqa: E402
from differential.explanations import explain_write  # noqa: E402
from differential.findings import Difference, compare_setups  # noqa: E402
from differential.queries import without_marks  # noqa: E402
from differential.samples import sample_database  # noqa: E402
from differential.writes import TARGET, Writes, refill, write_schema  # noqa: E402
from harness.cluster import CLIENT_ERRORS, Client  # noqa: E402
from harness.golden import render_value  # noqa: E402

STATEMENTS_PER_FILL = 25


def outcome(client: Client, sql: str) -> list[str]:
    """An error or the affected rows, and then each cell of the table."""
    try:
        result = f"affected {client.execute(sql)}"
    except pymysql.DatabaseError as error:
        if error.args[0] in CLIENT_ERRORS:
            raise RuntimeError(sql) from error
        result = f"error {error.args[0]}"
    rows = client.rows(f"SELECT * FROM {TARGET}")
    names = [column[0] for column in client.cursor.description]
    return [result, *sorted(f"{int(row[0])}.{name} = {render_value(v)}" for row in rows for name, v in zip(names, row))]


@contextlib.contextmanager
def open_setups(shoal_port: int, mysql_port: int | None, seed: int) -> Iterator[Setups]:
    with contextlib.ExitStack() as stack:

        def load(port: int, name: str, with_indexes: bool, *settings: str) -> Client:
            statements = [*settings, *write_schema(seed, with_indexes)]
            return stack.enter_context(sample_database(port, f"differential_writes_{name}_{seed}", statements))

        setups = {"MySQL": load(mysql_port, "mysql", False, PLAIN_PLANS)} if mysql_port else {}
        setups["plain"] = load(shoal_port, "plain", False, "SET shoal_enable_pushdown = OFF")
        setups["indexes"] = load(shoal_port, "indexes", True)
        yield setups


def differences(setups: Setups, seed: int, count: int, results: Counter[str]) -> Iterator[Difference]:
    """Counts in `results` the statements that changed rows, changed none or failed."""
    generator = Writes(seed)
    are_alike = False
    for number in range(count):
        if not are_alike or number % STATEMENTS_PER_FILL == 0:
            for client in setups.values():
                client.execute(f"ADMIN CHECK TABLE {TARGET}" if client is setups["indexes"] else "DO 0")
                for sql in refill(random.Random(seed + number)):
                    client.execute(sql)
        sql = without_marks(generator.statement())
        outcomes = {name: outcome(client, sql) for name, client in setups.items()}
        ours = outcomes["plain"]
        results[ours[0] if ours[0].startswith("error") or ours[0] == "affected 0" else "changed"] += 1
        other = next((name for name in reversed(setups) if outcomes[name] != ours), None)
        are_alike = other is None
        if other:
            theirs, mode = outcomes[other], setups["plain"].value("SELECT @@sql_mode")
            text = f"{sql}\n  in {'the default' if mode else 'no'} mode"
            for name, shown, rest in ((other, theirs, ours), ("plain", ours, theirs)):
                text += f"\n  {name}: {shown[0]}; {[cell for cell in shown[1:] if cell not in rest][:4]}"
            yield Difference(text, explain_write(theirs, ours) if other == "MySQL" else None)


if __name__ == "__main__":
    sys.exit(compare_setups(__doc__, "statements", open_setups, differences))
