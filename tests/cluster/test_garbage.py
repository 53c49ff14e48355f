"""Deleted rows and dropped tables give their disk space back, but not while a transaction can read them."""

import contextlib
import itertools
import os
import random
import signal
import time
from pathlib import Path

import pytest

from harness.cluster import wait_for
from harness.monitor import samples

ROWS = 1000
ROW_BYTES = 4000
TABLE_BYTES = ROWS * ROW_BYTES
# A region splits at 1 MiB, by an estimate that is off by under a fifth.
REGION_ROWS_MAX = 1.2 * 2**20 / ROW_BYTES


def store_bytes(cluster):
    """Of the fullest store, without its Raft log."""

    def of_node(node):
        total = 0
        for file in Path(node.option("--data"), "store").iterdir():
            with contextlib.suppress(FileNotFoundError):
                total += file.stat().st_size
        return total

    return max(map(of_node, cluster.role("kvnode")))


def fill(client, table, count=ROWS):
    noise = random.Random(table)
    client.execute(f"CREATE TABLE {table} (id INT PRIMARY KEY, v BLOB, KEY (v(8)))")
    rows = [(i, noise.randbytes(ROW_BYTES)) for i in range(count)]
    client.cursor.executemany(f"INSERT INTO {table} VALUES (%s, %s)", rows)
    return rows


@pytest.fixture
def hasty_cluster(start_cluster):
    cluster = start_cluster("--log-size", "1M", "--region-size", "1M", "--pd-flags=--merge-after=1")
    with cluster.connect() as client:
        client.execute("SET GLOBAL tidb_gc_life_time = '3s'")
    return cluster


def test_regions_merge_and_space_comes_back(hasty_cluster):
    with hasty_cluster.connect() as client:

        def region_rows():
            starts = [region["START_KEY"].partition("_r_")[2] for region in client.records("SHOW TABLE kept REGIONS")]
            return [end - start for start, end in itertools.pairwise([*(int(start or 0) for start in starts), ROWS])]

        rows = fill(client, "kept")
        fill(client, "dropped", 2 * ROWS)  # the last rows, up to the log's size, may stay in the write buffer
        wait_for(lambda: max(region_rows()) < REGION_ROWS_MAX, "splits by size")
        wait_for(lambda: store_bytes(hasty_cluster) > 2 * TABLE_BYTES, "the rows to reach the stores' files")
        client.execute("DELETE FROM kept WHERE id % 10 <> 0")
        client.execute("DROP TABLE dropped")
        wait_for(lambda: store_bytes(hasty_cluster) < TABLE_BYTES / 3, "the space to come back", 120)
        wait_for(lambda: len(region_rows()) <= 2, "merges")
        assert client.rows("SELECT * FROM kept ORDER BY id") == rows[::10]
        client.execute("ADMIN CHECK TABLE kept")


@pytest.mark.skipif(not os.environ.get("SHOAL_LONG_TESTS"), reason="needs SHOAL_LONG_TESTS=1")
def test_a_dump_keeps_its_snapshot(hasty_cluster):
    with hasty_cluster.connect() as client, hasty_cluster.connect() as dump:
        rows = fill(client, "kept")
        dump.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        client.execute("DELETE FROM kept")
        time.sleep(12)  # four lifetimes, in which the rows would have gone
        assert dump.rows("SELECT * FROM kept ORDER BY id") == rows
        dump.execute("COMMIT")
        wait_for(lambda: store_bytes(hasty_cluster) < TABLE_BYTES / 3, "the space to come back", 120)


@pytest.mark.skipif(not os.environ.get("SHOAL_LONG_TESTS"), reason="needs SHOAL_LONG_TESTS=1")
def test_a_snapshot_that_its_sqlnode_could_not_hold_is_refused(start_cluster):
    cluster = start_cluster("--log-size", "1M", "--region-size", "1M", "--sql", "2")
    with cluster.connect(0) as client, cluster.connect(1) as reader:
        client.execute("SET GLOBAL tidb_gc_life_time = '3s'")
        fill(client, "lost")
        wait_for(lambda: store_bytes(cluster) > TABLE_BYTES / 2, "the rows to reach the stores' files")
        time.sleep(3)  # each sqlnode tells pd the new lifetime within a second, and is then awaited only that long
        reader.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        cluster.role("sqlnode")[1].send(signal.SIGSTOP)
        try:
            client.execute("DELETE FROM lost")
            wait_for(lambda: store_bytes(cluster) < TABLE_BYTES / 3, "the space to come back", 120)
        finally:
            cluster.role("sqlnode")[1].send(signal.SIGCONT)
        assert reader.error("SELECT * FROM lost") == 9006


def test_pruning_waits_for_a_transaction_but_not_for_a_stopped_sqlnode(start_cluster):
    cluster = start_cluster("--sql", "2")

    def horizon():
        return samples(cluster.pd_leader().http)["pd_horizon_timestamp_seconds"]

    with cluster.connect(0) as writer, cluster.connect(1) as reader:
        writer.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
        writer.execute("INSERT INTO t VALUES (1, 0)")
        reader.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        begun = time.time()
        while time.time() < begun + 0.5:
            writer.execute("UPDATE t SET v = v + 1")
        assert 0 < horizon() <= begun
        assert reader.value("SELECT v FROM t") == 0
        cluster.role("sqlnode")[1].kill(signal.SIGTERM)
        stopped = time.time()
        wait_for(lambda: horizon() > stopped, "the horizon to move on")


@pytest.mark.parametrize("text", ["", "2s", "10", "1s1m", "-5m", "1.5h", "9999999999h", "5m "])
def test_bad_life_time(connect, text):
    assert connect().error("SET GLOBAL tidb_gc_life_time = %s", text) == 1231


def test_life_time_is_shown_in_full(connect):
    client = connect()
    assert client.value("SELECT @@tidb_gc_life_time") == "10m0s"
    client.execute("SET GLOBAL tidb_gc_life_time = '90m5s'")
    assert client.value("SELECT @@tidb_gc_life_time") == "1h30m5s"
    client.execute("SET GLOBAL tidb_gc_life_time = DEFAULT")
