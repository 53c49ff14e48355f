"""Paced write loads, and what the cluster makes of them."""

from __future__ import annotations

import itertools
import threading
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

import pymysql

from harness.cluster import Client


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def inserts(target: str, row: Callable[[int], str], rows_each: int = 20) -> Callable[[int], str]:
    """Statement n inserts the next rows, given each row's number."""
    return lambda n: f"INSERT INTO {target} VALUES " + ",".join(
        f"({row(i)})" for i in range(n * rows_each + 1, (n + 1) * rows_each + 1)
    )


class PacedLoad:
    """Runs statements 0, 1, 2... at a steady pace, from entry to exit or stop(). Any error fails the exit."""

    def __init__(self, client: Client, statement: Callable[[int], str], per_second: float = 10) -> None:
        self.stopping = threading.Event()
        self.errors: list[pymysql.MySQLError] = []
        self.acknowledged: list[tuple[float, int]] = []  # time, affected rows
        self.thread = threading.Thread(target=self.run, args=(client, statement, 1 / per_second))

    def __enter__(self) -> PacedLoad:
        self.thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        assert not self.errors

    def stop(self) -> None:
        self.stopping.set()
        self.thread.join()

    def rows_per_second(self, seconds: float = 10) -> float:
        """Of late. A busy machine may not keep the pace."""
        return sum(count for at, count in list(self.acknowledged) if at > time.monotonic() - seconds) / seconds

    def run(self, client: Client, statement: Callable[[int], str], pause: float) -> None:
        due = time.monotonic()
        with client:
            for n in itertools.count():
                due = max(due + pause, time.monotonic() - 1)
                if self.stopping.wait(due - time.monotonic()):
                    return
                try:
                    count = client.execute(statement(n))
                    self.acknowledged.append((time.monotonic(), count))
                except pymysql.MySQLError as error:
                    self.errors.append(error)
                    return


def hotspots(client: Client) -> list[dict[str, Any]]:
    return client.records("SELECT * FROM information_schema.HOTSPOTS")


def busiest_share(client: Client, table: str, index: str | None = None) -> float:
    """Of the bytes written to the regions of a table's rows or of an index, by the kvnodes' own count; 1 for none."""
    by_region = client.rows(
        "SELECT DISTINCT REGION_ID, WRITTEN_BYTES FROM information_schema.TIKV_REGION_STATUS"
        " WHERE DB_NAME = DATABASE() AND TABLE_NAME = %s AND INDEX_NAME <=> %s",
        table,
        index,
    )
    written = {region_id: count for region_id, count in by_region}
    by_store: Counter[int] = Counter()
    for region in client.records(f"SHOW TABLE {quoted(table)} REGIONS"):
        by_store[region["LEADER_STORE_ID"]] += written.get(region["REGION_ID"], 0)
    return max(by_store.values()) / by_store.total() if by_store.total() else 1
