"""Schema changes under load and under faults, and what golden scripts cannot say of regions and definitions."""

import contextlib
import itertools
import os
import random
import re
import signal
import struct
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness import kv
from harness.cluster import wait_for
from harness.preload import restart_with_library

IS_LONG = os.environ.get("SHOAL_LONG_TESTS") == "1"
ROWS = int(os.environ.get("SHOAL_SCHEMA_ROWS", 20000 if IS_LONG else 300))
SEED = int(os.environ.get("SHOAL_SEED", random.randrange(1 << 32)))
DUPLICATE, DEADLOCK, INTERRUPTED, SCHEMA_CHANGED, CANCELLED = 1062, 1213, 1317, 8028, 8214
COUNTS_DIFFER, ENTRIES_DIFFER, PD_TIMEOUT, UNAVAILABLE = 8003, 8223, 9001, 9005


def fill(client, rows):
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, u INT, v INT, KEY by_v (v))")
    for first in range(0, rows, 5000):
        ids = range(first, min(first + 5000, rows))
        client.execute("INSERT INTO t VALUES " + ",".join(f"({i},{i},{i})" for i in ids))


class Writer:
    """Changes its own share of the rows at random, and remembers what was acknowledged."""

    def __init__(self, client, share, ids, failures):
        self.client = client
        self.ids = ids
        self.failures = failures
        self.rows = {i: (i, i) for i in self.ids}
        self.random = random.Random(SEED + share)
        self.count = 0

    def change_a_row(self):
        row_id = self.random.choice(self.ids)
        u, v = row_id + self.ids.stop * self.random.randrange(100), self.random.randrange(100)
        if row_id not in self.rows:
            sql, row = f"INSERT INTO t (id, u, v) VALUES ({row_id}, {u}, {v})", (u, v)
        elif self.random.random() < 0.3:
            sql, row = f"DELETE FROM t WHERE id = {row_id}", None
        else:
            sql, row = f"UPDATE t SET u = {u}, v = v + 1 WHERE id = {row_id}", (u, self.rows[row_id][1] + 1)
        try:
            for statement in self.random.choice([[sql], ["BEGIN", sql, "COMMIT"]]):
                self.client.execute(statement)
        except pymysql.OperationalError as error:
            if error.args[0] not in self.failures:
                raise
            self.client.execute("ROLLBACK")
            return
        self.rows.pop(row_id, None)
        self.rows.update({row_id: row} if row else {})
        self.count += 1

    def run(self, stop):
        while not stop.is_set():
            self.change_a_row()


@contextlib.contextmanager
def writing(clients, checker, rows=ROWS, failures=(SCHEMA_CHANGED, DEADLOCK)):
    """On leaving, the table must hold just what was acknowledged, and its indexes must agree with it."""
    print("SHOAL_SEED", SEED)
    writers = [
        Writer(client, share, range(share, rows, len(clients)), failures) for share, client in enumerate(clients)
    ]
    stop = threading.Event()
    with ThreadPoolExecutor(len(writers)) as pool:
        runs = [pool.submit(writer.run, stop) for writer in writers]
        try:
            wait_for(lambda: all(writer.count for writer in writers) or any(run.done() for run in runs), "writes")
            yield
        finally:
            stop.set()
        for run in runs:
            run.result()
    checker.execute("ADMIN CHECK TABLE t")
    stored = {row_id: (int(u), int(v)) for row_id, u, v in checker.rows("SELECT id, u, v FROM t")}
    assert stored == {row_id: row for writer in writers for row_id, row in writer.rows.items()}


@contextlib.contextmanager
def stalled_job(client, blocker, observer, sql):
    """Starts a schema change, and keeps its backfill from ending by a lock on a row. Gives the job's id and result."""

    def find_job():
        [job, *_] = observer.records("ADMIN SHOW DDL JOBS")
        return job["SCHEMA_STATE"] == "write reorganization" and job["JOB_ID"]

    blocker.execute("BEGIN")
    blocker.execute("SELECT * FROM t WHERE id = -1 FOR UPDATE")
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(client.execute, sql)
        try:
            yield wait_for(find_job, "the backfill"), result
        finally:
            blocker.execute("ROLLBACK")


