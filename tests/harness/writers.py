"""One connection to each port that repeats a statement. Any error is raised on leaving."""

from __future__ import annotations

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from harness.cluster import Client


class Writers:
    def __init__(self, ports: Sequence[int], statement: str, pause: float = 0) -> None:
        self.ports, self.statement, self.pause = ports, statement, pause
        self.last_ids = [0] * len(ports)
        self.row_counts = [0] * len(ports)
        self.is_stopping = False
        self.pool = ThreadPoolExecutor(len(ports))

    def __enter__(self) -> Writers:
        self.runs = [self.pool.submit(self.write, index) for index in range(len(self.ports))]
        return self

    def __exit__(self, *_: object) -> None:
        self.is_stopping = True
        self.pool.shutdown()
        for run in self.runs:
            run.result()

    @property
    def row_count(self) -> int:
        return sum(self.row_counts)

    def write(self, index: int) -> None:
        with Client(self.ports[index]) as client:
            while not self.is_stopping:
                self.row_counts[index] += client.execute(self.statement)
                self.last_ids[index] = client.cursor.lastrowid
                time.sleep(self.pause)
