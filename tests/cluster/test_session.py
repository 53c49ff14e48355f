"""What reaches past one connection: global variables, the process list, KILL, and locks. The rest is in tests/sql."""

import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from harness.cluster import CLIENT_ERRORS, wait_for
from harness.preload import restart_with_library


@pytest.fixture
def background():
    with ThreadPoolExecutor() as pool:
        yield pool.submit


def await_statement(observer, text, state="executing"):
    """Return its row of the process list."""

    def listed():
        return [p for p in observer.records("SHOW FULL PROCESSLIST") if (p["Info"], p["State"]) == (text, state)]

    return wait_for(listed, text)[0]


def test_global_variables_reach_every_sqlnode_and_survive_restarts(start_cluster):
    cluster = start_cluster("--kv", "1", "--sql", "2")
    settings = "SELECT @@sql_mode, @@time_zone, @@collation_server, @@character_set_server"
    expected = [("ANSI_QUOTES", "+02:00", "latin1_swedish_ci", "latin1")]
    with cluster.connect(0) as setter:
        setter.execute(
            "SET GLOBAL sql_mode = 'ansi_quotes', time_zone = '+02:00', collation_server = latin1_swedish_ci"
        )
        assert setter.rows("SELECT @@time_zone, @@global.time_zone") == [("SYSTEM", "+02:00")]
    with cluster.connect(1) as other:
        assert other.rows(settings) == expected
        assert other.value("SELECT @@port") == cluster.sql_ports[1]
    cluster.stop()
    cluster.start()
    with cluster.connect(1) as setter:
        assert setter.rows(settings) == expected
        setter.execute("SET GLOBAL time_zone = DEFAULT")
    with cluster.connect(0) as other:
        assert other.value("SELECT @@time_zone") == "SYSTEM"


def test_costly_expressions_share_their_thread_and_can_be_killed(start_cluster, background):
    cluster = start_cluster("--kv", "1", "--threads", "1")
    with cluster.connect() as victim, cluster.connect() as killer:
        victim.execute("CREATE TABLE t (a INT)")
        victim.execute("INSERT INTO t VALUES " + ", ".join(["(1)"] * 1000))
        for query in [
            "SELECT REPEAT('a', 2000000) LIKE CONCAT('%', REPEAT('a', 1000000), '_b')",
            "SELECT LOCATE(CONCAT(REPEAT('a', 1000000), 'b'), REPEAT('a', 2000000) COLLATE utf8mb4_0900_ai_ci)",
            "SELECT JSON_CONTAINS(CONCAT('[', REPEAT('1,', 99999), '2]'), CONCAT('[', REPEAT('2,', 99999), '2]'))",
            "SELECT SUM(SHA2(REPEAT(x.a + y.a, 9000000), 512) = '') FROM t x, t y",
            "SELECT SUM(CONCAT(REPEAT('a', 16 + x.a + y.a), '!') REGEXP '^(a+)+$') FROM t x, t y",
        ]:
            running = background(victim.error, query)
            killer.execute("KILL QUERY %s", await_statement(killer, query)["Id"])
            assert running.result() == 1317


@pytest.mark.parametrize("killer_node", [0, 1])
def test_kill(connect, database, background, killer_node):
    victim, holder, killer = connect(0), connect(0), connect(killer_node)
    holder.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    holder.execute("BEGIN")
    holder.execute("INSERT INTO t VALUES (1)")
    alone = background(victim.error, "REPLACE INTO t VALUES (1)")
    killer.execute("KILL QUERY %s", await_statement(killer, "REPLACE INTO t VALUES (1)")["Id"])
    assert alone.result() == 1317

    victim.execute("BEGIN")
    victim.execute("INSERT INTO t VALUES (2)")
    waiting = background(victim.error, "INSERT INTO t VALUES (1)")
    process = await_statement(killer, "INSERT INTO t VALUES (1)")
    assert (process["User"], process["db"], process["Command"]) == ("root", database, "Query")
    killer.execute("KILL QUERY %s", process["Id"])
    assert waiting.result() == 1317
    killer.execute("KILL QUERY %s", process["Id"])  # while it is idle, this stops nothing
    assert victim.rows("SELECT * FROM t") == [(2,)]

    sleeping = background(victim.error, "SELECT SLEEP(100)")
    killer.execute("KILL %s", await_statement(killer, "SELECT SLEEP(100)")["Id"])
    assert sleeping.result() in CLIENT_ERRORS
    killer.execute("INSERT INTO t VALUES (2)")
    assert killer.error("KILL %s", process["Id"]) == 1094


def test_max_execution_time_stops_a_select(connect):
    client = connect()
    rows = "(WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 1000) SELECT n FROM r)"
    endless = f"SUM(a.n * b.n * c.n * d.n) FROM {rows} a, {rows} b, {rows} c, {rows} d"
    assert client.error(f"SELECT /*+ MAX_EXECUTION_TIME(50) */ {endless}") == 3024
    client.execute("SET max_execution_time = 50")
    assert client.error(f"SELECT {endless}") == 3024
    assert client.execute("DO SLEEP(0.1)") == 0


