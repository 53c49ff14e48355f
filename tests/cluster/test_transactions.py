"""Transactions, with the two parties on different sqlnodes."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor, wait

import pymysql
import pytest

from harness.cluster import CLIENT_ERRORS, wait_for


@pytest.fixture
def pair(connect):
    """Two connections, and a table with two rows."""
    a, b = connect(0), connect(1)
    a.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT, KEY (n))")
    a.execute("INSERT INTO t VALUES (1, 10), (2, 20)")
    return a, b


def numbers(client):
    return [n for (n,) in client.rows("SELECT n FROM t ORDER BY id")]


def error_of(future):
    return future.exception().args[0] if future.exception() else 0


def test_writes_show_at_the_commit_and_not_before(pair):
    a, b = pair
    a.execute("BEGIN")
    a.execute("UPDATE t SET n = 11 WHERE id = 1")
    assert (numbers(a), numbers(b), b.value("SELECT n FROM t WHERE id = 1")) == ([11, 20], [10, 20], 10)
    a.execute("COMMIT")
    assert (b.value("SELECT n FROM t WHERE id = 1"), numbers(b)) == (11, [11, 20])


def test_the_first_plain_read_fixes_the_snapshot(pair):
    a, b = pair
    a.execute("BEGIN")
    a.execute("SELECT * FROM t WHERE id = 1 FOR UPDATE")
    b.execute("UPDATE t SET n = 21 WHERE id = 2")
    assert numbers(a) == [10, 21]
    b.execute("UPDATE t SET n = 22 WHERE id = 2")
    assert numbers(a) == [10, 21]
    assert a.value("SELECT n FROM t WHERE id = 2 FOR UPDATE") == 22
    a.execute("UPDATE t SET n = n + 1 WHERE id = 2")
    assert numbers(a) == [10, 23]


def test_a_consistent_snapshot_starts_at_once(pair):
    a, b = pair
    a.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    b.execute("DELETE FROM t")
    a.execute("UNLOCK TABLES")
    assert numbers(a) == [10, 20] and a.value("SELECT @@tidb_current_ts") > 0


def test_read_committed_has_a_snapshot_for_each_statement(pair):
    a, b = pair
    a.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
    for expected in ([11, 21], [11, 21]):  # the second transaction is back at REPEATABLE READ
        a.execute("BEGIN")
        numbers(a)
        b.execute("UPDATE t SET n = n + 1")
        assert numbers(a) == expected
        a.execute("COMMIT")


def test_serializable_is_refused(pair):
    a, _ = pair
    assert a.error("SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE") == 1235
    assert a.error("SET GLOBAL transaction_isolation = 3") == 1235
    assert a.value("SELECT @@transaction_isolation") == "REPEATABLE-READ"


def test_a_lock_timeout_undoes_the_statement_alone(pair):
    a, b = pair
    a.execute("BEGIN")
    a.execute("SELECT * FROM t WHERE id = 2 FOR UPDATE")
    b.execute("SET innodb_lock_wait_timeout = 1")
    b.execute("BEGIN")
    b.execute("INSERT INTO t VALUES (3, 30)")
    assert b.error("UPDATE t SET n = 0") == 1205
    assert b.error("SELECT * FROM t WHERE id = 2 FOR UPDATE NOWAIT") == 3572
    assert b.rows("SELECT id FROM t ORDER BY id FOR UPDATE SKIP LOCKED") == [(1,), (3,)]
    b.execute("COMMIT")
    assert numbers(b) == [10, 20, 30]


def test_a_deadlock_rolls_one_transaction_back(pair):
    a, b = pair
    for client, own in ((a, 1), (b, 2)):
        client.execute("BEGIN")
        client.execute("UPDATE t SET n = %s WHERE id = %s", own, own)
    with ThreadPoolExecutor() as pool:
        tries = [
            pool.submit(c.execute, "UPDATE t SET n = %s WHERE id = %s", own, 3 - own) for c, own in ((a, 1), (b, 2))
        ]
    errors = [error_of(future) for future in tries]
    assert sorted(errors) == [0, 1213]
    a.execute("COMMIT")
    b.execute("COMMIT")
    assert numbers(a) == [errors.index(0) + 1] * 2


def test_a_disconnect_rolls_back(pair):
    a, b = pair
    a.execute("BEGIN")
    a.execute("UPDATE t SET n = 0")
    a.close()
    b.execute("UPDATE t SET n = n + 1")
    assert numbers(b) == [11, 21]


def test_a_hot_row_in_autocommit_loses_no_update_and_repeats_no_effect(pair, connect):
    def add(client):
        client.execute("SET @runs = 0")
        for _ in range(25):
            client.execute("UPDATE t SET n = n + 1 + 0 * (@runs := @runs + 1) WHERE id = 1")
        return client.value("SELECT @runs")

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(add, [connect(i % 2) for i in range(4)])) == [25] * 4
    assert numbers(pair[0]) == [110, 20]


def test_transfers_keep_their_sum(pair, connect):
    def transfer(client):
        for turn in range(15):
            try:
                client.execute("BEGIN")
                assert sum(numbers(client)) == 30
                client.execute("UPDATE t SET n = n + 1 WHERE id = %s", 1 + turn % 2)
                client.execute("UPDATE t SET n = n - 1 WHERE id = %s", 2 - turn % 2)
                client.execute("COMMIT")
            except pymysql.MySQLError as error:
                assert error.args[0] == 1213

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(transfer, [connect(i % 2) for i in range(4)]))
    assert sum(numbers(pair[0])) == 30


def test_an_optimistic_transaction_fails_at_its_commit(pair):
    a, b = pair
    a.execute("BEGIN OPTIMISTIC")
    a.execute("UPDATE t SET n = n + 1 WHERE id = 1")
    b.execute("UPDATE t SET n = 50 WHERE id = 1")
    assert a.error("COMMIT") == 9007
    assert numbers(a) == [50, 20]


def test_a_transaction_sees_a_new_table_and_outlives_changes_to_others(pair):
    a, b = pair
    b.execute("CREATE TABLE other (n INT)")
    a.execute("BEGIN")
    a.execute("INSERT INTO t VALUES (3, 30)")
    numbers(a)
    b.execute("ALTER TABLE other ADD KEY (n)")
    b.execute("CREATE TABLE fresh (id INT PRIMARY KEY)")
    a.execute("INSERT INTO fresh VALUES (1)")
    a.execute("INSERT INTO other VALUES (1)")
    assert a.rows("SELECT * FROM fresh") == [(1,)]
    assert a.error("SELECT * FROM other") == 1412
    a.execute("COMMIT")
    assert (numbers(b), b.rows("SELECT * FROM fresh")) == ([10, 20, 30], [(1,)])
    b.execute("ADMIN CHECK TABLE other")


@pytest.mark.parametrize("write", ["INSERT INTO t VALUES (3, 30)", "UPDATE t SET n = 0"])
def test_a_write_under_an_old_definition_does_not_commit(pair, write):
    a, b = pair
    a.execute("BEGIN")
    a.execute(write)
    b.execute("ALTER TABLE t ADD m INT DEFAULT 1, ADD KEY (m)")
    assert a.error("COMMIT") == 8028
    assert numbers(b) == [10, 20]
    b.execute("ADMIN CHECK TABLE t")


def test_autocommit_never_uses_a_stale_schema(pair):
    a, b = pair
    a.execute("CREATE VIEW v AS SELECT n FROM t WHERE id = 1")
    assert b.rows("SELECT * FROM t WHERE id = 1") == [(1, 10)] and b.value("SELECT * FROM v") == 10
    a.execute("CREATE OR REPLACE VIEW v AS SELECT n FROM t WHERE id = 2")
    assert b.value("SELECT * FROM v") == 20
    a.execute("ALTER TABLE t ADD m INT DEFAULT 5")
    assert b.rows("SELECT * FROM t WHERE id = 1") == [(1, 10, 5)]
    a.execute("TRUNCATE t")
    assert b.rows("SELECT * FROM t WHERE id = 1") == []
    a.execute("RENAME TABLE t TO u")
    assert b.error("SELECT * FROM t WHERE id = 1") == 1146


@pytest.mark.parametrize(
    "definition, change, statement",
    [
        ("(id TINYINT PRIMARY KEY, n INT)", "MODIFY id INT", "UPDATE s SET n = 1 WHERE id = 300"),
        ("(id TINYINT PRIMARY KEY, n INT)", "MODIFY id INT", "SELECT * FROM s WHERE id = 300 FOR UPDATE"),
        ("(id TINYINT PRIMARY KEY, n INT)", "MODIFY id INT", "INSERT INTO s VALUES (301, 0)"),
        ("(id INT PRIMARY KEY, n INT, CONSTRAINT c CHECK (id < 9))", "DROP CHECK c", "INSERT IGNORE s VALUES (301, 0)"),
        (
            "(id INT PRIMARY KEY, n INT) PARTITION BY RANGE (id) (PARTITION p0 VALUES LESS THAN (9))",
            "ADD PARTITION (PARTITION p1 VALUES LESS THAN (999))",
            "DELETE FROM s WHERE id > 99",
        ),
    ],
)
def test_a_statement_that_would_ask_no_store_learns_of_a_change(pair, definition, change, statement):
    a, b = pair
    a.execute(f"CREATE TABLE s {definition}")
    a.execute("BEGIN")
    a.execute("UPDATE t SET n = 0")
    b.execute(f"ALTER TABLE s {change}")
    b.execute("INSERT INTO s VALUES (300, 0)")
    assert a.execute(statement) == 1
    a.execute("COMMIT")


def test_a_read_of_a_key_that_could_not_exist_learns_of_a_change(pair):
    a, b = pair
    a.execute("CREATE TABLE s (id INT PRIMARY KEY) PARTITION BY LIST (id) (PARTITION p0 VALUES IN (0))")
    for key in range(1, 20):
        assert a.rows(f"SELECT * FROM s WHERE id = {key}") == []
        b.execute(f"ALTER TABLE s ADD PARTITION (PARTITION p{key} VALUES IN ({key}))")
        b.execute(f"INSERT INTO s VALUES ({key})")
        assert a.rows(f"SELECT * FROM s WHERE id = {key}") == [(key,)]


def test_a_transaction_sees_a_changed_view_and_sequence(pair):
    a, b = pair
    a.execute("CREATE VIEW v AS SELECT n FROM t WHERE id = 1")
    a.execute("CREATE SEQUENCE s")
    a.execute("BEGIN")
    numbers(a)
    b.execute("CREATE OR REPLACE VIEW v AS SELECT n FROM t WHERE id = 2")
    assert a.value("SELECT * FROM v") == 20
    b.execute("ALTER SEQUENCE s RESTART WITH 500")
    assert a.value("SELECT NEXTVAL(s)") == 500
    b.execute("ALTER TABLE t ADD m INT")
    assert (a.value("SELECT * FROM v"), a.value("SELECT NEXTVAL(s)"), numbers(a)) == (20, 501, [10, 20])


def test_a_locking_read_with_a_plain_one_of_the_same_table(pair):
    a, b = pair
    query = "SELECT (SELECT n FROM t AS plain WHERE plain.id = 2) FROM t WHERE id = 1 FOR UPDATE"
    a.execute("SET TRANSACTION ISOLATION LEVEL READ COMMITTED")
    a.execute("BEGIN")
    numbers(a)
    b.execute("UPDATE t SET n = 21 WHERE id = 2")
    assert a.value(query) == 21
    a.execute("BEGIN")
    numbers(a)
    b.execute("ALTER TABLE t MODIFY n VARCHAR(9)")
    assert a.error(query) == 1412


@pytest.mark.parametrize("filler_rows", [0, 12], ids=["buffered", "streamed"])
@pytest.mark.parametrize(
    "others, own, seen",
    [
        ("UPDATE u SET v = 6", "INSERT INTO u VALUES (2, 5)", [(1, 5), (2, 5)]),
        ("DELETE FROM u", "INSERT INTO u VALUES (2, 5)", [(1, 5), (2, 5)]),
        ("REPLACE INTO u VALUES (2, 5)", "UPDATE u SET v = 7", [(1, 5), (2, 7)]),
        ("REPLACE INTO u VALUES (2, 5)", "DELETE FROM u", [(1, 5)]),
    ],
)
@pytest.mark.parametrize("column", ["INT", "INT NOT NULL"])
def test_a_snapshot_keeps_the_row_whose_unique_value_was_taken_over(pair, others, own, seen, filler_rows, column):
    a, b = pair
    a.execute(f"CREATE TABLE u (id INT PRIMARY KEY, v {column}, UNIQUE KEY (v))")
    a.execute("CREATE TABLE filler (id INT PRIMARY KEY, b LONGBLOB)")
    a.execute("INSERT INTO u VALUES (1, 5)")
    a.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    b.execute(others)
    a.execute(own)
    for row_id in range(filler_rows):
        a.execute(f"INSERT INTO filler VALUES ({row_id}, REPEAT('x', 1000000))")
    assert a.rows("SELECT * FROM u IGNORE INDEX (v) ORDER BY id") == seen
    assert a.rows("SELECT * FROM u FORCE INDEX (v) WHERE v > 0 ORDER BY v, id") == seen
    assert a.rows("SELECT * FROM u FORCE INDEX (v) WHERE v > 0 ORDER BY v DESC, id DESC") == seen[::-1]
    for order, sign in [("v, id DESC", 1), ("v DESC, id", -1)]:
        assert a.rows(f"SELECT * FROM u FORCE INDEX (v) ORDER BY {order}") == sorted(
            seen, key=lambda row: (sign * row[1], -sign * row[0])
        )
    assert a.rows("SELECT * FROM u WHERE v = 5 ORDER BY id") == [row for row in seen if row[1] == 5]
    assert a.rows("SELECT * FROM u WHERE v = 5 ORDER BY -id") == [row for row in seen[::-1] if row[1] == 5]
    a.execute("COMMIT")
    b.execute("ADMIN CHECK TABLE u")


def test_a_split_does_not_part_a_parent_from_its_shares(connect):
    client = connect()
    client.execute("CREATE TABLE parent (id INT PRIMARY KEY, u BIGINT, UNIQUE KEY u (u))")
    client.execute("CREATE TABLE child (u BIGINT, FOREIGN KEY (u) REFERENCES parent (u))")
    key = 2**49 + 15  # the last of the even points is this key and a zero byte
    client.execute(f"INSERT INTO parent VALUES (1, {key})")
    client.execute(f"SPLIT TABLE parent INDEX u BETWEEN (0) AND ({17 * 2**45 + 15}) REGIONS 17")
    assert client.execute(f"INSERT INTO child VALUES ({key})") == 1


@pytest.mark.skipif(not os.environ.get("SHOAL_LONG_TESTS"), reason="waits out the sqlnode's patience")
def test_a_commit_of_unknown_outcome_closes_the_connection(start_cluster):
    cluster = start_cluster("--kv", "1")
    with cluster.connect() as client:
        client.execute("CREATE TABLE t (id INT PRIMARY KEY)")
        client.execute("BEGIN")
        client.execute("INSERT INTO t VALUES (1)")
        cluster.role("kvnode")[0].send(signal.SIGSTOP)
        assert client.error("COMMIT") in CLIENT_ERRORS
    assert "outcome of the commit is unknown" in cluster.role("sqlnode")[0].log.read_text()


def test_a_write_that_cannot_confirm_its_reads_leaves_none_in_variables(pair):
    """An autocommit write may read what is never committed. Any other failure keeps the variables, as in MySQL."""
    a, b = pair
    update = "UPDATE t SET n = n + 1 WHERE (@seen := n) > 0 AND (@new := 'set') = 'set'"
    b.execute("BEGIN")
    b.execute("SELECT * FROM t FOR UPDATE")
    a.execute("SET @seen = 'before'")
    connection_id = a.value("SELECT CONNECTION_ID()")
    with ThreadPoolExecutor() as pool:
        killed = pool.submit(a.execute, update)
        running = "SELECT info FROM information_schema.processlist WHERE id = %s"
        wait_for(lambda: b.value(running, connection_id) == update, "the update to start")
        assert not wait([killed], timeout=0.5).done
        b.execute(f"KILL QUERY {connection_id}")
        assert error_of(killed) == 1317
    assert a.rows("SELECT @seen, @new") == [("before", None)]

    a.execute("SET innodb_lock_wait_timeout = 1")
    assert a.error(update) == 1205
    assert a.rows("SELECT @seen IN (10, 20), @new") == [(1, "set")]

    b.execute("ROLLBACK")
    a.execute("SET @count = 0")
    assert a.error("INSERT INTO t VALUES (3, @count := @count + 1), (1, 0)") == 1062
    assert (a.value("SELECT @count"), numbers(a)) == (1, [10, 20])
