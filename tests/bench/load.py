"""Time LOAD DATA and the restore of a dump, on Shoal and its rivals in turns, with their CPU time and peak memory."""

from __future__ import annotations

import argparse
import random
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from bench.report import print_figures, print_heading
from bench.rivals import Server, running_servers
from harness.cluster import Client

DATABASE = "loaded"
TABLE = "CREATE TABLE t (id INT PRIMARY KEY, k INT NOT NULL, c CHAR(120) NOT NULL, pad CHAR(60) NOT NULL{index})"
LOOK_SECONDS = 0.25
IDLE_CPU_SHARE = 0.1


@dataclass(frozen=True)
class Result:
    seconds: float
    cpu_seconds: float
    peaks: list[int]


def write_rows(path: Path, count: int) -> None:
    """Like those of sysbench."""
    draw = random.Random(1)
    with path.open("w") as file:
        for number in range(1, count + 1):
            text = f"{draw.getrandbits(590):0178}"
            file.write(f"{number}\t{draw.randrange(count)}\t{text[:119]}\t{text[119:]}\n")


def client_command(program: str, server: Server) -> list[str]:
    return [program, "--no-defaults", "--skip-ssl", "-h127.0.0.1", f"-P{server.port}", "-uroot", DATABASE]


def run_script(server: Server, script: Path) -> None:
    with script.open() as statements:
        subprocess.run([*client_command("mariadb", server), "--local-infile"], stdin=statements, check=True)


def cpu_when_idle(server: Server) -> float:
    """Replicas and compactions may go on after the answer."""
    used = server.cpu_seconds()
    while True:
        time.sleep(LOOK_SECONDS)
        before, used = used, server.cpu_seconds()
        if used - before < LOOK_SECONDS * IDLE_CPU_SHARE:
            return used


def peak_bytes(pid: int) -> int:
    return int(re.findall(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) * 1024


def measure(server: Server, arguments: argparse.Namespace, script: Path) -> Result:
    with Client(server.port, DATABASE) as client:
        client.execute("DROP TABLE IF EXISTS t")
        client.execute(TABLE.format(index=", KEY (k)" if arguments.index else ""))
        cpu_before = cpu_when_idle(server)
        for pid in server.pids:
            Path(f"/proc/{pid}/clear_refs").write_text("5")  # resets the peak
        start = time.monotonic()
        run_script(server, script)
        seconds = time.monotonic() - start
        result = Result(seconds, cpu_when_idle(server) - cpu_before, [peak_bytes(pid) for pid in server.pids])
        if client.value("SELECT COUNT(*) FROM t") != arguments.rows:
            raise RuntimeError(f"{server.name} has the wrong number of rows")
        return result


def compare(name: str, servers: list[Server], arguments: argparse.Namespace, script: Path) -> list[int]:
    """Return the peak of each of Shoal's processes."""
    rounds = [[measure(server, arguments, script) for server in servers] for _ in range(arguments.rounds)]

    def report(what: str, figure: Callable[[Result], float], digits: int = 0) -> None:
        print_figures(f"{name}, {what}", [[figure(result) for result in results] for results in rounds], digits)

    rows: int = arguments.rows
    report("rows/s", lambda result: rows / result.seconds)
    report("CPU µs a row, until idle", lambda result: result.cpu_seconds / rows * 1e6, 1)
    report("peak memory, MiB", lambda result: sum(result.peaks) / 2**20)
    return [max(peaks) for peaks in zip(*(results[0].peaks for results in rounds))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter)
    parser.add_argument("--rows", type=int, default=2_000_000, help="of 190 bytes each")
    parser.add_argument("--rounds", type=int, default=3, help="runs on each server")
    parser.add_argument("--rivals", nargs="*", choices=["galera", "mariadb"], default=["galera"], help="to run beside")
    parser.add_argument("--index", action=argparse.BooleanOptionalAction, default=True, help="on a random column")
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as name, running_servers(arguments.rivals, DATABASE) as (shoal, servers):
        rows, load, dump = (Path(name, file) for file in ("rows.tsv", "load.sql", "dump.sql"))
        write_rows(rows, arguments.rows)
        load.write_text(f"LOAD DATA LOCAL INFILE '{rows}' INTO TABLE t")
        print_heading([server.name for server in servers])
        load_peaks = compare("LOAD DATA", servers, arguments, load)
        subprocess.run([*client_command("mariadb-dump", servers[-1]), f"--result-file={dump}"], check=True)
        restore_peaks = compare("restore", servers, arguments, dump)
        print()
        for node, *peaks in zip(shoal.nodes, load_peaks, restore_peaks):
            print(f"peak of {node.name}: {peaks[0] / 2**20:.0f} MiB loading, {peaks[1] / 2**20:.0f} MiB restoring")


if __name__ == "__main__":
    main()