def job_state(client, job_id):
    return client.records("ADMIN SHOW DDL JOBS 50 WHERE job_id = %s", job_id)[0]["STATE"]


def definition(client, table="t"):
    return client.rows(f"SHOW CREATE TABLE {table}")[0][1]


def test_changes_are_right_under_writes_from_two_sqlnodes(connect):
    admin = connect()
    fill(admin, ROWS)
    with writing([connect(0), connect(1), connect(1)], admin):
        for change in [
            "ADD UNIQUE INDEX by_u (u), ADD COLUMN note CHAR(3) NOT NULL DEFAULT 'x' FIRST",
            "MODIFY v DECIMAL(12), ALTER INDEX by_u SHARD_BITS = 1",
            "DROP INDEX by_u, DROP COLUMN note",
            "PARTITION BY HASH (id) PARTITIONS 2",
        ]:
            admin.execute(f"ALTER TABLE t {change}")
            admin.execute("ADMIN CHECK TABLE t")


def test_an_index_on_an_expression_stays_right_under_writes(connect):
    admin = connect()
    fill(admin, ROWS)
    indexed, computed = (f"(SELECT SUM(id) FROM t WHERE CAST({text} AS SIGNED) < 50)" for text in ("v + 1", "1 + v"))
    with writing([connect(0), connect(1), connect(1)], admin):
        for change in "ADD INDEX by_next ((CAST(v + 1 AS SIGNED)))", "MODIFY v DECIMAL(12)", "DROP INDEX by_next":
            admin.execute(f"ALTER TABLE t {change}")
            admin.execute("ADMIN CHECK TABLE t")
            assert admin.value(f"SELECT {indexed} = {computed}") == 1


def test_a_backfill_finds_a_duplicate_in_another_round(connect):
    client = connect()
    fill(client, 2600)
    client.execute("UPDATE t SET u = 0 WHERE id = 2599")
    assert client.error("CREATE UNIQUE INDEX by_u ON t (u)") == DUPLICATE
    client.execute("DELETE FROM t WHERE id = 0")
    client.execute("CREATE UNIQUE INDEX by_u ON t (u)")
    assert client.records("ADMIN SHOW DDL JOBS 9 WHERE db_name = DATABASE()")[0]["ROW_COUNT"] == 2599
    client.execute("ADMIN CHECK TABLE t")


@pytest.mark.skipif(not IS_LONG, reason="takes over a thousand schema changes")
def test_a_sqlnode_catches_up_past_the_trimmed_changes(start_cluster):
    cluster = start_cluster("--sql", "2")
    client, late = cluster.connect(0), cluster.connect(1)
    fill(client, 1)
    client.execute("CREATE TABLE doomed (a INT)")
    assert late.rows("SELECT * FROM doomed") == []
    cluster.role("sqlnode")[1].send(signal.SIGSTOP)
    client.execute("DROP TABLE doomed")
    for number in range(1200):
        client.execute(f"CREATE OR REPLACE VIEW v AS SELECT id + {number} AS n FROM t")
    cluster.role("sqlnode")[1].send(signal.SIGCONT)
    assert late.value("SELECT n FROM v") == 1199
    assert late.error("SELECT * FROM doomed") == 1146


@pytest.mark.parametrize("error", [CANCELLED, INTERRUPTED])
def test_a_stopped_job_leaves_the_schema_as_it_was(connect, error):
    client, other = connect(0), connect(1)
    fill(client, 10)
    client.execute("INSERT INTO t VALUES (-1, -1, -1)")
    before, connection_id = definition(client), client.value("SELECT CONNECTION_ID()")
    with stalled_job(client, connect(1), other, "ALTER TABLE t MODIFY v CHAR(9), ADD UNIQUE (u)") as (job_id, result):
        assert definition(other) == before
        if error == CANCELLED:
            assert other.rows(f"ADMIN CANCEL DDL JOBS {job_id}") == [(job_id, "successful")]
        else:
            connect(0).execute(f"KILL QUERY {connection_id}")
        assert result.exception(60).args[0] == error
    assert job_state(other, job_id) == "rollback done"
    assert definition(other) == before
    other.execute("INSERT INTO t VALUES (20, 1, 1)")
    other.execute("ADMIN CHECK TABLE t")