def test_a_named_lock_excludes_across_sqlnodes(connect, background):
    a, b = connect(0), connect(1)
    assert a.value("SELECT GET_LOCK('Job', 0)") == 1
    assert b.rows("SELECT GET_LOCK('job', 0.05), IS_USED_LOCK('job')") == [(0, a.value("SELECT CONNECTION_ID()"))]
    waiting = background(b.value, "SELECT GET_LOCK('job', -1)")
    await_statement(a, "SELECT GET_LOCK('job', -1)", "User lock")
    a.close()
    assert waiting.result() == 1


def test_a_named_lock_serves_its_waiters_in_order(connect, background):
    def take(client, number):
        assert client.value(f"SELECT GET_LOCK('turn', 60) AS w{number}") == 1
        served.append(number)
        client.execute("DO RELEASE_LOCK('turn')")

    holder, served, waiters = connect(0), [], []
    holder.execute("DO GET_LOCK('turn', 0)")
    for number in range(3):
        waiters.append(background(take, connect(number % 2), number))
        await_statement(holder, f"SELECT GET_LOCK('turn', 60) AS w{number}", "User lock")
        assert connect(1).value("SELECT GET_LOCK('turn', 0.2)") == 0  # it leaves the queue again
    assert holder.rows("SELECT RELEASE_LOCK('turn'), GET_LOCK('turn', 60)") == [(1, 1)]
    assert served == [0, 1, 2] and [waiter.result() for waiter in waiters] == [None] * 3


def cross(client, wanted):
    """Return 1 or the error, and hold no lock afterwards."""
    try:
        return client.value("SELECT GET_LOCK(%s, 60)", wanted)
    except pymysql.MySQLError as error:
        return error.args[0]
    finally:
        client.execute("DO RELEASE_ALL_LOCKS()")


def test_the_wait_that_closes_a_cycle_of_named_locks_fails(connect, background):
    a, b = connect(0), connect(1)
    a.execute("DO GET_LOCK('left', 0)")
    b.execute("DO GET_LOCK('right', 0)")
    first = background(cross, a, "right")
    await_statement(b, "SELECT GET_LOCK('right', 60)", "User lock")
    assert (cross(b, "left"), first.result()) == (3058, 1)


def test_waits_that_close_a_cycle_together_have_one_victim(connect, background):
    clients = [connect(number % 2) for number in range(3)]
    for _ in range(20):
        for number, client in enumerate(clients):
            assert client.value("SELECT GET_LOCK(%s, 0)", f"link{number}") == 1
        waits = [background(cross, client, f"link{(number + 1) % 3}") for number, client in enumerate(clients)]
        assert sorted(wait.result() for wait in waits) == [1, 1, 3058]


@pytest.mark.parametrize(
    "lock, unlock", [("DO GET_LOCK('count', 60)", "DO RELEASE_LOCK('count')"), ("LOCK TABLES t WRITE", "UNLOCK TABLES")]
)
def test_a_lock_guards_a_read_and_a_write(connect, lock, unlock):
    def add(client):
        for _ in range(5):
            client.execute(lock)
            client.execute("UPDATE t SET n = %s", client.value("SELECT n FROM t") + 1)
            client.execute(unlock)

    connect().execute("CREATE TABLE t (n INT)")
    connect().execute("INSERT INTO t VALUES (0)")
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(add, [connect(i % 2) for i in range(4)]))
    assert connect().value("SELECT n FROM t") == 20


@pytest.mark.parametrize(
    "mode, statement",
    [
        ("READ", "INSERT INTO t VALUES (2)"),
        ("READ", "ALTER TABLE t ADD n INT"),
        ("WRITE", "SELECT * FROM t WHERE id = 1"),
    ],
)
def test_a_table_lock_holds_back_sessions_that_take_none(connect, background, mode, statement):
    a, b = connect(0), connect(1)
    b.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    b.execute("INSERT INTO t VALUES (1)")
    a.execute(f"LOCK TABLES t {mode}")
    waiting = background(b.execute, statement)
    await_statement(a, statement)
    assert a.rows("SELECT * FROM t") == [(1,)] and not waiting.done()
    a.execute("UNLOCK TABLES")
    waiting.result()


