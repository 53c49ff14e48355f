"""Time many features through each interface, at several sizes, on Shoal and one MariaDB in turns."""

from __future__ import annotations

import argparse
import contextlib
import fnmatch
import hashlib
import shlex
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bench.report import median_ratio, print_row
from bench.rivals import Server, running_servers
from bench.wide_cases import CASES, TABLES, Case, text_of
from harness.cluster import Client, Cluster, wait_for
from harness.ctl import ctl
from harness.sysbench import Sysbench

BATCH_ROWS = 10000
IDLE_SECONDS = 0.03
LOAD_START_SECONDS = 0.5
CTL_COMMANDS = ["stores", "regions", "check"]


@dataclass(frozen=True)
class Timing:
    seconds: float
    cpu_seconds: float
    digest: bytes


@dataclass(frozen=True)
class Target:
    """One server's database for one size."""

    server: Server
    size: int

    @property
    def database(self) -> str:
        return f"wide{self.size}"

    def argv(self, command: str) -> list[str]:
        port = self.server.port
        login = f"--no-defaults --skip-ssl --default-character-set=utf8mb4 -h127.0.0.1 -uroot -P{port} {self.database}"
        sysbench = f"--mysql-host=127.0.0.1 --mysql-port={port} --mysql-user=root --mysql-db={self.database} "
        sysbench += f"--table-size={self.size} --rand-type=uniform --threads=16 --time=0"
        return shlex.split(command.format(login=login, sysbench=sysbench))

    def run(self, sql: str, command: str = Case.command) -> Timing:
        with tempfile.TemporaryFile() as output:
            start, cpu_start = time.perf_counter(), self.server.cpu_seconds()
            subprocess.run(self.argv(command), input=sql.encode(), stdout=output, check=True)
            seconds, cpu_seconds = time.perf_counter() - start, self.server.cpu_seconds() - cpu_start
            output.seek(0)
            return Timing(seconds, cpu_seconds, hashlib.md5(output.read()).digest())

    def fill(self, client: Client, name: str) -> None:
        if name == "sbtest1":
            Sysbench(self.server.port, self.database, 1, self.size).command("oltp_read_only", "prepare")
            return
        table = TABLES[name]
        client.execute(f"CREATE TABLE {name} {table.definition}")
        count = int(self.size * table.share)
        for first in range(0, count, BATCH_ROWS):
            numbers = f"SELECT n + {first} AS i FROM numbers WHERE n < {count - first}"
            client.execute(f"INSERT INTO {name} SELECT {text_of(table.values, self.size)} FROM ({numbers}) AS batch")

    def provide(self, tables: Sequence[str]) -> None:
        with Client(self.server.port, None, read_timeout=1800) as client:
            client.execute(f"CREATE DATABASE IF NOT EXISTS {self.database}")
            client.execute(f"USE {self.database}")
            present = {name for name, in client.rows("SHOW TABLES")}
            if "numbers" not in present:
                client.execute("CREATE TABLE numbers (n INT PRIMARY KEY)")
                client.execute("INSERT INTO numbers VALUES " + ",".join(f"({n})" for n in range(BATCH_ROWS)))
            for name in sorted(set(tables) - present):
                self.fill(client, name)
                client.rows(f"ANALYZE TABLE {name}")

    @contextlib.contextmanager
    def running(self, command: str) -> Iterator[None]:
        with subprocess.Popen(self.argv(command), stdout=subprocess.DEVNULL) as process:
            try:
                time.sleep(LOAD_START_SECONDS)
                yield
                if process.poll() is not None:
                    raise RuntimeError(f"ended early: {command}")
            finally:
                process.kill()

    def is_idle(self) -> bool:
        before = self.server.cpu_seconds()
        time.sleep(IDLE_SECONDS)
        return self.server.cpu_seconds() - before < IDLE_SECONDS / 10

    def measure(self, case: Case) -> Timing:
        if case.before:
            self.run(f"DROP TABLE IF EXISTS scratch; {text_of(case.before, self.size)}")
        wait_for(self.is_idle, "background work to end", 600)
        with self.running(case.beside) if case.beside else contextlib.nullcontext():
            return self.run(text_of(case.sql, self.size), case.command)


def compare(name: str, targets: Sequence[Target], rounds: int, seconds: float) -> bool:
    """Print a line, and return whether the servers' answers were equal."""
    case = CASES[name]
    for target in targets:
        target.provide(case.tables.split())
    timings: list[list[Timing]] = []
    deadline = time.monotonic() + seconds
    while len(timings) < rounds and (not timings or time.monotonic() < deadline):
        timings.append([target.measure(case) for target in targets])
    are_equal = not case.compares_output or len({timing.digest for pair in timings for timing in pair}) == 1
    cells = [name if are_equal else f"{name}: DIFFERENT", f"{targets[0].size:,}"]
    for field in "seconds", "cpu_seconds":
        pairs = [[getattr(timing, field) for timing in pair] for pair in timings]
        cells += [f"{statistics.median(figures) * 1000:,.0f}" for figures in zip(*pairs)] + [median_ratio(pairs, 1)]
    print_row(cells)
    return are_equal


def time_ctl(cluster: Cluster, command: str) -> None:
    """MariaDB has nothing to compare with."""
    start = time.perf_counter()
    ctl(cluster, command)
    print_row([f"ctl-{command}", "", f"{(time.perf_counter() - start) * 1000:,.0f}", *[""] * 5])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("patterns", nargs="*", default=["*"], help="of the names of cases, such as 'in-*'")
    parser.add_argument("--sizes", nargs="+", type=int, default=[20_000, 500_000], help="rows of the main table")
    parser.add_argument("--rounds", type=int, default=3, help="timed runs of each case on each server")
    parser.add_argument("--seconds", type=float, default=0.4, help="after which a case starts no further round")
    parser.add_argument("--list", action="store_true", help="only print the names of the cases")
    arguments = parser.parse_args()

    def is_chosen(name: str) -> bool:
        return any(fnmatch.fnmatch(name, pattern) for pattern in arguments.patterns)

    names = list(filter(is_chosen, CASES))
    commands = [command for command in CTL_COMMANDS if is_chosen(f"ctl-{command}")]
    if not names and not commands:
        parser.error("no case has such a name")
    if arguments.list:
        print(*names, *(f"ctl-{command}" for command in commands), sep="\n")
        return 0
    with running_servers(["mariadb"], "wide") as (shoal, servers):
        print_row(["", "size", "shoal, ms", "mariadb, ms", "ratio", "shoal, CPU ms", "mariadb, CPU ms", "ratio"])
        print_row(["---"] * 8)
        checks = [
            compare(name, [Target(server, size) for server in servers], arguments.rounds, arguments.seconds)
            for name in names
            for size in arguments.sizes
        ]
        for command in commands:
            time_ctl(shoal, command)
    return 0 if all(checks) else 1


if __name__ == "__main__":
    sys.exit(main())
