"""Time 22 TPC-H-style queries and three large scans on Shoal and one MariaDB in turns, and compare their results."""

from __future__ import annotations

import argparse
import contextlib
import re
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import pymysql

from bench.analytics_data import TABLES, Generator, Row
from bench.report import print_row
from bench.rivals import running_servers
from harness.cluster import Client, Cluster, resident_bytes, wait_for

DATABASE = "analytics"
QUERIES = dict(re.findall(r"-- (.+)\n([^;]+);", Path(__file__).with_name("analytics_queries.sql").read_text()))
SCANS = {
    "COUNT(*)": "SELECT COUNT(*) FROM events",
    "filtered GROUP BY": "SELECT kind, COUNT(*), SUM(amount) FROM events WHERE score < 300 GROUP BY kind ORDER BY kind",
}
INSERT_ROWS = 2000
EVENT_BATCH_ROWS = 20000


def load_orders(clients: Sequence[Client], lineitems: int) -> None:
    batches: dict[str, list[Row]] = defaultdict(list)

    def run_everywhere(sql: str) -> None:
        for client in clients:
            client.rows(sql)

    def flush(table: str) -> None:
        rows = ",".join("('" + "','".join(map(str, row)) + "')" for row in batches.pop(table))
        run_everywhere(f"INSERT INTO {table} VALUES {rows}")

    for table, columns in TABLES.items():
        run_everywhere(f"CREATE TABLE {table} ({columns})")
    for table, row in Generator(lineitems).rows():
        batches[table].append(row)
        if len(batches[table]) == INSERT_ROWS:
            flush(table)
    for table in list(batches):
        flush(table)
    run_everywhere(f"ANALYZE TABLE {', '.join(TABLES)}")


def load_events(client: Client, count: int) -> None:
    client.execute("CREATE TABLE numbers (n INT PRIMARY KEY)")
    client.execute("INSERT INTO numbers VALUES " + ",".join(f"({n})" for n in range(EVENT_BATCH_ROWS)))
    client.execute(
        "CREATE TABLE events (id BIGINT PRIMARY KEY, kind INT NOT NULL, score INT NOT NULL, "
        "amount DECIMAL(12, 2) NOT NULL, note VARCHAR(40) NOT NULL)"
    )
    for first in range(0, count, EVENT_BATCH_ROWS):
        client.execute(
            "INSERT INTO events SELECT id, id % 97, id * 7919 % 1000, id % 10007 / 100, MD5(id) "
            f"FROM (SELECT n + {first} AS id FROM numbers WHERE n < {count - first}) AS batch"
        )
    client.rows("ANALYZE TABLE events")


def compare(name: str, query: str, clients: Sequence[Client], rounds: int) -> tuple[float, bool]:
    """Print a line, and return the median ratio of the times and whether all results were equal."""
    seconds: list[list[float]] = [[] for _ in clients]
    results = []
    for _ in range(1 + rounds):  # the first round warms the caches
        for client, times in zip(clients, seconds):
            start = time.perf_counter()
            results.append(client.rows(query))
            times.append(time.perf_counter() - start)
    ours, theirs = (times[1:] for times in seconds)
    ratio = statistics.median(a / b for a, b in zip(ours, theirs))
    are_equal = all(result == results[0] for result in results)
    medians = [f"{statistics.median(times) * 1000:,.1f}" for times in (ours, theirs)]
    print_row([name, str(len(results[0])) if are_equal else "DIFFERENT", *medians, f"{ratio:.2f}x"])
    return ratio, are_equal


def answers(port: int) -> bool:
    try:
        with Client(port, DATABASE) as client:
            return bool(client.rows("SELECT id FROM events LIMIT 1"))
    except pymysql.MySQLError:
        return False


def measure_streaming(cluster: Cluster, count: int) -> bool:
    """Print how far reading every row raises the sqlnode's memory, and return whether all the rows came."""
    [sqlnode] = cluster.role("sqlnode")
    # Memory that the allocator kept from the loading would hide any rise.
    sqlnode.kill()
    sqlnode.start()
    wait_for(lambda: answers(cluster.port), "the sqlnode to restart")
    command = ["mariadb", "--no-defaults", "--skip-ssl", "--quick", "--skip-column-names", "-h127.0.0.1", "-uroot"]
    command += [f"-P{cluster.port}", DATABASE, "-e", "SELECT * FROM events"]
    before = peak = resident_bytes(sqlnode.pid)
    lines = 0
    with subprocess.Popen(command, stdout=subprocess.PIPE) as client:
        assert client.stdout
        while chunk := client.stdout.read(2**20):
            lines += chunk.count(b"\n")
            peak = max(peak, resident_bytes(sqlnode.pid))
    print(f"\nReading {lines:,} of {count:,} rows raised the sqlnode's memory by {(peak - before) / 2**20:.1f} MiB.")
    return lines == count


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--lineitems", type=int, default=600_000, help="rows for the 22 queries; 0 skips them")
    parser.add_argument("--events", type=int, default=5_000_000, help="rows for the large scans; 0 skips them")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each query on each server")
    parser.add_argument("--no-pushdown", action="store_true", help="keep all of Shoal's work on the sqlnode")
    arguments = parser.parse_args()

    with running_servers(["mariadb"], DATABASE) as (shoal, servers), contextlib.ExitStack() as stack:
        clients = [stack.enter_context(Client(server.port, DATABASE, read_timeout=1800)) for server in servers]
        clients[0].execute("SET shoal_enable_pushdown = %s", not arguments.no_pushdown)

        print_row(["", "rows", "shoal, ms", "mariadb, ms", "shoal / mariadb"])
        print_row(["---"] * 5)
        checks = []
        if arguments.lineitems:
            load_orders(clients, arguments.lineitems)
            outcomes = [compare(name, query, clients, arguments.rounds) for name, query in QUERIES.items()]
            ratios = [ratio for ratio, _ in outcomes]
            checks += [are_equal for _, are_equal in outcomes]
            print_row(["geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.2f}x"])
            print_row(["worst", "", "", "", f"{max(ratios):.2f}x"])
        if arguments.events:
            for client in clients:
                load_events(client, arguments.events)
            checks += [compare(name, query, clients, arguments.rounds)[1] for name, query in SCANS.items()]
            checks.append(measure_streaming(shoal, arguments.events))
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