def test_writers_convert_in_the_time_zone_of_the_job(connect):
    client, other = connect(0), connect(1)
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, at TIMESTAMP)")
    client.execute("INSERT INTO t VALUES (-1, NULL)")
    client.execute("SET time_zone = '+02:00'")
    other.execute("SET time_zone = '+05:00'")
    with stalled_job(client, connect(1), other, "ALTER TABLE t MODIFY at DATETIME") as (_, result):
        other.execute("INSERT INTO t VALUES (-2, NULL)")
        other.execute("UPDATE t SET at = '2024-01-01 12:00:00' WHERE id = -2")
    assert result.exception() is None
    assert other.value("SELECT HOUR(at) FROM t WHERE id = -2") == 9


def test_a_job_outlives_its_owner(start_cluster):
    cluster = start_cluster("--sql", "2")
    owner = cluster.role("sqlnode")[0]
    admin = cluster.connect(1)
    fill(admin, ROWS)

    def change_while(fault, sql):
        admin.execute("INSERT INTO t VALUES (-1, -1, -1)")
        blocker = cluster.connect(1)
        with stalled_job(cluster.connect(0), blocker, admin, sql) as (job_id, result):
            owner.send(fault)
            blocker.execute("ROLLBACK")
            wait_for(lambda: job_state(admin, job_id) == "synced", "the other sqlnode to finish the job", 600)
            owner.send(signal.SIGCONT)
            admin.execute("DELETE FROM t WHERE id = -1")
            return result.exception(60)

    with writing([cluster.connect(1), cluster.connect(1)], admin):
        assert change_while(signal.SIGSTOP, "ALTER TABLE t MODIFY v DECIMAL(12)") is None
        assert change_while(signal.SIGKILL, "ALTER TABLE t MODIFY v CHAR(12), ADD UNIQUE INDEX by_u (u)") is not None
    assert "`v` char(12)" in definition(admin) and "UNIQUE KEY `by_u`" in definition(admin)


def test_a_job_is_resumed_after_the_clock_of_pd_has_stepped_back(start_cluster):
    cluster = start_cluster("--kv", "1", "--sql", "2")
    pd, admin = cluster.role("pd")[0], cluster.connect(1)
    usual_argv = pd.argv
    restart_with_library(pd, "later_clock")
    fill(admin, 3)
    pd.argv = usual_argv
    pd.restart_with()
    admin.execute("INSERT INTO t VALUES (-1, -1, -1)")
    with stalled_job(cluster.connect(0), cluster.connect(1), admin, "ALTER TABLE t MODIFY v CHAR(9)") as (job_id, _):
        cluster.role("sqlnode")[0].kill()
    wait_for(lambda: job_state(admin, job_id) == "synced", "the other sqlnode to finish the job", 30)


@pytest.mark.skipif(not IS_LONG, reason="takes minutes, in an optimised build")
@pytest.mark.timeout(3600)
def test_a_million_rows_change_through_a_pause_and_a_death(start_cluster):
    rows = 1_000_000
    cluster = start_cluster("--sql", "3")
    admin = cluster.connect(0, read_timeout=1800)
    fill(admin, rows)

    def pause(node):
        node.send(signal.SIGSTOP)
        time.sleep(30)
        node.send(signal.SIGCONT)

    def find_busy_job():
        [job, *_] = admin.records("ADMIN SHOW DDL JOBS")
        return job["SCHEMA_STATE"] == "write reorganization" and job["ROW_COUNT"] > rows // 4 and job["JOB_ID"]

    def change_on(sqlnode, changes, fault):
        started = time.monotonic()
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(cluster.connect(sqlnode, read_timeout=1800).execute, f"ALTER TABLE t {changes}")
            job_id = wait_for(find_busy_job, "the backfill", 1800)
            fault(cluster.role("sqlnode")[sqlnode])
            wait_for(lambda: job_state(admin, job_id) in ("synced", "rollback done"), "the job to end", 1800)
        print(f"{changes}: {time.monotonic() - started:.1f} s")
        assert job_state(admin, job_id) == "synced"
        admin.execute("ADMIN CHECK TABLE t")
        return result.exception()

    # The paused sqlnode is one of the two that write; the killed one is not, so every write has a known outcome.
    failures = (SCHEMA_CHANGED, DEADLOCK, PD_TIMEOUT, UNAVAILABLE)
    with writing([cluster.connect(0), cluster.connect(1)], admin, rows, failures):
        assert change_on(1, "MODIFY v DECIMAL(12), ADD UNIQUE INDEX by_u (u)", pause) is None
        admin.execute("DROP INDEX by_u ON t")
        assert change_on(2, "MODIFY v CHAR(12), ADD UNIQUE INDEX by_u (u)", lambda node: node.kill()) is not None
    assert "`v` char(12)" in definition(admin) and "UNIQUE KEY `by_u`" in definition(admin)


