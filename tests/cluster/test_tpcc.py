"""The TPC-C-style mix of tests/bench keeps its consistency conditions under contention."""

from bench import tpcc
from harness.sysbench import Sysbench

SIZE = ["--warehouses=2", "--shrink=200"]


def test_the_mix_keeps_its_conditions(cluster, database, connect):
    tpcc.load(cluster.port, database, SIZE)
    run = Sysbench(cluster.port, database).run(tpcc.SCRIPT, *SIZE, "--threads=8", "--events=300", "--time=0")
    assert run.transactions == 300
    client = connect()
    assert tpcc.broken_conditions(client) == []

    client.execute("DELETE FROM history LIMIT 1")
    assert tpcc.broken_conditions(client) == [
        "a district's takings are those of its history",
        "a customer's payments are those of the history",
    ]
