"""What query_pushdown.test cannot show: where the work runs, and what happens to it midway."""

import itertools
import threading
import time
from pathlib import Path

import pymysql.cursors
import pytest

from harness.cluster import wait_for

ROWS = 4096
PAGES_MAX = 20  # for those rows: a page also ends at a fresh commit, or when its time is up
# Each row takes the kvnode some milliseconds.
SLOW_QUERY = "SELECT COUNT(*) FROM t WHERE SHA2(REPEAT(pad, IF(id > 300, 100000, 1)), 512) <> ''"


def fill(client, rows=ROWS, pad=100):
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, g INT, digits VARCHAR(9), pad TEXT, KEY by_g (g, digits))")
    client.execute("SET cte_max_recursion_depth = %s", rows)
    client.execute(
        f"INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) "
        f"SELECT i, i % 7, IF(i % 3, i, CONCAT(i, 'x')), REPEAT('p', {pad}) FROM n"
    )


def places(client, query):
    """Each operator from the top down, with `cop` before those of the kvnodes."""
    return [
        ("" if line["task"] == "root" else "cop ") + line["id"].lstrip("└├│─ ")
        for line in client.records(f"EXPLAIN FORMAT=brief {query}")
    ]


def results_received(client, query):
    infos = [line["execution info"] for line in client.records(f"EXPLAIN ANALYZE {query}")]
    return sum(int(info.partition("cop results:")[2].partition(",")[0] or 0) for info in infos)


def test_explain_tells_where_operators_run(connect):
    client = connect()
    fill(client)
    table = "FROM t IGNORE INDEX (by_g)"
    scan = ["cop Selection", "cop TableFullScan"]
    count = f"SELECT COUNT(*) {table} WHERE g < 3"
    assert places(client, count) == ["StreamAgg", "TableReader", "cop HashAgg", *scan]
    assert 0 < results_received(client, count) <= PAGES_MAX

    top = f"SELECT id {table} WHERE g < 3 ORDER BY id % 100 LIMIT 5"
    assert places(client, top) == ["Limit", "TopN", "TableReader", "cop TopN", "cop Projection", *scan]
    assert 5 <= results_received(client, top) <= 5 * PAGES_MAX
    assert "cop TopN" not in places(client, top + "0000")
    limit = f"SELECT id {table} WHERE g < 3 LIMIT 5"
    assert places(client, limit) == ["Limit", "TableReader", "cop Limit", *scan]

    assert places(client, f"{count} AND id + 0 > CONNECTION_ID()") == ["StreamAgg", "Selection", "TableReader", *scan]
    assert places(client, f"SELECT SUM(id + 0e0) {table} WHERE g < 3") == ["StreamAgg", "TableReader", *scan]

    on_root = ["StreamAgg", "Selection", "TableReader", "cop TableFullScan"]
    client.execute("BEGIN")
    client.execute("DELETE FROM t WHERE id = 1")
    assert places(client, count) == on_root
    assert results_received(client, count) == 0
    assert 0 < results_received(client, f"{count} AND id > 1") <= PAGES_MAX
    client.execute("ROLLBACK")
    client.execute("SET shoal_enable_pushdown = OFF")
    assert places(client, count) == on_root
    assert results_received(client, count) == 0


def test_rows_warnings_and_errors_are_the_same_without_pushdown(connect):
    pushing, plain = connect(), connect()
    plain.execute("SET shoal_enable_pushdown = OFF")
    fill(pushing)
    # Statistics that came in the background could give the two different plans, and RAND() its rows in another order.
    pushing.execute("ANALYZE TABLE t")
    pushing.execute("SPLIT TABLE t BY " + ", ".join(f"({at})" for at in range(350, ROWS, 350)))
    shapes = [
        "SELECT id, LENGTH(pad) + g FROM t {} ORDER BY id DESC",
        "SELECT id FROM t {} ORDER BY id LIMIT 290, 5",
        "SELECT id FROM t {} ORDER BY g DESC LIMIT 40",
        "SELECT id FROM t {} ORDER BY digits + 0 DESC LIMIT 3",
        "SELECT COUNT(*), SUM(id), MAX(digits), MIN(REPEAT(pad, IF(id = 999, 5000, 1))) = '' FROM t {}",
        "SELECT id % 1000 AS k, ANY_VALUE(id), AVG(id / g) FROM t {} GROUP BY k",
        "SELECT g, COUNT(DISTINCT id % 9), SUM(id) FROM t {} GROUP BY g ORDER BY g",
        "SELECT DISTINCT g FROM t {} ORDER BY g LIMIT 3",
    ]
    conditions = [
        "",
        "WHERE g <> 2",
        "WHERE digits > 2000",
        "WHERE g IN (1, 5) AND digits LIKE '%1%'",
        "WHERE id BETWEEN 700 AND 3000 AND RAND(1) < 0.5 AND g > 3",
        "WHERE 9223372036854773807 + id > 0",
    ]

    def outcome(client, query):
        try:
            rows = client.rows(query)
        except pymysql.MySQLError as error:
            assert error.args[0] == 1690, query
            return error.args
        return rows, client.rows("SHOW WARNINGS"), client.rows("SHOW COUNT(*) WARNINGS")

    for shape, condition in itertools.product(shapes, conditions):
        query = shape.format(condition)
        assert outcome(pushing, query) == outcome(plain, query), query