def test_admin_check_finds_missing_wrong_and_spare_entries(start_cluster):
    cluster = start_cluster("--kv", "1")
    client = cluster.connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, u INT, UNIQUE KEY by_u (u))")
    client.execute("INSERT INTO t VALUES (1, 10)")

    def ordered(number):
        return struct.pack(">Q", number + 2**63)

    def set_entry(u, row_id):
        def try_write():
            [region] = client.records("SELECT * FROM information_schema.tikv_region_status WHERE index_name = 'by_u'")
            key = b"t" + ordered(region["TABLE_ID"]) + b"_i" + ordered(region["INDEX_ID"]) + b"\x03" + ordered(u)
            value = row_id and b"\x01" + kv.sized(ordered(row_id))
            client.execute("BEGIN")
            ts = int(client.value("SELECT @@tidb_current_ts"))
            client.execute("ROLLBACK")
            return kv.try_write(cluster.role("kvnode")[0], region["REGION_ID"], region["EPOCH_VERSION"], ts, key, value)

        wait_for(try_write, "a write to the index")

    set_entry(10, None)
    assert client.error("ADMIN CHECK TABLE t") == ENTRIES_DIFFER
    set_entry(10, 2)
    assert client.error("ADMIN CHECK TABLE t") == ENTRIES_DIFFER
    set_entry(10, 1)
    client.execute("ADMIN CHECK TABLE t")
    set_entry(20, 1)
    assert client.error("ADMIN CHECK TABLE t") == COUNTS_DIFFER


def test_a_transaction_cannot_commit_past_a_new_index(connect):
    old, admin = connect(0), connect(1)
    fill(admin, 3)
    old.execute("BEGIN")
    old.execute("INSERT INTO t VALUES (10, 1, 1)")
    admin.execute("CREATE UNIQUE INDEX by_u ON t (u)")
    assert old.error("COMMIT") == SCHEMA_CHANGED
    assert old.error("INSERT INTO t VALUES (10, 1, 1)") == DUPLICATE


def test_a_transaction_cannot_go_on_with_locks_on_keys_that_are_gone(connect):
    old, admin = connect(0), connect(1)
    admin.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT) PARTITION BY HASH (id) PARTITIONS 2")
    admin.execute("INSERT INTO t VALUES (1, 100), (2, 100)")
    old.execute("BEGIN")
    old.execute("SELECT n FROM t WHERE id = 1 FOR UPDATE")
    admin.execute("ALTER TABLE t ADD PARTITION PARTITIONS 1")
    admin.execute("UPDATE t SET n = n + 50 WHERE id = 1")
    assert old.error("UPDATE t SET n = n + 10 WHERE id = 2") == SCHEMA_CHANGED


def test_a_child_cannot_commit_once_its_parent_has_another_key(connect):
    old, admin = connect(0), connect(1)
    admin.execute("CREATE TABLE parent (id INT PRIMARY KEY, k INT, UNIQUE u (k))")
    admin.execute("CREATE TABLE child (k INT, FOREIGN KEY (k) REFERENCES parent (k))")
    admin.execute("INSERT INTO parent VALUES (1, 1), (2, 2)")
    old.execute("BEGIN")
    old.execute("INSERT INTO child VALUES (1)")
    admin.execute("ALTER TABLE parent DROP INDEX u, ADD UNIQUE other (k)")
    admin.execute("DELETE FROM parent WHERE id = 1")
    assert old.error("SELECT * FROM parent WHERE id = 2 FOR UPDATE") == SCHEMA_CHANGED
    assert old.error("COMMIT") == SCHEMA_CHANGED
    assert admin.rows("SELECT * FROM child") == []


