"""Run sysbench against Shoal and its rivals in turns, and print the median ratios."""

from __future__ import annotations

import argparse
import contextlib
import statistics
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from bench.rivals import Server, running_rival
from harness.cluster import Client, resident_bytes, running_cluster
from harness.sysbench import Run, Sysbench

# Reads come first, while the tables have the size that was asked for.
WORKLOADS = ["point_select", "read_only", "update_non_index", "update_index", "write_only", "read_write", "insert"]
DATABASE = "sbtest"


def print_row(cells: Sequence[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_figures(name: str, rounds: Sequence[Sequence[float]], digits: int = 0) -> None:
    """Each round has Shoal's figure, then each rival's. A ratio is taken within a round."""
    medians = [f"{statistics.median(figures):,.{digits}f}" for figures in zip(*rounds)]
    ratios = [statistics.median(r[0] / r[rival] for r in rounds) for rival in range(1, len(rounds[0]))]
    print_row([name, *medians, *(f"{ratio:.2f}x" for ratio in ratios)])


def prepare(sysbench: Sysbench) -> float:
    """Return rows a second."""
    with Client(sysbench.port, None) as client:
        client.execute(f"CREATE DATABASE {DATABASE}")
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


def compare(servers: Sequence[Server], arguments: argparse.Namespace) -> None:
    print_row(["", *(server.name for server in servers), *(f"shoal / {rival.name}" for rival in servers[1:])])
    print_row(["---"] * 2 * len(servers))
    drivers = [Sysbench(server.port, DATABASE, arguments.tables, arguments.table_size) for server in servers]
    print_figures("prepare, rows/s", [[prepare(sysbench) for sysbench in drivers]])
    for workload in arguments.workloads:
        rounds = [run_round(drivers, workload, arguments) for _ in range(arguments.rounds)]
        print_figures(f"oltp_{workload}, transactions/s", [[run.per_second for run in runs] for runs in rounds])
        if arguments.latency:
            print_figures(f"oltp_{workload}, p99 ms", [[run.p99_ms for run in runs] for runs in rounds], 1)
    print_figures("memory at the end, MiB", [[sum(map(resident_bytes, server.pids)) / 2**20 for server in servers]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=WORKLOADS, help="oltp_* scripts")
    parser.add_argument(
        "--rivals", nargs="*", choices=["galera", "mariadb"], default=["galera"], help="to compare with"
    )
    parser.add_argument("--threads", type=int, default=64, help="clients")
    parser.add_argument("--tables", type=int, default=4, help="tables")
    parser.add_argument("--table-size", type=int, default=100000, help="rows in each")
    parser.add_argument("--seconds", type=int, default=7, help="of each run")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each workload on each server")
    parser.add_argument("--pause", type=float, default=1, help="seconds before a run, for background work to end")
    parser.add_argument("--ps-mode", choices=["auto", "disable"], default="auto", help="disable: the text protocol")
    parser.add_argument("--latency", action="store_true", help="also print the 99th percentiles")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(prefix="shoal-bench-") as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        folder.chmod(0o755)
        shoal = stack.enter_context(running_cluster(folder / "shoal"))
        servers = [Server("shoal", shoal.port, [node.pid for node in shoal.nodes])]
        servers += [stack.enter_context(running_rival(rival, folder / rival)) for rival in arguments.rivals]
        compare(servers, arguments)


if __name__ == "__main__":
    main()
