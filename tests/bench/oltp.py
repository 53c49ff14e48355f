"""Run sysbench against Shoal and its rivals in turns, and print the median ratios."""

from __future__ import annotations

import argparse
import time
from collections.abc import Sequence

from bench.contest import parser_for
from bench.report import print_figures, print_heading
from bench.rivals import Server, running_servers
from harness.cluster import Client, resident_bytes
from harness.sysbench import Run, Sysbench

# Reads come first, while the tables have the size that was asked for.
WORKLOADS = ["point_select", "read_only", "update_non_index", "update_index", "write_only", "read_write", "insert"]
WORKLOADS += ["bulk_insert"]
DATABASE = "sbtest"


def prepare(sysbench: Sysbench) -> float:
    """Return rows a second."""
    start = time.monotonic()
    sysbench.command("oltp_read_write", "prepare", f"--threads={min(sysbench.tables, 4)}")
    return sysbench.tables * sysbench.table_size / (time.monotonic() - start)


def run_round(drivers: Sequence[Sysbench], workload: str, arguments: argparse.Namespace) -> list[Run]:
    runs = []
    for sysbench in drivers:
        time.sleep(arguments.pause)
        options = [f"--threads={arguments.threads}", f"--time={arguments.seconds}"]
        runs.append(sysbench.run(f"oltp_{workload}", *options, f"--db-ps-mode={arguments.ps_mode}"))
    return runs


def bulk_insert(port: int, arguments: argparse.Namespace) -> float:
    """Return rows a second. The script has a table for each thread, named as the others are."""
    sysbench = Sysbench(port, "bulk")
    threads = f"--threads={min(arguments.tables, 4)}"
    with Client(port, None) as client:
        client.execute("DROP DATABASE IF EXISTS bulk")
        client.execute("CREATE DATABASE bulk")
    sysbench.command("bulk_insert", "prepare", threads)
    time.sleep(arguments.pause)
    return sysbench.run("bulk_insert", threads, f"--time={arguments.seconds}").per_second


def compare(servers: Sequence[Server], arguments: argparse.Namespace) -> None:
    print_heading([server.name for server in servers])
    drivers = [Sysbench(server.port, DATABASE, arguments.tables, arguments.table_size) for server in servers]
    print_figures("prepare, rows/s", [[prepare(sysbench) for sysbench in drivers]])
    for workload in arguments.workloads:
        if workload == "bulk_insert":
            rates = [[bulk_insert(server.port, arguments) for server in servers] for _ in range(arguments.rounds)]
            print_figures("bulk_insert, rows/s", rates)
            continue
        rounds = [run_round(drivers, workload, arguments) for _ in range(arguments.rounds)]
        print_figures(f"oltp_{workload}, transactions/s", [[run.per_second for run in runs] for runs in rounds])
        if arguments.latency:
            print_figures(f"oltp_{workload}, p99 ms", [[run.p99_ms for run in runs] for runs in rounds], 1)
    print_figures("memory at the end, MiB", [[sum(map(resident_bytes, server.pids)) / 2**20 for server in servers]])


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="sysbench's scripts")
    parser.add_argument("--tables", type=int, default=4, help="tables")
    parser.add_argument("--table-size", type=int, default=100000, help="rows in each")
    parser.add_argument("--ps-mode", choices=["auto", "disable"], default="auto", help="disable: the text protocol")
    parser.add_argument("--latency", action="store_true", help="also print the 99th percentiles")
    parser.add_argument("--sync-delay", type=int, default=0, help="microseconds added to every sync of every server")
    arguments = parser.parse_args()

    with running_servers(arguments.rivals, DATABASE, arguments.sync_delay) as (_, servers):
        compare(servers, arguments)


if __name__ == "__main__":
    main()