def test_an_optimistic_transaction_looks_for_no_children_in_an_index_newer_than_its_snapshot(connect):
    old, admin = connect(0), connect(1)
    admin.execute("CREATE TABLE parent (id INT PRIMARY KEY)")
    admin.execute("CREATE TABLE child (id INT PRIMARY KEY, p INT, KEY k (p), FOREIGN KEY (p) REFERENCES parent (id))")
    admin.execute("INSERT INTO parent VALUES (1)")
    admin.execute("INSERT INTO child VALUES (1, 1)")
    old.execute("BEGIN OPTIMISTIC")
    old.execute("SELECT * FROM parent")
    admin.execute("ALTER TABLE child ADD KEY wider (p, id), DROP KEY k")
    admin.execute("CREATE TABLE later (n INT)")
    old.execute("SELECT * FROM later")
    assert old.error("DELETE FROM parent WHERE id = 1") == 1412


def test_a_snapshot_does_not_read_the_table_that_took_a_name_as_empty(connect):
    old, admin = connect(0), connect(1)
    fill(admin, 3)
    old.execute("BEGIN")
    assert old.value("SELECT COUNT(*) FROM t") == 3
    admin.execute("CREATE TABLE copy LIKE t")
    admin.execute("INSERT INTO copy SELECT * FROM t")
    admin.execute("RENAME TABLE t TO former, copy TO t")
    old.execute("UPDATE t SET v = 0 WHERE id = 9")
    assert old.error("SELECT COUNT(*) FROM t") == 1412


def test_a_snapshot_does_not_read_old_rows_through_a_new_table(connect):
    old, admin = connect(0), connect(1)
    admin.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    admin.execute("INSERT INTO t VALUES (1)")
    old.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    admin.execute("ALTER TABLE t ADD v INT DEFAULT 5, ADD KEY (v)")
    admin.execute("CREATE TABLE parts LIKE t")
    admin.execute("ALTER TABLE parts PARTITION BY HASH (id) PARTITIONS 1")
    admin.execute("ALTER TABLE parts EXCHANGE PARTITION p0 WITH TABLE t")
    assert old.error("SELECT * FROM parts WHERE v = 5") == 1412


def test_a_snapshot_does_not_read_a_table_made_from_a_query_as_empty(connect):
    old, admin = connect(0), connect(1)
    fill(admin, 3)
    old.execute("BEGIN")
    assert old.value("SELECT COUNT(*) FROM t") == 3
    admin.execute("CREATE TABLE copy SELECT * FROM t")
    admin.execute("CREATE TABLE alike LIKE copy")
    assert old.error("SELECT COUNT(*) FROM copy") == 1412
    assert old.value("SELECT COUNT(*) FROM alike") == 0
    old.execute("COMMIT")
    assert old.value("SELECT COUNT(*) FROM copy") == 3


@pytest.mark.parametrize(
    "changes",
    [
        [
            "CREATE TABLE heir LIKE t",
            "CREATE TABLE parts (PRIMARY KEY (id)) PARTITION BY HASH (id) PARTITIONS 1 SELECT * FROM t",
            "ALTER TABLE parts EXCHANGE PARTITION p0 WITH TABLE heir",
        ],
        [
            "CREATE TABLE heir (id INT PRIMARY KEY) PARTITION BY HASH (id) PARTITIONS 1",
            "ALTER TABLE heir EXCHANGE PARTITION p0 WITH TABLE t",
            "ALTER TABLE heir REMOVE PARTITIONING",
        ],
    ],
    ids=["into a plain table", "into a partition"],
)
def test_a_snapshot_does_not_read_a_new_table_with_exchanged_rows_as_empty(connect, changes):
    old, admin = connect(0), connect(1)
    admin.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    admin.execute("INSERT INTO t VALUES (1)")
    old.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    for change in changes:
        admin.execute(change)
    assert old.error("SELECT * FROM heir") == 1412
    old.execute("COMMIT")
    assert old.rows("SELECT * FROM heir") == [(1,)]


