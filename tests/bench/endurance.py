"""Compare Shoal with itself: on tables that outgrow its caches, and over a long run of writes."""

from __future__ import annotations

import argparse
import contextlib
import re
import statistics
import time
from collections.abc import Sequence
from pathlib import Path

from bench.oltp import DATABASE, prepare
from bench.report import print_row
from bench.rivals import running_servers
from harness.cluster import Client, Cluster
from harness.sysbench import Sysbench

TABLES = 4
THREADS = "--threads=64"
WORKLOADS = ["point_select", "update_non_index", "update_index", "read_write", "insert"]


def peak_kvnode_mib(cluster: Cluster) -> float:
    statuses = [Path(f"/proc/{node.pid}/status").read_text() for node in cluster.role("kvnode")]
    return max(int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) for status in statuses) / 1024


def gather_statistics(driver: Sysbench) -> None:
    """The first range query would start this one scan of all rows in the background, and short runs would time it."""
    with Client(driver.port, DATABASE, read_timeout=None) as client:
        for table in range(1, TABLES + 1):
            client.execute(f"ANALYZE TABLE sbtest{table}")


def rate(driver: Sysbench, workload: str, seconds: int) -> float:
    return driver.run(f"oltp_{workload}", THREADS, f"--time={seconds}").per_second


def print_rates(name: str, rounds: Sequence[Sequence[float]]) -> None:
    """Each round has a rate for each size, the largest last."""
    medians = [f"{statistics.median(column):,.0f}" for column in zip(*rounds)]
    ratios = [statistics.median(rates[-1] / rates[i] for rates in rounds) for i in range(len(medians) - 1)]
    print_row([name, *medians, *(f"{ratio:.2f}x" for ratio in ratios)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000, help="in the large tables together")
    parser.add_argument("--small-rows", type=int, nargs="+", default=[400_000, 1_000_000], help="to compare with")
    parser.add_argument("--seconds", type=int, default=7, help="of each short run")
    parser.add_argument("--rounds", type=int, default=3, help="short runs of each workload on each size")
    parser.add_argument("--long-seconds", type=int, default=600, help="of oltp_update_index on the large tables")
    parser.add_argument("--pause", type=int, default=20, help="seconds after loading, for compactions to end")
    arguments = parser.parse_args()

    sizes = [*arguments.small_rows, arguments.rows]
    with contextlib.ExitStack() as stack:
        clusters = [stack.enter_context(running_servers([], DATABASE))[0] for _ in sizes]
        drivers = [Sysbench(cluster.port, DATABASE, TABLES, size // TABLES) for cluster, size in zip(clusters, sizes)]
        print_row(["", *(f"{size:,} rows" for size in sizes), *(f"to {size:,}" for size in sizes[:-1])])
        print_row(["---"] * 2 * len(sizes))
        print_rates("prepare, rows/s", [[prepare(driver) for driver in drivers]])
        for driver in drivers:
            gather_statistics(driver)
        time.sleep(arguments.pause)
        for workload in WORKLOADS:
            rounds = [
                [rate(driver, workload, arguments.seconds) for driver in drivers] for _ in range(arguments.rounds)
            ]
            print_rates(f"oltp_{workload}, transactions/s", rounds)

        def short_runs() -> list[float]:
            return [rate(driver, "update_index", arguments.seconds) for driver in drivers[:-1]]

        before = short_runs()
        long = drivers[-1].run("oltp_update_index", THREADS, f"--time={arguments.long_seconds}", "--report-interval=1")
        around = [statistics.mean(pair) for pair in zip(before, short_runs())]
        print_rates("long run, transactions/s", [[*around, long.per_second]])
        print_row(["its worst second", *[""] * len(around), f"{min(long.rates):,.0f}"])
        print_row(["a kvnode's peak MiB", *(f"{peak_kvnode_mib(cluster):,.0f}" for cluster in clusters)])


if __name__ == "__main__":
    main()
