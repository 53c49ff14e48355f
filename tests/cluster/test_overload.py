"""More is asked than the cluster can give: it says so, stays within its memory, and serves whom it can."""

import contextlib
import select
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness import wire
from harness.cluster import allow_many_connections, wait_for
from harness.syncs import FaultySyncs
from harness.wire import Wire

OUT_OF_MEMORY = 8175
MEGABYTE_ROWS = "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < {})"
PAD = "CONCAT(n, REPEAT('x', 1000000))"


def test_2000_connections_work_at_once(start_cluster):
    allow_many_connections()
    cluster = start_cluster()
    with cluster.connect() as admin, contextlib.ExitStack() as stack:

        def connected():
            return int(admin.rows("SHOW STATUS LIKE 'Threads_connected'")[0][1])

        admin.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT, KEY (n))")
        clients = []
        for _ in range(2000):
            clients.append(stack.enter_context(Wire(cluster.sql_ports[0])))
            assert clients[-1].log_in("test").error == 0
        assert connected() > 2000
        for sql in "INSERT INTO t VALUES ({}, 0)", "BEGIN", "UPDATE t SET n = n + 1 WHERE id = {}":
            for number, client in enumerate(clients):
                client.start(wire.QUERY, sql.format(number).encode())
            assert {client.read_reply().error for client in clients} == {0}

        # The others leave with their transactions open.
        for client in clients[:1000]:
            client.start(wire.QUERY, b"COMMIT")
        assert {client.read_reply().error for client in clients[:1000]} == {0}
        stack.close()
        wait_for(lambda: connected() == 1, "the clients to leave")
        assert admin.rows("SELECT COUNT(*), SUM(n) FROM t FOR UPDATE") == [(2000, 1000)]


def test_writers_that_outrun_the_disk_wait_for_it(start_cluster):
    cluster = start_cluster("--kv", "1")
    [node] = cluster.role("kvnode")
    syncs = FaultySyncs(node)
    with cluster.connect() as admin, contextlib.ExitStack() as stack:
        admin.execute("CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMTEXT)")
        writers = [stack.enter_context(Wire(cluster.sql_ports[0])) for _ in range(60)]
        assert {writer.log_in("test").error for writer in writers} == {0}
        # Together they are twice what the log takes in unsynced.
        with syncs.stalled():
            for number, writer in enumerate(writers):
                writer.start(wire.QUERY, f"INSERT INTO t VALUES ({number}, REPEAT('x', 1100000))".encode())
            wait_for(lambda: "the disk has stalled" in node.last_run(), "the stall to be noticed")
            assert select.select([writer.socket for writer in writers], [], [], 0)[0] == []
        assert {writer.read_reply().error for writer in writers} == {0}
        assert admin.value("SELECT SUM(LENGTH(v)) FROM t") == 60 * 1100000


@pytest.fixture
def small_cluster(start_cluster):
    cluster = start_cluster("--kv", "1", "--threads", "2")
    cluster.role("sqlnode")[0].restart_with("--memory-limit=32M")
    return cluster


def test_all_clients_share_one_memory_limit(small_cluster):
    insert = f"INSERT INTO t {MEGABYTE_ROWS.format(8)} SELECT n + %s, {PAD} FROM r"
    window = (
        f"{MEGABYTE_ROWS.format(12)} SELECT MAX(LENGTH(p)) FROM (SELECT LAG({PAD}) OVER (ORDER BY {PAD}) p FROM r) w"
    )
    long_request = f"DO '{'x' * 12_000_000}'"
    with small_cluster.connect() as client, contextlib.ExitStack() as hogs:

        def has_room(sql):
            with contextlib.suppress(pymysql.OperationalError):
                return client.rows(sql)

        client.execute("CREATE TABLE t (id INT PRIMARY KEY, v MEDIUMTEXT)")
        # Each is too small to stream its writes to the stores.
        for first in range(0, 30, 5):
            hog = hogs.enter_context(small_cluster.connect())
            hog.execute("BEGIN")
            for row in range(first, first + 5):
                hog.execute("INSERT INTO t VALUES (%s, REPEAT('x', 1000000))", row)

        assert client.error(insert, 100) == OUT_OF_MEMORY
        assert client.error(window) == OUT_OF_MEMORY
        with small_cluster.connect() as sender, pytest.raises(pymysql.MySQLError, match="--memory-limit"):
            sender.execute(long_request)

        # What is small goes on. With a few MiB more, so does a sort that is larger than the whole limit.
        client.execute("INSERT INTO t VALUES (-1, 'small')")
        hog.close()
        sort = f"{MEGABYTE_ROWS.format(40)} SELECT n FROM r ORDER BY {PAD}"
        assert len(wait_for(lambda: has_room(sort), "room to sort")) == 40

        # Nothing stays charged: each of these needs a good part of the limit.
        hogs.close()
        for round in range(6):
            wait_for(lambda: has_room(window), "the last transaction's clean-up")
            client.execute(long_request)
            client.execute(insert, 100 + 10 * round)
        assert client.value("SELECT COUNT(*) FROM t") == 1 + 6 * 8


@pytest.mark.parametrize("role, number, reason", [("kvnode", 9005, "Region is unavailable"), ("pd", 9001, "PD server")])
def test_without_a_quorum_a_statement_fails_and_says_why(start_cluster, role, number, reason):
    cluster = start_cluster("--pd", "3")
    with cluster.connect() as reader, cluster.connect() as writer, ThreadPoolExecutor() as pool:
        writer.execute("CREATE TABLE t (id INT PRIMARY KEY)")
        reader.execute("SELECT * FROM t")
        stopped = cluster.role(role)[:2]
        for node in stopped:
            node.kill()

        def first_failure(client, sql):
            with pytest.raises(pymysql.MySQLError) as raised:
                while True:  # a lease may outlast its majority
                    client.execute(sql)
            return raised.value.args

        writer.execute("SET autocommit = 0")
        for code, message in pool.map(first_failure, (reader, writer), ("SELECT * FROM t", "DELETE FROM t")):
            assert code == number and reason in message, message
        stopped[0].start()
        reader.execute("INSERT INTO t VALUES (1)")
