"""What golden scripts cannot show of queries: the choice of plan, spilling, limits, and races."""

import re
import threading

import pytest

from harness import queries
from harness.cluster import wait_for

SMALLEST_QUOTA = 1 << 20


def fill(client, table, count, columns):
    client.execute(f"SET cte_max_recursion_depth = {count}")
    numbers = f"WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
    client.execute(f"INSERT INTO {table} {numbers} SELECT {columns} FROM n")


def outline(client, sql):
    """The plan's operators from the top down, each scan with its index, and none repeated for a kvnode."""
    client.execute("SET shoal_enable_pushdown = OFF")
    return " ".join(
        re.search(r"[A-Za-z_]+", row["id"])[0]
        + "".join(f":{name}" for name in re.findall(r"index:(\w+)", row["access object"]))
        for row in client.records(f"EXPLAIN FORMAT='brief' {sql}")
    )


LOOKUP = "IndexLookUp IndexRangeScan:ab TableRowIDScan"
PLANS = {
    "SELECT c FROM t WHERE id = 1": "Point_Get",
    "SELECT c FROM t WHERE id = '1'": "Point_Get",
    "SELECT c FROM t WHERE u IN (1, 2)": "Batch_Point_Get:u",
    "SELECT c FROM t WHERE id BETWEEN 1 AND 9 OR id > 99": "TableReader TableRangeScan",
    "SELECT id, b FROM t WHERE a = 1 AND b > 2": "IndexReader IndexRangeScan:ab",
    "SELECT c FROM t WHERE (a, b) IN ((1, 2), (3, 4))": LOOKUP,
    "SELECT c FROM t WHERE a = 1 OR u = 2": f"IndexMerge {LOOKUP} Selection Point_Get:u",
    "SELECT c FROM t WHERE b = 1": "Selection TableReader TableFullScan",
    "SELECT c FROM t IGNORE INDEX (ab) WHERE a = 1": "Selection TableReader TableFullScan",
    "SELECT c FROM t FORCE INDEX (ab) WHERE a <> 1": LOOKUP,
    "SELECT c FROM t WHERE a = 1 ORDER BY b DESC, id DESC LIMIT 3": f"Limit {LOOKUP}",
    "SELECT c FROM t ORDER BY c LIMIT 3": "Limit TopN TableReader TableFullScan",
    "SELECT MAX(b) FROM t WHERE a = 1": "StreamAgg Limit IndexReader IndexRangeScan:ab",
    "SELECT b, a, COUNT(*) FROM t GROUP BY b, a": "StreamAgg IndexReader IndexFullScan:ab",
    "SELECT c FROM (SELECT id + 1 AS k, id, c FROM t) d WHERE id = 1": "Point_Get",
    "SELECT y.c FROM t x, t y WHERE x.a = y.a AND y.c = x.c AND x.id = 1": f"IndexJoin Point_Get {LOOKUP}",
    "SELECT x.c FROM t x LEFT JOIN t y ON y.b = x.a WHERE y.id = 1": f"IndexJoin Point_Get {LOOKUP}",
    "SELECT x.id FROM t x JOIN t y USING (c)": "HashJoin TableReader TableFullScan TableReader TableFullScan",
    "SELECT c FROM t WHERE a IN (SELECT b FROM t WHERE id IN (1, 2))": f"IndexJoin HashAgg Batch_Point_Get {LOOKUP}",
    "SELECT c FROM t x WHERE id = 1 AND NOT EXISTS (SELECT 1 FROM t WHERE id = x.a)": "IndexJoin Point_Get Point_Get",
    "SELECT COUNT(*) FROM t": "StreamAgg IndexReader IndexFullScan:u",
    "UPDATE t SET c = 1 WHERE id = 1": "Update SelectLock Point_Get",
}


def test_plans_use_what_the_indexes_offer(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, c INT, u INT, KEY ab (a, b), UNIQUE u (u))")
    assert {sql: outline(client, sql) for sql in PLANS} == PLANS


