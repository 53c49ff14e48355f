"""Processes die under a load of inserts. tests/bench/failover.py times the same."""

import signal

from harness.cluster import wait_for
from harness.inserts import Inserts, create_tables


def test_nodes_killed_in_turn_then_all_at_once(start_cluster):
    cluster = start_cluster("--pd", "3", "--sql", "2")
    with cluster.connect() as client:
        create_tables(client)

    with Inserts(cluster.sql_ports) as inserts:
        inserts.await_progress()
        for choose in [lambda i=i: cluster.role("kvnode")[i] for i in range(3)] + [cluster.pd_leader] * 2:
            node = choose()
            node.kill()
            inserts.await_progress()
            node.start()
            inserts.await_progress(100)
        assert inserts.errors == []

        for node in cluster.nodes:
            node.send(signal.SIGKILL)
        for node in cluster.nodes:
            node.await_exit()
        for node in reversed(cluster.nodes):
            node.start()
        inserts.await_progress()

    with cluster.connect() as client:
        inserts.verify(client)


def test_paused_nodes_are_passed_over(start_cluster):
    cluster = start_cluster("--pd", "3")
    with cluster.connect() as client:
        create_tables(client)

    with Inserts(cluster.sql_ports) as inserts:
        inserts.await_progress()
        for node in cluster.role("kvnode")[0], cluster.pd_leader():
            node.send(signal.SIGSTOP)
            try:
                inserts.await_progress()
            finally:
                node.send(signal.SIGCONT)
            inserts.await_progress()

    assert inserts.errors == []
    with cluster.connect() as client:
        inserts.verify(client)


def test_node_away_past_the_trimmed_log_catches_up_by_snapshot(start_cluster):
    cluster = start_cluster("--log-size", "1M")
    away, other, _ = cluster.role("kvnode")
    with cluster.connect() as client:
        create_tables(client)

    away.kill()
    with Inserts(cluster.sql_ports, filler_bytes=30000) as inserts:
        inserts.await_progress(150)
        inserts.filler = "x"
        away.start()
        wait_for(lambda: "installed snapshot" in away.log.read_text(), "a snapshot")
        # From here on no write has a majority without the node that was away.
        other.kill()
        inserts.await_progress()

    assert inserts.errors == []
    with cluster.connect() as client:
        inserts.verify(client)


def test_no_write_is_acknowledged_without_a_majority(start_cluster):
    cluster = start_cluster()
    with cluster.connect() as client:
        client.execute("CREATE TABLE t (id INT PRIMARY KEY)")
        client.execute("INSERT INTO t VALUES (1)")
    stopped = cluster.role("kvnode")[:2]
    for node in stopped:
        node.kill()

    with cluster.connect(database=None, read_timeout=3) as client:
        assert client.error("INSERT INTO test.t VALUES (2)") == 2013

    stopped[0].start()
    with cluster.connect() as client:
        client.execute("INSERT INTO t VALUES (3)")
        assert client.rows("SELECT id FROM t WHERE id <> 2") == [(1,), (3,)]