def test_an_orphan_cannot_move_out_of_the_way_of_a_new_foreign_key(connect):
    client, other = connect(0), connect(1)
    client.execute("CREATE TABLE parent (id INT PRIMARY KEY)")
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, p INT, v INT)")
    client.execute("INSERT INTO t VALUES (-1, NULL, 0)")
    change = "ALTER TABLE t MODIFY v CHAR(9), ADD FOREIGN KEY (p) REFERENCES parent (id)"
    with stalled_job(client, connect(1), other, change):
        other.execute("SET foreign_key_checks = 0")
        other.execute("INSERT INTO t VALUES (5, 7, 0)")
        other.execute("SET foreign_key_checks = 1")
        assert other.error("UPDATE t SET id = -5 WHERE id = 5") == 1452


def test_joining_partitions_whose_rows_share_an_id(connect):
    client, other = connect(0), connect(1)
    bounds = ", ".join(f"PARTITION p{i} VALUES LESS THAN ({i + 1})" for i in range(3))
    client.execute(f"CREATE TABLE t (id INT, v INT, KEY by_v (v)) PARTITION BY RANGE (id) ({bounds})")
    client.execute("CREATE TABLE spare (id INT, v INT, KEY by_v (v))")
    client.execute("INSERT INTO t VALUES (0, 1)")
    client.execute("INSERT INTO spare VALUES (2, 1)")
    client.execute("ALTER TABLE t EXCHANGE PARTITION p2 WITH TABLE spare")
    assert client.error("ALTER TABLE t REMOVE PARTITIONING") == 8200

    # While the copy is in the middle partition, the last one's row is deleted, and its twin must keep its entry.
    client.execute("INSERT INTO t VALUES " + ",".join(["(1, 0)"] * 20000))
    with ThreadPoolExecutor(1) as pool:
        result = pool.submit(client.execute, "ALTER TABLE t REMOVE PARTITIONING")
        wait_for(lambda: other.records("ADMIN SHOW DDL JOBS")[0]["STATE"] == "running" or result.done(), "the job")
        time.sleep(0.05)
        other.execute("DELETE FROM t WHERE id = 2")
    assert result.exception() is None or result.exception().args[0] == 8200
    assert other.rows("SELECT id FROM t FORCE INDEX (by_v) WHERE v = 1") == [(0,)]


@pytest.mark.parametrize("cache", ["NOCACHE", "CACHE 3"])
def test_no_value_of_a_sequence_comes_twice_under_two_definitions(connect, cache):
    """A transaction draws the defaults of a column under the definition that it began with."""
    old, admin = connect(0), connect(1)
    changes = ["MAXVALUE 9999", "INCREMENT BY 7", "INCREMENT BY 2", "MINVALUE 20 START WITH 20", "CACHE 2"]
    for number, (change, used_count) in enumerate(itertools.product(changes, [0, 2])):
        admin.execute(f"CREATE SEQUENCE s{number} INCREMENT BY 3 {cache}")
        admin.execute(f"CREATE TABLE t{number} (n INT DEFAULT NEXT VALUE FOR s{number})")
        draw = f"INSERT INTO t{number} VALUES ()"
        for _ in range(used_count):
            admin.execute(draw)
        old.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
        admin.execute(f"ALTER SEQUENCE s{number} {change}")
        for client in [old, admin] * 10:
            client.execute(draw)
        old.execute("COMMIT")
        assert admin.value(f"SELECT COUNT(DISTINCT n) FROM t{number}") == used_count + 20, change


@pytest.mark.parametrize("step, narrow, widen", [(1, "MAXVALUE 5", "NOMAXVALUE"), (-1, "MINVALUE -5", "NOMINVALUE")])
def test_a_sequence_goes_on_past_what_a_wider_definition_gave(connect, step, narrow, widen):
    old, admin = connect(0), connect(1)
    admin.execute(f"CREATE SEQUENCE s INCREMENT BY {step} NOCACHE")
    admin.execute("CREATE TABLE t (n INT DEFAULT NEXT VALUE FOR s)")
    old.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    admin.execute(f"ALTER SEQUENCE s {narrow}")
    old.execute("INSERT INTO t VALUES " + ",".join(["()"] * 9))
    old.execute("COMMIT")
    admin.execute(f"ALTER SEQUENCE s {widen}")
    assert admin.value("SELECT NEXTVAL(s)") == 10 * step