def test_statistics_steer_plans_on_every_sqlnode(connect):
    client, other = connect(0), connect(1)
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, c INT, KEY ab (a, b))")
    fill(client, "t", 500, "i, IF(i <= 450, 0, i), i, i")
    common, rare = "SELECT c FROM t WHERE a = 0", "SELECT c FROM t WHERE a = 499"
    assert outline(client, common) == LOOKUP
    assert [row["Msg_text"] for row in client.records("ANALYZE TABLE t")] == ["OK"]
    assert (outline(client, common), outline(client, rare)) == ("Selection TableReader TableFullScan", LOOKUP)
    other.execute("PREPARE s FROM %s", f"EXPLAIN {common}")
    wait_for(lambda: "TableReader" in other.rows("EXECUTE s")[0][0], "the other sqlnode to use the statistics", 20)
    client.execute("CREATE TABLE u SELECT * FROM t WHERE id <= 20")
    client.execute("ANALYZE TABLE u")
    assert float(other.records("EXPLAIN SELECT * FROM u x, u y")[0]["estRows"]) == 400

    def estimated_rows():
        return float(client.records("EXPLAIN SELECT c FROM t")[0]["estRows"])

    assert estimated_rows() == 500
    fill(client, "t", 1500, "i + 500, i, i, i")
    wait_for(lambda: estimated_rows() == 2000, "the statistics to be gathered again")


@pytest.mark.parametrize("seed", [1, 2])
def test_indexes_and_statistics_change_no_result(connect, database, seed):
    plain, indexed = connect(), connect()
    plain.execute(f"CREATE DATABASE {database}_plain")
    plain.execute(f"USE {database}_plain")
    for client in plain, indexed:
        for statement in queries.schema(seed, with_indexes=client is indexed):
            client.execute(statement)
    if seed % 2:
        indexed.execute(f"ANALYZE TABLE {', '.join(queries.TABLES)}")
    generator = queries.Queries(seed)
    for _ in range(100):
        sql = generator.query()
        assert indexed.rows(sql) == plain.rows(sql), sql
    plain.execute(f"DROP DATABASE {database}_plain")


def test_spilling_changes_no_result(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, k INT, pad VARCHAR(999), KEY (k))")
    fill(client, "t", 2400, "i, i % 2, IF(i % 100 = 0, NULL, RPAD(i * 7919 % 1801, 900, 'x'))")
    client.execute("CREATE VIEW pads AS SELECT pad FROM t")
    spilled = [
        "SELECT id FROM t ORDER BY pad DESC, id",
        "SELECT MIN(id), COUNT(*) FROM t GROUP BY pad ORDER BY 1",
        "SELECT COUNT(*), SUM(CRC32(pad)) FROM (SELECT DISTINCT pad FROM t) d",
        "SELECT x.id, y.id FROM t x LEFT JOIN t y ON x.pad = y.pad AND x.id < y.id ORDER BY 1, 2",
        "SELECT x.id, y.id FROM t x LEFT JOIN t y ON x.pad = y.pad WHERE x.id % 3 > 0 ORDER BY 1, 2",
        "SELECT id FROM t x WHERE NOT EXISTS (SELECT 1 FROM t WHERE pad = x.pad AND id <> x.id) ORDER BY 1",
        "SELECT COUNT(*), SUM(CRC32(pad)) FROM (SELECT pad FROM t INTERSECT SELECT pad FROM t WHERE k) d",
        "SELECT COUNT(*), SUM(CRC32(pad)) FROM "
        "(TABLE pads EXCEPT ALL SELECT pad FROM t WHERE id < 900 EXCEPT SELECT pad FROM t WHERE id % 7 = 0) d",
        "SELECT COUNT(*), SUM(CRC32(pad)) FROM (TABLE pads INTERSECT ALL TABLE pads INTERSECT ALL TABLE pads) d",
        "SELECT COUNT(DISTINCT pad), COUNT(DISTINCT pad, k), SUM(DISTINCT id % 1000), COUNT(*) FROM t",
        "SELECT id % 3, COUNT(DISTINCT pad), AVG(DISTINCT id DIV 2) FROM t GROUP BY 1 ORDER BY 1",
        "SELECT k, COUNT(DISTINCT pad) FROM t GROUP BY k WITH ROLLUP",
        "SELECT pad, COUNT(*) OVER () FROM t",
        "SELECT id, pad, RANK() OVER w, CUME_DIST() OVER w, LAG(pad, 700) OVER w, LEAD(pad, 9, pad) OVER w, "
        "NTH_VALUE(pad, 1000) OVER w, LAST_VALUE(pad) OVER w, MIN(pad) OVER (w ROWS 40 PRECEDING), "
        "SUM(CRC32(pad)) OVER (w RANGE BETWEEN 3 PRECEDING AND 2 FOLLOWING) "
        "FROM t WINDOW w AS (PARTITION BY k ORDER BY id DIV 300) ORDER BY id",
    ]
    others = [
        "SELECT x.id, SUM(CRC32(y.pad)) FROM t x JOIN t y ON y.k = x.k WHERE x.id < 3 GROUP BY 1 ORDER BY 1",
        "SELECT id, (SELECT MAX(id) FROM t WHERE pad = x.pad) FROM t x WHERE id < 4 ORDER BY 1",
        "SELECT id, pad FROM t ORDER BY id FOR UPDATE",
    ]
    in_memory = {sql: client.rows(sql) for sql in spilled + others}
    client.execute(f"SET tidb_mem_quota_query = {SMALLEST_QUOTA}")
    for sql, rows in in_memory.items():
        assert client.rows(sql) == rows, sql
    for sql in spilled:
        assert any("disk:" in row["execution info"] for row in client.records(f"EXPLAIN ANALYZE {sql}")), sql

    assert client.error("SELECT JSON_LENGTH(JSON_ARRAYAGG(pad) OVER ()) FROM t") == 8175
    assert client.error("UPDATE t x JOIN t y USING (id) SET x.id = -y.id") == 8175
    assert client.value("SELECT MIN(id) FROM t") == 1
    assert client.execute("UPDATE t SET id = -id") == 2400
    assert client.rows("SELECT MIN(id), MAX(id) FROM t") == [(-2400, -1)]
    assert client.execute("UPDATE t SET k = k + 1") == 2400


