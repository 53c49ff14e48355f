"""Time CREATE TABLE and ADD COLUMN among few tables and among many, backfills, and emptying partitions."""

from __future__ import annotations

import argparse
import statistics
import tempfile
import time
from pathlib import Path

from harness.cluster import Client, running_cluster

SAMPLES = 20
INSERTED_AT_ONCE = 2000
COLUMNS = "(id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120), pad CHAR(60))"


def seconds_of(client: Client, sql: str) -> float:
    start = time.monotonic()
    client.execute(sql)
    return time.monotonic() - start


def time_small_changes(client: Client, other: Client, prefix: str, tables: int) -> None:
    for name, sql, probe in [
        ("CREATE TABLE", f"CREATE TABLE {prefix}%d {COLUMNS}", f"SELECT k FROM {prefix}%d"),
        ("ADD COLUMN", f"ALTER TABLE {prefix}%d ADD COLUMN n INT", f"SELECT n FROM {prefix}%d"),
    ]:
        times = []
        for number in range(SAMPLES):
            times.append(1000 * seconds_of(client, sql % number))
            other.execute(probe % number)
        print(f"{name} among {tables} tables, ms: median {statistics.median(times):.1f}, worst {max(times):.1f}")


def fill(client: Client, table: str, rows: int) -> None:
    for first in range(0, rows, INSERTED_AT_ONCE):
        ids = range(first, min(first + INSERTED_AT_ONCE, rows))
        values = (f"({i}, {i * 48271 % 2147483647}, '{i:0119}', '{i:059}')" for i in ids)
        client.execute(f"INSERT INTO {table} VALUES " + ",".join(values))


def time_partitions(client: Client, rows: int) -> None:
    """Each of the two statements meets a partition of one row, then one of half the rows."""
    bounds = [1, rows // 2, rows // 2 + 1, rows, rows + 1]
    partitions = ", ".join(f"PARTITION p{i} VALUES LESS THAN ({bound})" for i, bound in enumerate(bounds))
    client.execute(f"CREATE TABLE parted {COLUMNS} PARTITION BY RANGE (id) ({partitions})")
    fill(client, "parted", rows)
    for verb, first in ("TRUNCATE", 0), ("DROP", 2):
        small, large = (1000 * seconds_of(client, f"ALTER TABLE parted {verb} PARTITION p{first + i}") for i in (0, 1))
        print(f"{verb} PARTITION, ms: {small:.1f} for one row, {large:.1f} for {rows // 2}")
    if client.value("SELECT COUNT(*) FROM parted") != 0:
        raise SystemExit("rows are left in the partitions")


def time_backfills(client: Client, rows: int) -> None:
    client.execute(f"CREATE TABLE filled {COLUMNS}")
    fill(client, "filled", rows)
    for change in ["ADD INDEX (k)", "ADD UNIQUE INDEX (k, id)", "MODIFY pad BINARY(60)"]:
        print(f"{change}, rows a second: {rows / seconds_of(client, 'ALTER TABLE filled ' + change):.0f}")
    client.execute("ADMIN CHECK TABLE filled")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--tables", type=int, default=10_000)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="shoal-bench-") as folder:
        with running_cluster(Path(folder, "data"), "--sql", "2") as cluster:
            with cluster.connect(0, read_timeout=3600) as client, cluster.connect(1) as other:
                time_small_changes(client, other, "early", 0)
                time_backfills(client, arguments.rows)
                time_partitions(client, arguments.rows)
                for number in range(arguments.tables):
                    client.execute(f"CREATE TABLE many{number} {COLUMNS}")
                time_small_changes(client, other, "late", arguments.tables)


if __name__ == "__main__":
    main()
