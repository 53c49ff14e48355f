#!/usr/bin/python3
"""Compare Shoal with MySQL on random prepared queries, each run with two sets of parameters."""

from __future__ import annotations

import contextlib
import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from differential.compare_queries import PLAIN_PLANS, Answer, answer_of, describe_surplus, outcome_of  # noqa: E402
from differential.explanations import explain_query  # noqa: E402
from differential.findings import Difference, option_parser, report  # noqa: E402
from differential.prepared import run_prepared  # noqa: E402
from differential.queries import Queries, schema, spelled_otherwise, without_marks  # noqa: E402
from differential.samples import SETTINGS, Column, sample_database  # noqa: E402
from harness.wire import Wire  # noqa: E402

PLACEHOLDER = re.compile(r"\?(\d+)\?")


class QueriesWithParameters(Queries):
    def __init__(self, seed: int) -> None:
        super().__init__(seed)
        self.columns: list[Column] = []

    def constant(self, column: Column) -> str:
        if column.kind == "json":
            return super().constant(column)
        self.columns.append(column)
        return f"?{len(self.columns) - 1}?"

    def query_and_runs(self) -> tuple[str, list[list[str]]]:
        self.columns = []
        query = self.query()
        used = [self.columns[int(number)] for number in PLACEHOLDER.findall(query)]
        return PLACEHOLDER.sub("?", query), [[Queries.constant(self, column) for column in used] for _ in range(2)]


def with_literals(sql: str, literals: list[str]) -> str:
    return "".join(text + literal for text, literal in zip(sql.split("?"), [*literals, ""]))


def answers(client: Wire, sql: str, runs: list[list[str]]) -> list[Answer]:
    return [answer_of(result) for result in run_prepared(client, without_marks(sql), runs)]


def explain(mysql: Wire, written_out: str, theirs: Answer, ours: Answer) -> str | None:
    for reason, sql in (("parameter-as-literal", written_out), ("mysql-plan", spelled_otherwise(written_out))):
        if answers(mysql, sql, [[]]) == [ours]:
            return reason
    return explain_query(written_out, theirs)


def differences(mysql: Wire, shoal: Wire, seed: int, count: int, outcomes: Counter[str]) -> Iterator[Difference]:
    generator = QueriesWithParameters(seed)
    for _ in range(count):
        sql, runs = generator.query_and_runs()
        for literals, theirs, ours in zip(runs, answers(mysql, sql, runs), answers(shoal, sql, runs)):
            outcomes[outcome_of(ours)] += 1
            if theirs != ours:
                text = f"{without_marks(sql)}\n  with {', '.join(literals)}"
                text += describe_surplus({"MySQL": theirs, "Shoal": ours})
                yield Difference(text, explain(mysql, with_literals(sql, literals), theirs, ours))


@contextlib.contextmanager
def open_wire(port: int, name: str, tables: Iterator[str], *settings: str) -> Iterator[Wire]:
    with sample_database(port, name, tables), Wire(port) as client:
        assert not client.log_in(name).error
        for setting in (*SETTINGS, *settings):
            assert not client.query(setting).error
        yield client


def main() -> int:
    parser = option_parser(__doc__)
    parser.add_argument("--queries", type=int, default=1000)
    options = parser.parse_args()
    name = f"differential_prepared_{options.seed}"
    outcomes: Counter[str] = Counter()
    with (
        open_wire(options.mysql, name, schema(options.seed, False), PLAIN_PLANS) as mysql,
        open_wire(options.shoal, name, schema(options.seed, True)) as shoal,
    ):
        status = report(differences(mysql, shoal, options.seed, options.queries, outcomes), options.queries, options)
    print(dict(outcomes))
    return status


if __name__ == "__main__":
    sys.exit(main())
