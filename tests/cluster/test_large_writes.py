"""Statements and transactions that outgrow a sqlnode's buffer, and are streamed."""

from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness.cluster import running_cluster

ROWS = 2600
PAD = "x" * 4000  # so the rows outgrow the buffer
TABLE = "CREATE TABLE t (id INT PRIMARY KEY, k INT, u INT, pad BLOB, KEY (k), UNIQUE KEY (u))"
SUMMARY = "SELECT COUNT(*), COALESCE(SUM(k), 0) FROM t"
LOADED = [(ROWS, sum(n % 7 for n in range(ROWS)))]


def load(client, folder, last_line="", first=0):
    lines = "".join(f"{n}\t{n % 7}\t{n}\t{PAD}\n" for n in range(first, first + ROWS))
    (folder / "data").write_text(lines + last_line)
    return client.execute(f"LOAD DATA LOCAL INFILE '{folder}/data' INTO TABLE t")


@pytest.fixture
def client(connect):
    client = connect(local_infile=True)
    client.execute(TABLE)
    return client


@pytest.mark.parametrize(
    "last_line, number", [("-1\tbad\t-1\t\n", 1366), ("1\t0\t-1\t\n", 1062), ("-1\t0\t1\t\n", 1062)]
)
def test_a_bad_last_line_leaves_nothing(client, tmp_path, last_line, number):
    with pytest.raises(pymysql.MySQLError, match=f"{ROWS + 1} of the file") as failure:
        load(client, tmp_path, last_line)
    assert failure.value.args[0] == number
    assert client.rows(SUMMARY) == [(0, 0)]
    client.execute("INSERT INTO t VALUES (1, 1, 1, '')")
    client.execute("ADMIN CHECK TABLE t")


def test_a_transaction_sees_its_own_load_and_others_do_not_wait(client, connect, tmp_path):
    other = connect()
    other.execute("SET innodb_lock_wait_timeout = 1")
    client.execute("BEGIN")
    assert load(client, tmp_path) == ROWS
    assert client.rows(SUMMARY) == LOADED
    assert client.value("SELECT id FROM t WHERE u = 5") == 5
    other.execute("BEGIN")
    assert other.rows(SUMMARY) == [(0, 0)]
    assert other.error("INSERT INTO t VALUES (5, 0, -5, '')") == 1205
    other.execute("INSERT INTO t VALUES (-1, 0, -1, '')")
    client.execute("COMMIT")
    assert other.rows(SUMMARY) == [(1, 0)]
    other.execute("ROLLBACK")
    assert other.rows(SUMMARY) == LOADED


def test_failed_statements_and_savepoints_are_undone(client, tmp_path):
    client.execute("BEGIN")
    load(client, tmp_path)
    with pytest.raises(pymysql.MySQLError):
        load(client, tmp_path, "bad\n", first=ROWS)
    client.execute("SAVEPOINT loaded")
    assert client.execute("UPDATE t SET k = k + 1") == ROWS
    assert client.execute("DELETE FROM t WHERE id >= 100") == ROWS - 100
    client.execute("ROLLBACK TO loaded")
    assert client.rows(SUMMARY) == LOADED
    client.execute("COMMIT")
    assert client.rows(SUMMARY) == LOADED
    client.execute("ADMIN CHECK TABLE t")


def test_rows_that_were_locked_after_they_were_staged_are_undone_too(client, tmp_path):
    client.execute("BEGIN")
    with pytest.raises(pymysql.MySQLError, match="Duplicate"):
        load(client, tmp_path, "5\t0\t-5\t\n")
    client.execute("INSERT INTO t VALUES (5, 0, -5, '')")
    client.execute("SAVEPOINT one_row")
    load(client, tmp_path, first=10)
    assert client.execute("UPDATE t SET k = k + 100 WHERE id = 20") == 1
    client.execute("ROLLBACK TO one_row")
    assert client.execute("UPDATE t SET k = k + 1 WHERE id = 20") == 0
    client.execute("COMMIT")
    assert client.rows("SELECT id FROM t") == [(5,)]
    client.execute("ADMIN CHECK TABLE t")


def test_large_statements_meet_each_row_once(client, tmp_path):
    load(client, tmp_path)
    assert client.execute("UPDATE t FORCE INDEX (k) SET k = k + 7 WHERE k >= 0") == ROWS
    client.execute("SET tidb_mem_quota_query = 4000000")
    assert client.execute("UPDATE t SET u = u - 1 ORDER BY id") == ROWS
    assert client.value("SELECT COUNT(*) FROM t WHERE u = id - 1 AND pad = %s", PAD) == ROWS
    assert client.execute(f"INSERT INTO t SELECT id + {ROWS}, -7, u + {ROWS}, pad FROM t") == ROWS
    assert client.rows(SUMMARY) == [(2 * ROWS, LOADED[0][1])]
    assert client.error(f"INSERT INTO t SELECT id - {ROWS}, 0, IF(id = {ROWS - 1}, 0, NULL), pad FROM t") == 1062
    assert client.execute("DELETE FROM t WHERE k > 0") == ROWS
    assert client.rows(SUMMARY) == [(ROWS, -7 * ROWS)]
    client.execute("ADMIN CHECK TABLE t")


def test_a_killed_sqlnode_leaves_nothing(tmp_path):
    with running_cluster(tmp_path / "cluster", "--sql", "2") as cluster, cluster.connect(1) as other:
        other.execute(TABLE)
        client = cluster.connect(0, local_infile=True)
        client.execute("BEGIN")
        load(client, tmp_path)
        cluster.role("sqlnode")[0].kill()
        assert other.rows(SUMMARY) == [(0, 0)]
        other.execute("INSERT INTO t VALUES (5, 1, 5, '')")
        assert other.rows(SUMMARY) == [(1, 1)]
        other.execute("ADMIN CHECK TABLE t")


def test_a_table_lock_that_waits_for_a_stream_in_its_region_lets_the_stream_finish(start_cluster, tmp_path):
    cluster = start_cluster("--kv", "1")
    with cluster.connect(local_infile=True) as loader, cluster.connect() as locker, ThreadPoolExecutor() as pool:
        loader.execute("CREATE TABLE many (id INT PRIMARY KEY)")
        loader.execute("SPLIT TABLE many BETWEEN (0) AND (300000) REGIONS 300")  # so the next two share a region
        loader.execute(TABLE)
        loader.execute("CREATE TABLE neighbour (n INT)")
        loader.execute("SET lock_wait_timeout = 5")
        loader.execute("BEGIN")
        load(loader, tmp_path)
        locking = pool.submit(locker.execute, "LOCK TABLES neighbour WRITE")
        try:
            loader.execute("DO SLEEP(0.5)")
            loader.execute("SHOW TABLES")  # so that it hears of the pending lock
            loader.execute("INSERT INTO neighbour SELECT COUNT(*) FROM t")
        finally:
            loader.execute("COMMIT")
        locking.result()
        assert locker.rows("SELECT * FROM neighbour") == [(ROWS,)]