def test_an_index_serves_joins_without_plain_equalities(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, c INT, KEY a (a))")
    fill(client, "t", 2000, "i, i, i")
    client.execute("ANALYZE TABLE t")
    for condition in "y.id BETWEEN x.c AND x.c + 2", "y.a <=> x.c", "y.id = x.c OR y.a = x.c":
        plan = outline(client, f"SELECT y.c FROM t x JOIN t y ON {condition} WHERE x.id < 50")
        assert plan.startswith("Apply") and "FullScan" not in plan, plan
    plan = outline(client, "SELECT y.c FROM t x LEFT JOIN t y ON y.id = x.a ORDER BY x.c LIMIT 5")
    assert plan == "Limit TopN IndexJoin Limit TopN TableReader TableFullScan Point_Get"


def test_reads_skip_what_cannot_change_the_result(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT NOT NULL, b INT NOT NULL, KEY (a), KEY (b, a))")
    fill(client, "t", 6000, "i, i % 4, i DIV 3")
    client.execute("ANALYZE TABLE t")
    for sql, expected in {
        "SELECT COUNT(*) FROM (SELECT DISTINCT a FROM t FORCE INDEX (a)) d": 4,
        "SELECT COUNT(*) FROM t x WHERE id < 9 AND EXISTS (SELECT 1 FROM t WHERE a = x.id)": 3,
        "SELECT COUNT(*) FROM t x WHERE id < 200 AND id NOT IN (SELECT a FROM t)": 196,
        "SELECT SUM(EXISTS (SELECT 1 FROM t WHERE a = x.id)) FROM t x WHERE id < 200": 3,
        "SELECT SUM(b IN (SELECT id FROM t)) FROM t WHERE id < 9": 6,
    }.items():
        assert client.value(sql) == expected
        summary = "SELECT SUM_ROWS_EXAMINED FROM information_schema.STATEMENTS_SUMMARY WHERE QUERY_SAMPLE_TEXT = %s"
        assert client.value(summary, sql) < 1000, sql
    many = ", ".join(map(str, range(500)))
    listed = f"SELECT y.id FROM t x STRAIGHT_JOIN t y FORCE INDEX (b) ON y.b = x.id WHERE x.id < 9 AND y.a IN ({many})"
    assert outline(client, listed) == "IndexJoin TableReader TableRangeScan Selection IndexReader IndexRangeScan:b"