def test_no_orphan_comes_of_racing_parents_and_children(connect):
    admin = connect()
    admin.execute("CREATE TABLE parent (id INT PRIMARY KEY)")
    admin.execute("CREATE TABLE child (p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE)")
    admin.execute("INSERT INTO parent VALUES " + ",".join(f"({i})" for i in range(40)))
    barrier = threading.Barrier(2, timeout=60)

    def race(client, sql):
        for i in range(40):
            barrier.wait()
            client.connection.autocommit(i % 2 == 0)
            try:
                client.execute(sql, i)
                client.execute("COMMIT")
            except pymysql.IntegrityError as error:
                assert error.args[0] == 1452
                client.execute("ROLLBACK")

    with ThreadPoolExecutor(2) as pool:
        sides = [(connect(0), "INSERT INTO child VALUES (%s)"), (connect(1), "DELETE FROM parent WHERE id = %s")]
        for run in [pool.submit(race, *side) for side in sides]:
            run.result()
    assert admin.rows("SELECT * FROM parent") == admin.rows("SELECT * FROM child") == []


def test_a_batch_of_ids_grows_under_load_and_its_region_shows_as_hot(connect, database):
    def insert_and_find_largest_batch():
        for writer in client, other:
            writer.execute("INSERT INTO t VALUES " + ",".join(["()"] * 100))
            ends.append(client.records("SHOW TABLE t NEXT_ROW_ID")[0]["NEXT_GLOBAL_ROW_ID"])
        return max(end - start for start, end in itertools.pairwise(ends))

    def is_hot():
        insert_and_find_largest_batch()
        hot = "SELECT table_name, index_name FROM information_schema.tidb_hot_regions"
        return ("t", None) in client.rows(f"{hot} WHERE db_name = %s AND type = 'write' AND flow_bytes > 0", database)

    client, other, ends = connect(0), connect(1), [1]
    client.execute("CREATE TABLE t (id BIGINT PRIMARY KEY AUTO_INCREMENT)")
    for writer in client, other:
        writer.execute("SET auto_increment_increment = 100")  # to use ids up sooner
    assert insert_and_find_largest_batch() == 30_000
    wait_for(lambda: insert_and_find_largest_batch() > 90_000, "a larger batch")
    wait_for(is_hot, "a hot region")
    assert insert_and_find_largest_batch() <= 2 * 2_000_000 + 30_000  # both may reserve between two looks


def test_an_index_on_an_expression_serves_conditions_on_it(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(255), at TIMESTAMP)")
    client.execute("ALTER TABLE t ADD KEY by_name ((LOWER(name))), ADD KEY by_day ((DATE(at)))")
    assert "index:by_name" in str(client.rows("EXPLAIN SELECT * FROM t WHERE lower(t.name) = 'a'"))
    client.execute("SET time_zone = '+00:00'")
    client.execute("INSERT INTO t VALUES (1, 'A', '2026-01-01 23:00')")
    client.execute("SET time_zone = '+02:00'")
    assert client.rows("SELECT id FROM t WHERE DATE(at) = '2026-01-02'") == [(1,)]


def test_regions_start_where_asked_also_after_truncate(connect):
    client = connect()

    def starts():
        return [re.sub(r"^t_\d+_", "", region["START_KEY"]) for region in client.records("SHOW TABLE t REGIONS")]

    client.execute("CREATE TABLE t (n INT) SHARD_ROW_ID_BITS = 5 PRE_SPLIT_REGIONS = 2")
    client.execute("SET tidb_wait_split_region_finish = OFF")
    assert client.rows("SPLIT TABLE t BY (3000), (2305843009213693952)") == [(1, 0)]
    expected = ["", "r_3000", "r_2305843009213693952", "r_4611686018427387904", "r_6917529027641081856"]
    assert starts() == expected
    client.execute("TRUNCATE t")
    assert starts() == expected


