"""A load of AUTO_INCREMENT inserts that remembers what was acknowledged."""

from __future__ import annotations

import itertools
import threading
import time
from collections.abc import Sequence

import pymysql

from harness.cluster import Client, wait_for

TABLES = ("narrow", "spread")


def create_tables(client: Client) -> None:
    """`narrow` commits in one region. `spread` has its index in other regions than its rows, led by every store."""
    for table in TABLES:
        client.execute(
            f"CREATE TABLE {table} (id BIGINT AUTO_INCREMENT PRIMARY KEY, token BIGINT NOT NULL, filler TEXT,"
            " UNIQUE KEY by_token (token))"
        )
    client.execute("SPLIT TABLE spread BETWEEN (0) AND (120000) REGIONS 4")
    client.execute("SPLIT TABLE spread INDEX by_token BY (0)")


class Inserts:
    """Two writers for each port and table, from entry to exit. They reconnect after an error."""

    def __init__(self, ports: Sequence[int], filler_bytes: int = 50, pause: float = 0.002, **login: str) -> None:
        self.pause, self.login = pause, login
        self.filler = "x" * filler_bytes
        self.tokens = itertools.count(1)
        self.acknowledged: list[tuple[str, int, int]] = []  # table, id, token
        self.errors: list[pymysql.MySQLError] = []
        self.is_stopping = False
        writers = list(itertools.product(ports, TABLES)) * 2
        self.times: list[list[float]] = [[] for _ in writers]  # of each writer's acknowledgements
        self.threads = [
            threading.Thread(target=self.write, args=(*writer, times)) for writer, times in zip(writers, self.times)
        ]

    def __enter__(self) -> Inserts:
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.is_stopping = True
        for thread in self.threads:
            thread.join()

    def write(self, port: int, table: str, times: list[float]) -> None:
        while not self.is_stopping:
            try:
                with Client(port, **self.login) as client:
                    while not self.is_stopping:
                        token = next(self.tokens)
                        client.execute(f"INSERT INTO {table} (token, filler) VALUES (%s, %s)", token, self.filler)
                        self.acknowledged.append((table, client.cursor.lastrowid, token))
                        times.append(time.monotonic())
                        time.sleep(self.pause)
            except pymysql.MySQLError as error:
                self.errors.append(error)
                time.sleep(0.05)

    def await_progress(self, rows_each: int = 20) -> None:
        goals = [len(times) + rows_each for times in self.times]
        wait_for(lambda: all(len(times) >= goal for times, goal in zip(self.times, goals)), "every writer to go on")

    def longest_stall_since(self, start: float) -> float:
        """The longest that any writer went without an acknowledgement, in seconds."""
        return max(b - a for times in self.times for a, b in itertools.pairwise(list(times)) if b >= start)

    def verify(self, client: Client) -> None:
        """No id was given twice, every acknowledged row is there, and the index agrees with the rows."""
        for table in TABLES:
            acknowledged = [(id, token) for name, id, token in self.acknowledged if name == table]
            assert len(dict(acknowledged)) == len(acknowledged), f"{table}: an id was given twice"
            rows = set(client.rows(f"SELECT id, token FROM {table} IGNORE INDEX (by_token)"))
            lost = set(acknowledged).difference(rows)
            assert not lost, f"{table}: lost {len(lost)} rows, such as {min(lost)}"
            assert set(client.rows(f"SELECT id, token FROM {table} FORCE INDEX (by_token)")) == rows