def test_correlated_lookups_share_their_reads(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, a INT, c INT, KEY (a))")
    client.execute("CREATE TABLE u (id INT PRIMARY KEY)")
    fill(client, "t", 1000, "i, i DIV 2, i")
    client.execute("CREATE TABLE e (k INT, at INT, PRIMARY KEY (k, at))")
    fill(client, "e", 4000, "i % 4, i")
    client.execute("ANALYZE TABLE e")
    for sql in [
        "SELECT (SELECT SUM(c) FROM t WHERE id BETWEEN x.c AND x.c + 2) FROM t x",
        "SELECT at FROM t x STRAIGHT_JOIN e ON k = x.id % 4 AND at > x.c AND at < x.c + 9",
        "SELECT EXISTS (SELECT 1 FROM e WHERE k = x.id) FROM t x",
        "SELECT (SELECT SUM(c) FROM t WHERE a = x.id) FROM t x",
        "SELECT (SELECT c FROM t WHERE a = x.id ORDER BY id DESC LIMIT 1) FROM t x",
        "SELECT (SELECT MAX(z.c) FROM t y JOIN t z ON z.id = y.c WHERE y.a = x.id) FROM t x",
        "SELECT id FROM t x WHERE c = 1 OR EXISTS (SELECT 1 FROM t WHERE id = x.c + 1)",
        "SELECT y.c FROM t x, LATERAL (SELECT c FROM t WHERE a = x.id LIMIT 1) y",
        "UPDATE t x SET c = (SELECT COUNT(*) FROM u WHERE id = x.id)",
    ]:
        lines = client.records(f"EXPLAIN ANALYZE {sql}")
        [position] = [i for i, line in enumerate(lines) if "Prefetch" in line["id"]]
        asked, read = (int(re.search(r"loops:(\d+)", line["execution info"])[1]) for line in lines[position:][:2])
        assert asked >= 999 and read <= 4, sql


def test_a_region_is_scanned_in_parts(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    fill(client, "t", 50000, "i")
    client.execute("ANALYZE TABLE t")
    assert client.rows("SELECT COUNT(*), SUM(id) FROM t") == [(50000, 50000 * 50001 // 2)]
    for direction, step in ("ASC", 1), ("DESC", -1):
        found = client.rows(f"SELECT id FROM t WHERE id % 1000 = 1 ORDER BY id {direction}")
        assert found == [(i,) for i in range(1, 50000, 1000)][::step]
    reader = client.records("EXPLAIN ANALYZE SELECT COUNT(*) FROM t")[1]
    assert int(re.search(r"cop results:(\d+)", reader["execution info"])[1]) >= 3


def nested(template, depth, innermost):
    for _ in range(depth):
        innermost = template.format(innermost)
    return innermost


def test_statements_past_a_limit_are_refused(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    client.execute("INSERT INTO t VALUES (1)")

    def join(count):
        return "SELECT COUNT(*) FROM t t0 " + " ".join(f"JOIN t t{i} USING (id)" for i in range(1, count))

    assert (client.value(join(61)), client.error(join(62))) == (1, 1116)
    assert client.value(nested("SELECT ({}) FROM t", 63, "SELECT 1")) == 1
    assert client.error(nested("SELECT ({}) FROM t", 64, "SELECT 1")) == 1473
    windows = ", ".join(f"RANK() OVER (ORDER BY id + {i}) AS r{i}" for i in range(100))
    assert client.error(nested(f"SELECT id, {windows} FROM ({{}}) d", 10, "SELECT id FROM t")) == 1436
    assert client.error(f"SELECT {nested('(({}, id) < (id, 2))', 40, 'id')} FROM t") == 1436
    assert client.value(f"SELECT id FROM t WHERE {' AND '.join(f'id <> {i}' for i in range(2, 10000))}") == 1


def test_a_long_query_lets_others_run_and_can_be_killed(connect):
    client, other = connect(), connect()
    client.execute("CREATE TABLE t (id INT)")
    fill(client, "t", 500, "i")
    victim, errors = client.value("SELECT CONNECTION_ID()"), []
    endless = "SELECT COUNT(*) FROM t a, t b, t c, t d, t e"
    thread = threading.Thread(target=lambda: errors.append(client.error(endless)))
    thread.start()
    wait_for(lambda: any(row["Info"] == endless for row in other.records("SHOW PROCESSLIST")), "the query to start")
    other.execute(f"KILL QUERY {victim}")
    thread.join()
    assert errors == [1317]


def test_concurrent_updates_of_ranges_and_joins_lose_nothing(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, k INT, n INT, KEY (k))")
    fill(client, "t", 5, "i, 1, 0")
    updates = [
        "UPDATE t SET n = n + 1",
        "UPDATE t SET n = n + 1 WHERE k = 1",
        "UPDATE t SET n = n + 1 WHERE id IN (1, 2, 3, 4, 5)",
        "UPDATE t JOIN (SELECT 1 AS k UNION ALL SELECT 1) d USING (k) SET n = n + 1",
    ]

    def repeat(writer, sql):
        for _ in range(15):
            writer.execute(sql)

    threads = [threading.Thread(target=repeat, args=(connect(i % 2), sql)) for i, sql in enumerate(updates)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert client.rows("SELECT DISTINCT n FROM t") == [(60,)]
