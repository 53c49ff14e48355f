"""What the benchmarks that drive Shoal and its rivals with sysbench have in common."""

from __future__ import annotations

import argparse
import time
from collections.abc import Sequence

from bench.report import print_figures
from bench.rivals import Server
from harness.sysbench import Run, Sysbench


def parser_for(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument(
        "--rivals",
        nargs="*",
        choices=["galera", "group-replication", "mariadb"],
        default=["galera"],
        help="to compare with",
    )
    parser.add_argument("--threads", type=int, default=64, help="clients")
    parser.add_argument("--seconds", type=int, default=7, help="of each run")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each workload on each server")
    parser.add_argument("--pause", type=float, default=1, help="seconds before a run, for background work to end")
    return parser


def race(
    name: str, servers: Sequence[Server], database: str, command: Sequence[str], arguments: argparse.Namespace
) -> list[int]:
    """Run a script on each server in turns, print its figures, and return each server's count of transactions."""

    def run_on(server: Server) -> tuple[Run, float]:
        time.sleep(arguments.pause)
        before = server.cpu_seconds()
        limits = [f"--threads={arguments.threads}", f"--time={arguments.seconds}"]
        run = Sysbench(server.port, database).run(*command, *limits)
        return run, server.cpu_seconds() - before

    rounds = [[run_on(server) for server in servers] for _ in range(arguments.rounds)]
    print_figures(f"{name}, transactions/s", [[run.per_second for run, _ in runs] for runs in rounds])
    print_figures(f"{name}, p99 ms", [[run.p99_ms for run, _ in runs] for runs in rounds], 1)
    print_figures(f"{name}, server CPU us each", [[1e6 * cpu / r.transactions for r, cpu in runs] for runs in rounds])
    retries = [[100 * run.ignored_errors / run.transactions for run, _ in runs] for runs in rounds]
    print_figures(f"{name}, retries per 100", retries, 2)
    return [sum(run.transactions for run, _ in runs) for runs in zip(*rounds)]