def test_partial_groups_survive_a_spill(connect):
    client = connect()
    fill(client)
    client.execute("SET tidb_mem_quota_query = 1048576")
    query = "SELECT CONCAT(pad, pad, pad, id % 2048) AS k, COUNT(*), SUM(id) FROM t GROUP BY k"
    assert any("disk:" in line["execution info"] for line in client.records(f"EXPLAIN ANALYZE {query}"))
    assert results_received(client, query) > 0
    assert sorted(row[1:] for row in client.rows(query)) == [(2, 2 * i + 2048) for i in range(1, 2049)]


def job_threads_running(nodes):
    stats = [(task / "stat").read_text() for node in nodes for task in Path(f"/proc/{node.pid}/task").iterdir()]
    return sum("(shoal-jobs) R" in stat for stat in stats)


@pytest.mark.parametrize("way", ["kill", "timeout"])
def test_a_stopped_query_stops_on_the_kvnodes(cluster, connect, way):
    client, other = connect(), connect()
    fill(client)
    kvnodes = cluster.role("kvnode")
    connection_id = client.value("SELECT CONNECTION_ID()")
    client.execute("SET max_execution_time = %s", 1000 if way == "timeout" else 0)
    errors = []
    query = threading.Thread(target=lambda: errors.append(client.error(SLOW_QUERY)))
    query.start()
    if way == "kill":
        wait_for(lambda: job_threads_running(kvnodes), "the work to reach a kvnode")
        assert other.value("SELECT COUNT(*) FROM t WHERE g = 1 AND pad <> ''") == 586
        other.execute(f"KILL QUERY {connection_id}")
    query.join()
    assert errors == [1317 if way == "kill" else 3024]

    def is_idle():
        return not any(time.sleep(0.02) or job_threads_running(kvnodes) for _ in range(10))

    wait_for(is_idle, "the kvnodes to stop, minutes before the query would end", 10)


def test_a_stream_survives_splits_and_lost_leaders(start_cluster):
    cluster = start_cluster()
    with cluster.connect() as admin, cluster.connect() as reader:
        # Larger than all the buffers on its way, so most is still unread when the faults come.
        fill(admin, pad=10)
        admin.execute("SPLIT TABLE t BY (3000)")
        cursor = reader.connection.cursor(pymysql.cursors.SSCursor)
        cursor.execute("SELECT id, REPEAT(pad, 1500) FROM t WHERE digits <> '5' ORDER BY id")
        ids = [cursor.fetchone()[0]]
        admin.execute("DELETE FROM t WHERE id % 500 = 0")
        for round_number, node in enumerate(cluster.role("kvnode")):
            admin.execute(f"SPLIT TABLE t BY ({1500 + round_number}), ({3500 + round_number})")
            node.kill()
            ids += [row[0] for row in cursor.fetchmany(1100)]
            node.start()
            admin.execute("UPDATE t SET g = g + 1 WHERE id % 250 = 1")
        ids += [row[0] for row in cursor.fetchall()]
        assert ids == [i for i in range(1, ROWS + 1) if i != 5]


def test_aggregates_count_each_row_once_while_regions_split(connect):
    client, admin = connect(), connect(1)
    fill(client)

    def disturb():
        for at in range(200, ROWS, 200):
            admin.execute(f"SPLIT TABLE t BY ({at})")
            admin.execute(f"UPDATE t SET g = g + IF(id = {at}, 1, -1) WHERE id IN ({at}, {ROWS - at})")

    admin.execute("SET tidb_wait_split_region_finish = OFF")
    splitter = threading.Thread(target=disturb)
    splitter.start()
    totals = set()
    while not totals or splitter.is_alive():
        totals |= set(client.rows("SELECT COUNT(*), SUM(id), SUM(g) FROM t WHERE pad <> ''"))
    assert totals == {(ROWS, ROWS * (ROWS + 1) // 2, sum(i % 7 for i in range(1, ROWS + 1)))}
    assert len(client.rows("SHOW TABLE t REGIONS")) > 20


def test_a_computed_year_stays_a_number_when_an_index_holds_it(connect):
    """MySQL's own answer changes with this index, so no golden script can say it."""
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, y YEAR, g YEAR AS (COALESCE(y)) STORED, KEY (g))")
    client.execute("INSERT INTO t (id, y) VALUES (1, 1999), (2, 2024)")
    assert client.rows("SELECT id FROM t WHERE COALESCE(y) > 30 ORDER BY id") == [(1,), (2,)]
    assert client.rows("SELECT id FROM t WHERE g < 30 ORDER BY id") == [(1,), (2,)]