@pytest.mark.parametrize("mode", ["READ", "WRITE"])
@pytest.mark.parametrize("first", ["INSERT INTO t VALUES (1)", "SELECT * FROM t WHERE id = 1 FOR UPDATE"])
def test_a_table_lock_waits_for_open_writers_and_holds_back_new_ones(connect, background, mode, first):
    locker, writer, latecomer = connect(0), connect(1), connect(1)
    writer.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    writer.execute("BEGIN")
    writer.execute(first)
    locker.execute("SET lock_wait_timeout = 1")
    assert locker.error(f"LOCK TABLES t {mode}") == 1205
    locker.execute("SET lock_wait_timeout = 60")
    locking = background(locker.execute, f"LOCK TABLES t {mode}")
    latecomer.execute("SET lock_wait_timeout = 1")

    def is_held_back():
        try:
            latecomer.execute("DELETE FROM t WHERE id = 9")
        except pymysql.OperationalError as error:
            return error.args[0] == 1205

    wait_for(is_held_back, "the pending lock")
    writer.execute("REPLACE INTO t VALUES (1), (2)")
    assert not locking.done()
    writer.execute("COMMIT")
    locking.result()
    assert locker.rows("SELECT * FROM t") == [(1,), (2,)]


def test_a_waiting_table_lock_can_be_killed(connect, background):
    locker, writer = connect(0), connect(1)
    writer.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    writer.execute("BEGIN")
    writer.execute("INSERT INTO t VALUES (1)")
    locking = background(locker.error, "LOCK TABLES t WRITE")
    writer.execute("KILL QUERY %s", await_statement(writer, "LOCK TABLES t WRITE")["Id"])
    assert locking.result() == 1317
    connect(0).execute("INSERT INTO t VALUES (2)")
    writer.execute("COMMIT")


def test_a_write_that_took_no_lock_does_not_commit_under_a_table_lock(connect):
    a, b, reader = connect(0), connect(1), connect(1)
    b.execute("CREATE TABLE t (id INT PRIMARY KEY)")
    b.execute("BEGIN OPTIMISTIC")
    b.execute("INSERT INTO t VALUES (1)")
    a.execute("LOCK TABLES t READ")
    assert reader.rows("SELECT * FROM t") == []
    assert b.error("COMMIT") in (1213, 8028)  # by whether its loop has heard of the lock
    assert a.rows("SELECT * FROM t") == []


def test_a_step_of_the_clock_of_pd_ends_no_lease(start_cluster):
    cluster = start_cluster("--kv", "1", "--sql", "2")
    with cluster.connect(0) as holder, cluster.connect(1) as rival:
        started = time.monotonic()
        holder.execute("DO GET_LOCK('job', 0)")
        cluster.role("sqlnode")[0].send(signal.SIGSTOP)
        restart_with_library(cluster.role("pd")[0], "later_clock")
        assert rival.value("SELECT GET_LOCK('job', 60)") == 1
        assert time.monotonic() - started > 7
        cluster.role("sqlnode")[0].send(signal.SIGCONT)


def test_a_stalled_sqlnode_loses_its_locks_and_their_holders(start_cluster):
    cluster = start_cluster("--kv", "1", "--sql", "2")
    with cluster.connect(0) as stalled, cluster.connect(1) as heir:
        stalled.execute("CREATE TABLE t (n INT)")
        stalled.execute("DO GET_LOCK('job', 0)")
        stalled.execute("LOCK TABLES t WRITE")
        node = cluster.role("sqlnode")[0]
        node.send(signal.SIGSTOP)
        heir.execute("SET GLOBAL sql_select_limit = 7")
        assert heir.value("SELECT GET_LOCK('job', 60)") == 1
        heir.execute("INSERT INTO t VALUES (1)")
        node.send(signal.SIGCONT)
        assert stalled.error("INSERT INTO t VALUES (2)") in CLIENT_ERRORS
        assert heir.rows("SELECT * FROM t") == [(1,)]
        with cluster.connect(0) as revived:
            wait_for(lambda: revived.value("SELECT @@global.sql_select_limit") == 7, "the missed setting")


def test_a_sqlnode_stops_cleanly_with_clients_at_work(start_cluster, background):
    """It is restarted first, so that its exit status can be read. Leaving the cluster checks its log for leaks."""
    cluster = start_cluster("--kv", "1", "--threads", "3")
    [node] = cluster.role("sqlnode")
    node.kill(signal.SIGTERM)
    node.start()
    process = node.restarted
    wait_for(lambda: "serving" in node.log.read_text()[node.log_start :], "the sqlnode")
    clients = [cluster.connect() for _ in range(5)]
    clients[0].execute("CREATE TABLE t (id INT PRIMARY KEY)")
    for sql in (
        "PREPARE s FROM 'SELECT * FROM t'",
        "SET @a = 'x'",
        "DO GET_LOCK('a', 0)",
        "BEGIN",
        "INSERT INTO t VALUES (1)",
    ):
        clients[0].execute(sql)
    statements = ["INSERT INTO t VALUES (1)", "DO SLEEP(100)", "DO GET_LOCK('a', 100)"]
    waits = [background(client.error, sql) for client, sql in zip(clients[1:], statements)]
    for sql in statements:
        await_statement(clients[4], sql, "User lock" if "GET_LOCK" in sql else "executing")
    node.kill(signal.SIGTERM)
    assert process.returncode == 0 and all(wait.result() in CLIENT_ERRORS for wait in waits)
