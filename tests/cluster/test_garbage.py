"""Deleted rows and dropped tables give their disk space back, but not while a transaction can read them."""

import contextlib
import random
from pathlib import Path

import pytest

from harness.cluster import wait_for

ROWS = 2000
ROW_BYTES = 2000


def store_bytes(cluster):
    """Of the fullest store, without its Raft log."""

    def of_node(node):
        total = 0
        for file in Path(node.option("--data"), "store").iterdir():
            with contextlib.suppress(FileNotFoundError):
                total += file.stat().st_size
        return total

    return max(map(of_node, cluster.role("kvnode")))


def test_space_comes_back(start_cluster):
    cluster = start_cluster("--log-size", "1M", "--region-size", "1M")
    with cluster.connect() as client, cluster.connect() as dump:
        client.execute("SET GLOBAL tidb_gc_life_time = '3s'")
        noise = random.Random(1)
        for table in ["kept", "dropped"]:
            client.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, v BLOB, KEY (v(8)))")
            rows = [(i, noise.randbytes(ROW_BYTES)) for i in range(ROWS)]
            client.cursor.executemany(f"INSERT INTO {table} VALUES (%s, %s)", rows)
        full_bytes = store_bytes(cluster)
        assert full_bytes > 2 * ROWS * ROW_BYTES
        survivors = client.rows("SELECT * FROM kept WHERE id % 10 = 0 ORDER BY id")

        # Once this table is gone, a round has run with the dump open.
        client.execute("CREATE TABLE marker (id INT PRIMARY KEY, v BLOB)")
        client.cursor.executemany("INSERT INTO marker VALUES (%s, %s)", rows)
        client.execute("DROP TABLE marker")
        dump.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        client.execute("DELETE FROM kept WHERE id % 10 <> 0")
        before_round = store_bytes(cluster)
        wait_for(lambda: store_bytes(cluster) < before_round - ROWS * ROW_BYTES, "the first round")
        assert dump.rows("SELECT COUNT(*), SUM(LENGTH(v)) FROM kept") == [(ROWS, ROWS * ROW_BYTES)]
        dump.execute("COMMIT")

        client.execute("DROP TABLE dropped")
        wait_for(lambda: store_bytes(cluster) < full_bytes / 8, "the space of 95% of the rows")
        assert client.rows("SELECT * FROM kept ORDER BY id") == survivors
        client.execute("ADMIN CHECK TABLE kept")


@pytest.mark.parametrize("text", ["", "2s", "10", "1s1m", "-5m", "1.5h", "9999999999h", "5m "])
def test_bad_life_time(connect, text):
    assert connect().error("SET GLOBAL tidb_gc_life_time = %s", text) == 1231


def test_life_time_is_shown_in_full(connect):
    client = connect()
    assert client.value("SELECT @@tidb_gc_life_time") == "10m0s"
    client.execute("SET GLOBAL tidb_gc_life_time = '90m5s'")
    assert client.value("SELECT @@tidb_gc_life_time") == "1h30m5s"
    client.execute("SET GLOBAL tidb_gc_life_time = DEFAULT")
