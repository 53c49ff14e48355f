"""The errors that take a fault, a long wait or much memory to reach."""

import os
import signal

import pytest

pytestmark = pytest.mark.skipif(not os.environ.get("SHOAL_LONG_TESTS"), reason="needs SHOAL_LONG_TESTS=1")

TOO_LARGE, PD_TIMEOUT, UNAVAILABLE = 8004, 9001, 9005


@pytest.mark.parametrize("role, error", [("pd", PD_TIMEOUT), ("kvnode", UNAVAILABLE)])
def test_a_silent_node_fails_the_statement_and_spares_the_connection(start_cluster, role, error):
    cluster = start_cluster("--kv", "1")
    [node] = cluster.role(role)
    with cluster.connect() as client:
        client.execute("CREATE TABLE t (n INT)")
        node.send(signal.SIGSTOP)
        try:
            assert client.error("SELECT * FROM t") == error
        finally:
            node.send(signal.SIGCONT)
        assert client.rows("SELECT * FROM t") == []


def test_a_transaction_past_its_size_loses_only_the_statement(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, v LONGBLOB)")
    client.execute("BEGIN OPTIMISTIC")  # any other is streamed
    client.execute("INSERT INTO t VALUES (0, 'kept')")
    numbers = "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 1000)"
    assert client.error(f"INSERT INTO t {numbers} SELECT n, REPEAT('x', 1100000 + n) FROM r") == TOO_LARGE
    client.execute("COMMIT")
    assert client.rows("SELECT * FROM t") == [(0, b"kept")]
