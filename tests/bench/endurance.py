"""Compare Shoal with itself: on tables that outgrow its caches, and over a long run of writes."""

from __future__ import annotations

import argparse
import re
import statistics
import time
from pathlib import Path

from bench.oltp import DATABASE, prepare
from bench.report import print_row
from bench.rivals import running_servers
from harness.cluster import Cluster
from harness.sysbench import Sysbench

TABLES = 4
SMALL_ROWS = 400_000
WORKLOADS = ["point_select", "update_non_index", "update_index", "read_write", "insert"]


def peak_kvnode_mib(cluster: Cluster) -> float:
    statuses = [Path(f"/proc/{node.pid}/status").read_text() for node in cluster.role("kvnode")]
    return max(int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) for status in statuses) / 1024


def compare_sizes(small: Sysbench, large: Sysbench, options: list[str], rounds: int) -> None:
    for workload in WORKLOADS:
        rates = [[each.run(f"oltp_{workload}", *options).per_second for each in (small, large)] for _ in range(rounds)]
        ratio = statistics.median(on_large / on_small for on_small, on_large in rates)
        medians = [f"{statistics.median(column):,.0f}" for column in zip(*rates)]
        print_row([f"oltp_{workload}, transactions/s", *medians, f"{ratio:.2f}x"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--rows", type=int, default=10_000_000, help="in the large tables together")
    parser.add_argument("--seconds", type=int, default=7, help="of each short run")
    parser.add_argument("--rounds", type=int, default=3, help="short runs of each workload on each size")
    parser.add_argument("--long-seconds", type=int, default=600, help="of oltp_update_index on the large tables")
    parser.add_argument("--pause", type=int, default=20, help="seconds after loading, for compactions to end")
    arguments = parser.parse_args()

    options = ["--threads=64", f"--time={arguments.seconds}"]
    with running_servers([], DATABASE) as (small_cluster, _), running_servers([], DATABASE) as (large_cluster, _):
        small = Sysbench(small_cluster.port, DATABASE, TABLES, SMALL_ROWS // TABLES)
        large = Sysbench(large_cluster.port, DATABASE, TABLES, arguments.rows // TABLES)
        print_row(["", f"{SMALL_ROWS:,} rows", f"{arguments.rows:,} rows", "ratio"])
        print_row(["---"] * 4)
        loaded = [prepare(small), prepare(large)]
        print_row(["prepare, rows/s", *(f"{rate:,.0f}" for rate in loaded), f"{loaded[1] / loaded[0]:.2f}x"])
        time.sleep(arguments.pause)
        compare_sizes(small, large, options, arguments.rounds)

        short = small.run("oltp_update_index", *options).per_second
        long = large.run("oltp_update_index", "--threads=64", f"--time={arguments.long_seconds}", "--report-interval=1")
        print_row(
            ["long run, transactions/s", f"{short:,.0f}", f"{long.per_second:,.0f}", f"{long.per_second / short:.2f}x"]
        )
        print_row(["its worst second", "", f"{min(long.rates):,.0f}", ""])
        print_row(
            ["a kvnode's peak MiB", *(f"{peak_kvnode_mib(each):,.0f}" for each in (small_cluster, large_cluster)), ""]
        )


if __name__ == "__main__":
    main()