@pytest.mark.parametrize(
    "body",
    [
        """(`a``b` VARCHAR(9) CHARACTER SET latin1 DEFAULT 'é''\\\\\\n' COMMENT '*/ ''', b VARBINARY(3) DEFAULT 0xff00,
        c INT(5) ZEROFILL DEFAULT 7, d SET('x''', 'y') DEFAULT 'x'',y', e DOUBLE AS (c /* why */ / 2) STORED,
        f JSON DEFAULT (JSON_ARRAY(c)), g TIMESTAMP(2) NULL DEFAULT '2020-01-01 00:00:00.5',
        UNIQUE `k``` (`a``b`(2) DESC) COMMENT 'it''s' SHARD_BITS = 1, CHECK (c <> 3) NOT ENFORCED,
        FOREIGN KEY (c) REFERENCES `no where`.p (id)
        ON UPDATE CASCADE) COMMENT '\\t' SHARD_ROW_ID_BITS = 2 AUTO_ID_CACHE = 5""",
        """(id BIGINT UNSIGNED AUTO_RANDOM(3, 40), s CHAR(2), PRIMARY KEY (id, s)) AUTO_RANDOM_BASE = 9
        PARTITION BY LIST COLUMNS (id, s) (PARTITION `p``` VALUES IN ((1, ''''), (2, NULL)) COMMENT 'c',
        PARTITION q VALUES IN (DEFAULT))""",
    ],
    ids=["columns", "partitions"],
)
def test_show_create_table_parses_back(connect, body):
    client = connect()
    client.execute("SET foreign_key_checks = 0")
    client.execute(f"CREATE TABLE t {body}")
    shown, columns = definition(client), client.rows("SHOW FULL COLUMNS FROM t")
    client.execute("DROP TABLE t")
    client.execute(shown)
    assert definition(client) == shown
    assert client.rows("SHOW FULL COLUMNS FROM t") == columns


def test_pruning_never_changes_a_result(connect):
    print("SHOAL_SEED", SEED)
    chance, client = random.Random(SEED), connect()
    numbers = ["NULL", *map(str, range(-4, 7))]
    times = ["NULL", "'2023-12-31 23:59:59'", "'2024-01-01'", "'2024-01-01 00:00:01'", "'2024-01-02'", "'2025-01-01'"]
    layouts = {
        "plain": "",
        "ranged": "RANGE (a) (PARTITION p VALUES LESS THAN (0), PARTITION q VALUES LESS THAN (3), {rest})",
        "yearly": "RANGE (YEAR(d)) (PARTITION p VALUES LESS THAN (2024), PARTITION q VALUES LESS THAN (2025), {rest})",
        "daily": "RANGE (TO_DAYS(d)) (PARTITION p VALUES LESS THAN (TO_DAYS('2024-01-01')), {rest})",
        "paired": "RANGE COLUMNS (a, d) (PARTITION p VALUES LESS THAN (1, '2024-01-01'), "
        "PARTITION q VALUES LESS THAN (1, MAXVALUE), PARTITION r VALUES LESS THAN (MAXVALUE, MAXVALUE))",
        "listed": "LIST (a) (PARTITION p VALUES IN (NULL, 2), PARTITION q VALUES IN (-1), "
        "PARTITION r VALUES IN (DEFAULT))",
        "hashed": "HASH (a * 2 + 1) PARTITIONS 3",
        "keyed": "KEY (a, d) PARTITIONS 3",
    }
    rows = ",".join(f"({a}, {d})" for a in numbers for d in times)
    for name, layout in layouts.items():
        clause = layout and "PARTITION BY " + layout.format(rest="PARTITION r VALUES LESS THAN MAXVALUE")
        client.execute(f"CREATE TABLE {name} (a INT, d DATETIME) {clause}")
        client.execute(f"INSERT INTO {name} VALUES {rows}")

    def comparison():
        column, values = chance.choice([("a", numbers), ("d", times)])
        return f"{column} {chance.choice(['=', '=', '<', '<=', '>', '>=', '<=>'])} {chance.choice(values)}"

    for _ in range(2000 if IS_LONG else 60):
        arms = [" AND ".join(comparison() for _ in range(chance.randint(1, 3))) for _ in range(chance.randint(1, 2))]
        where = " OR ".join(arms)
        counts = client.rows(" UNION ALL ".join(f"SELECT COUNT(*) FROM {name} WHERE {where}" for name in layouts))
        assert counts == [counts[0]] * len(layouts), where
