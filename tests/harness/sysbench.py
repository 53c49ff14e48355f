"""Runs sysbench's bundled scripts by name, and others by path."""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass


@dataclass(frozen=True)
class Run:
    transactions: int
    per_second: float
    ignored_errors: int
    p99_ms: float
    rates: list[float]  # of each --report-interval


@dataclass(frozen=True)
class Sysbench:
    port: int
    database: str
    tables: int = 1
    table_size: int = 10000

    def command(self, script: str, command: str, *options: str) -> str:
        argv = ["sysbench", script, "--mysql-host=127.0.0.1", f"--mysql-port={self.port}", "--mysql-user=root"]
        argv += [f"--mysql-db={self.database}", "--rand-type=uniform", "--percentile=99"]
        if script.startswith(("oltp_", "select_random_")):
            argv += [f"--tables={self.tables}", f"--table-size={self.table_size}"]
        done = subprocess.run([*argv, *options, command], capture_output=True, text=True, timeout=1800)
        if done.returncode != 0 or "FATAL" in done.stdout:
            raise RuntimeError(f"sysbench {script} {command} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return done.stdout

    def run(self, script: str, *options: str) -> Run:
        report = self.command(script, "run", *options)

        def figure(pattern: str) -> str:
            return str(re.findall(pattern, report)[0])

        return Run(
            transactions=int(figure(r"transactions: +(\d+)")),
            per_second=float(figure(r"transactions: +\d+ +\(([\d.]+)")),
            ignored_errors=int(figure(r"ignored errors: +(\d+)")),
            p99_ms=float(figure(r"99th percentile: +([\d.]+)")),
            rates=[float(rate) for rate in re.findall(r" tps: ([\d.]+)", report)],
        )
