"""The slow-query log and the statement summaries."""

import os
import re
import struct
import subprocess
import threading
from pathlib import Path

import pymysql
import pytest

from harness.cluster import PROGRAMS, wait_for
from harness.wire import DATE, LONGLONG, STRING, Wire, counted

SUMMARIES_MAX = 3000
SLOW_QUERIES_KEPT = 1000
SLOW_FILE_BYTES_MAX = 256 << 20


def summaries(client, database, table="statements_summary"):
    rows = client.records(f"SELECT * FROM information_schema.{table} WHERE schema_name = %s", database)
    return [row for row in rows if "information_schema" not in row["DIGEST_TEXT"]]


def summary(client, database, shape):
    [row] = [row for row in summaries(client, database) if row["DIGEST_TEXT"] == shape]
    return row


def slow_queries(client, table="slow_query"):
    rows = client.records(f"SELECT * FROM information_schema.{table} WHERE conn_id = CONNECTION_ID()")
    return [row for row in rows if "information_schema" not in row["Query"] and "long_query_time" not in row["Query"]]


def slow_texts(client):
    return [row["Query"] for row in slow_queries(client)]


def file_up_to(client, marker):
    """The log's file, once it has everything that came before."""
    client.execute("SET long_query_time = 0, min_examined_row_limit = 0")
    client.execute(f"DO '{marker}'")
    path = Path(client.value("SELECT @@slow_query_log_file"))
    return wait_for(
        lambda: path.exists() and f"DO '{marker}';\n" in (text := path.read_text()) and text, "the slow log"
    )


@pytest.fixture
def client(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, v INT, s TEXT)")
    client.execute("INSERT INTO t (id, v) VALUES " + ",".join(f"({id}, {id % 10})" for id in range(100)))
    return client


@pytest.fixture
def set_global(connect):
    admin, names = connect(), set()

    def assign(name, value):
        names.add(name)
        admin.execute(f"SET GLOBAL {name} = {value}")

    yield assign
    for name in names:
        admin.execute(f"SET GLOBAL {name} = DEFAULT")


def test_statements_of_one_shape_share_a_row(client, database):
    shapes = {
        "select v from t where id = ?": [
            "SELECT v FROM t WHERE id = 1",
            "select V  /* why */ from `T`\nwhere id=-2.5e0;",
            "SELECT /*+ MAX_EXECUTION_TIME(9000) */ v FROM t WHERE id = 'x' -- end",
            "SELECT v FROM t /*!80000 WHERE id = NULL */",
        ],
        "select v from t where id in ( ... )": [f"SELECT v FROM t WHERE id IN ({ids})" for ids in ("1", "1, -2, 0x03")],
        "select v - ? from t where s is null": ["SELECT v - 1 FROM t WHERE s IS NULL"],
        "insert into t values ( ... )": [
            "INSERT INTO t VALUES (200, NULL, '')",
            "INSERT INTO t VALUES (201,1,'a'),(202,2,'b')",
        ],
        "insert into t values ( ... ) on duplicate key update v = ?": [
            f"INSERT INTO t VALUES {rows} ON DUPLICATE KEY UPDATE v = 0"
            for rows in ("(1, 1, '')", "(1, 1, ''), (2, 2, '')")
        ],
        "insert into t values ( ... , now ( ) )": [
            "INSERT INTO t VALUES (300, 1, NOW())",
            "INSERT INTO t VALUES (301, 1, NOW()), (302, 1, NOW()), (303, 1, NOW())",
        ],
    }
    for statements in shapes.values():
        for statement in statements:
            client.execute(statement)
    counts = {shape: summary(client, database, shape)["EXEC_COUNT"] for shape in shapes}
    assert counts == {shape: len(statements) for shape, statements in shapes.items()}


def test_a_summary_adds_up_rows_errors_and_times(client, database):
    client.execute("SELECT id FROM t WHERE v = 3")
    client.execute("SELECT id FROM t WHERE v = '4x'")
    scan = summary(client, database, "select id from t where v = ?")
    assert (scan["SUM_ROWS_EXAMINED"], scan["SUM_ROWS_SENT"], scan["SUM_NO_INDEX_USED"]) == (200, 20, 2)
    assert (scan["STMT_TYPE"], scan["SAMPLE_USER"], scan["SUM_ERRORS"]) == ("select", "root", 0)
    assert scan["SUM_WARNINGS"] > 0 and scan["FIRST_SEEN"] < scan["LAST_SEEN"]
    assert scan["MIN_LATENCY"] + scan["MAX_LATENCY"] == scan["SUM_LATENCY"] == 2 * scan["AVG_LATENCY"]

    client.execute("UPDATE t SET id = 500 WHERE id = 1")
    with pytest.raises(pymysql.IntegrityError):
        client.execute("UPDATE t SET id = 500 WHERE id = 2")
    write = summary(client, database, "update t set id = ? where id = ?")
    assert (write["EXEC_COUNT"], write["SUM_ERRORS"], write["SUM_ROWS_AFFECTED"]) == (2, 1, 1)
    assert write["SUM_NO_INDEX_USED"] == 0 < write["AVG_COMMIT_TIME"]


def test_a_prepared_statement_counts_as_its_text_and_shows_its_arguments(client, database):
    client.execute("SET long_query_time = 0, @id = 7, @s = 'it''s'")
    client.execute("PREPARE finding FROM 'SELECT v FROM t WHERE id = ? OR s = ?'")
    client.execute("EXECUTE finding USING @id, @s")
    client.execute("SELECT v FROM t WHERE id = 8 OR s = 'x'")
    row = summary(client, database, "select v from t where id = ? or s = ?")
    assert row["EXEC_COUNT"] == 2
    assert [(slow["Query"], slow["Prepared"]) for slow in slow_queries(client) if slow["Digest"] == row["DIGEST"]] == [
        ("SELECT v FROM t WHERE id = ? OR s = ? [arguments: 7, 'it''s']", 1),
        ("SELECT v FROM t WHERE id = 8 OR s = 'x'", 0),
    ]


def test_arguments_of_any_type_are_shown(cluster, connect, database):
    client = connect()
    client.execute("SET @a = 1.50, @b = 2e0, @c = x'00ff', @d = JSON_ARRAY(1), @e = NULL, @f = TIME '01:02:03'")
    client.execute("PREPARE showing FROM 'DO ?, ?, ?, ?, ?, ?'")
    client.execute("SET long_query_time = 0")
    client.execute("EXECUTE showing USING @a, @b, @c, @d, @e, @f")
    assert slow_texts(client) == ["DO ?, ?, ?, ?, ?, ? [arguments: 1.50, 2, 0x00ff, '[1]', NULL, '01:02:03']"]

    with Wire(cluster.sql_ports[0]) as wire:
        wire.log_in(database)
        wire.query("SET long_query_time = 0")
        statement = wire.prepare("SELECT ?, ?, ?")
        day = counted(struct.pack("<HBB", 2026, 1, 2))
        for _ in range(2):
            wire.execute(statement, [(LONGLONG, struct.pack("<q", -5)), (DATE, day), (STRING, counted(b"x" * 999))])
    row = summary(client, database, "select ...")
    assert (row["EXEC_COUNT"], row["SUM_ROWS_SENT"]) == (2, 2)
    assert row["QUERY_SAMPLE_TEXT"] == f"SELECT ?, ?, ? [arguments: -5, '2026-01-02', '{'x' * 256}'...]"


def test_long_query_time_decides_what_is_slow(client, database):
    client.execute("SET long_query_time = 3600")
    client.execute("DO SLEEP(0.02)")
    client.execute("SET long_query_time = 0.01")
    client.execute("SELECT SLEEP(0.03)")
    [slow] = [row for row in slow_queries(client) if "SLEEP" in row["Query"]]
    assert (slow["Query"], slow["DB"], slow["User"], slow["Succ"]) == ("SELECT SLEEP(0.03)", database, "root", 1)
    assert slow["Query_time"] >= 0.01 and slow["Result_rows"] == 1
    assert client.rows("SHOW VARIABLES LIKE 'long_query_time'") == [("long_query_time", "0.010000")]
    with pytest.raises(pymysql.MySQLError, match="1232"):
        client.execute("SET long_query_time = '1'")
    client.execute("SET long_query_time = -1")
    assert client.rows("SHOW WARNINGS") == [("Warning", 1292, "Truncated incorrect long_query_time value: '-1'")]
    assert client.value("SELECT @@long_query_time") == 0


def test_the_other_variables_narrow_and_widen_the_log(client, connect, set_global):
    set_global("long_query_time", 1234.5)
    client = connect(1)
    assert client.value("SELECT @@long_query_time") == 1234.5
    set_global("log_queries_not_using_indexes", "ON")
    client.execute("SELECT 'scan' FROM t WHERE v = 1")
    client.execute("SELECT 'range' FROM t WHERE id < 5")
    client.execute("SET long_query_time = 0, min_examined_row_limit = 50")
    client.execute("SELECT 'few' FROM t WHERE id < 49")
    client.execute("SELECT 'many' FROM t WHERE id < 50")
    client.execute("SET long_query_time = 0, min_examined_row_limit = 0")
    client.execute("ALTER TABLE t COMMENT 'logged'")
    set_global("log_slow_admin_statements", "OFF")
    client.execute("ALTER TABLE t COMMENT 'spared'")
    set_global("slow_query_log", "OFF")
    client.execute("SELECT 'off'")
    assert [text.split("'")[1] for text in slow_texts(client)] == ["scan", "many", "logged"]


def test_a_wait_for_a_lock_is_told_apart(client, connect):
    holder = connect(1)
    holder.execute("BEGIN")
    holder.execute("SELECT * FROM t WHERE id = 1 FOR UPDATE")
    client.execute("SET long_query_time = 0, innodb_lock_wait_timeout = 1")
    with pytest.raises(pymysql.MySQLError, match="1205"):
        client.execute("UPDATE t SET v = 0 WHERE id = 1")
    [slow] = slow_queries(client)
    assert (slow["Succ"], slow["Errno"], slow["Exec_retry_count"]) == (0, 1205, 1)
    assert 0.9 <= slow["LockKeys_time"] <= slow["Query_time"]


def test_no_password_is_kept(cluster, connect, database):
    client = connect()
    client.execute("SET long_query_time = 0")
    for statement in (
        "CREATE USER keeper IDENTIFIED BY 'hunter2'",
        'ALTER USER keeper /*!80000 IDENTIFIED*/ WITH mysql_native_password BY "hunter2"',
        "SET PASSWORD FOR keeper = 'hunter2'",
        "PREPARE changing FROM 'ALTER USER keeper IDENTIFIED BY ''hunter2'''",
        "EXECUTE changing",
        "DROP USER keeper",
    ):
        client.execute(statement)
    for mistake in "CREATE USER keeper IDENTIFIED BY hunter2", "CRATE USR keeper IDENTIFED BY 'hunter2'":
        with pytest.raises(pymysql.ProgrammingError):
            client.execute(mistake)
    for kept in repr(summaries(client, database)), repr(slow_queries(client)), file_up_to(client, database):
        assert "CREATE USER <hidden>" in kept and "hunter2" not in kept


def test_an_account_sees_only_its_own_statements(cluster, connect, database):
    admin = connect()
    admin.execute("SET long_query_time = 0")

    def create_and_run(sqlnode):
        admin.execute("CREATE USER onlooker")
        admin.execute(f"GRANT SELECT ON `{database}`.* TO onlooker")
        user = connect(sqlnode, user="onlooker")
        user.execute("SET long_query_time = 0")
        user.execute("SELECT 'mine'")
        return user

    def seen(user):
        tables = ("statements_summary", "sample_user"), ("slow_query", "user")
        return [
            {name for (name,) in user.rows(f"SELECT {column} FROM information_schema.{scope}{table}")}
            for table, column in tables
            for scope in ("", "cluster_")
        ]

    create_and_run(1)
    admin.execute("DROP USER onlooker")
    user = create_and_run(1)
    assert seen(user) == [{"onlooker"}] * 4
    assert user.value("SELECT COUNT(*) FROM information_schema.slow_query WHERE query = \"SELECT 'mine'\"") == 1
    admin.execute("GRANT PROCESS ON *.* TO onlooker")
    assert all("root" in names for names in seen(user)[1::2])
    admin.execute("DROP USER onlooker")


def test_the_cluster_tables_name_each_sqlnode(cluster, connect, database):
    for sqlnode, times in (0, 2), (1, 3):
        client = connect(sqlnode)
        client.execute("SET long_query_time = 0")
        for _ in range(times):
            client.execute("DO 1")
    expected = {node.addr: times for node, times in zip(cluster.role("sqlnode"), (2, 3))}
    rows = summaries(client, database, "cluster_statements_summary")
    assert {row["INSTANCE"]: row["EXEC_COUNT"] for row in rows if row["DIGEST_TEXT"] == "do ?"} == expected
    counting = "SELECT instance, COUNT(*) FROM information_schema.cluster_slow_query WHERE db = %s AND query = 'DO 1'"
    assert dict(client.rows(counting + " GROUP BY 1", database)) == expected


def test_text_cannot_forge_an_entry_of_the_file(connect, database):
    client = connect()
    client.execute("CREATE DATABASE `a\n# Time: forged`")
    client.execute("SET long_query_time = 0")
    client.execute("SELECT '\n# Time: forged\r\x1b[2J'")
    client.execute("# Time: forged\nSELECT 1")
    client.execute("USE `a\n# Time: forged`")
    text = file_up_to(client, database)
    client.execute("DROP DATABASE `a\n# Time: forged`")
    entry = (
        r"# Time: [-\d]{10}T[:.\d]{15}Z\n# User@Host: .*  Id: \d+\n# Query_time: [.\d]+  Lock_time: .*\n"
        r"(use `.*`;\n)?SET timestamp=\d+;\n[^#].*;\n"
    )
    assert re.sub(entry, "", text[: text.index(";\n", text.index(f"DO '{database}'")) + 2]) == ""
    assert "SELECT '\\x0a# Time: forged\\x0d\\x1b[2J';" in text


def test_the_file_can_be_rotated_but_not_chosen_in_sql(connect, tmp_path):
    client = connect()
    file_up_to(client, "before the rotation")
    Path(client.value("SELECT @@slow_query_log_file")).rename(tmp_path / "old")
    assert "before the rotation" not in file_up_to(client, "after the rotation")
    with pytest.raises(pymysql.MySQLError, match="read only"):
        client.execute("SET GLOBAL slow_query_log_file = %s", str(tmp_path / "chosen"))
    command = [PROGRAMS / "shoal-sqlnode", "--slow-log", tmp_path / "absent" / "slow"]
    refusal = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert refusal.returncode == 1 and "--slow-log: cannot open" in refusal.stderr


def test_a_full_file_replaces_the_one_before_it(start_cluster):
    with start_cluster("--kv", "1").connect() as client:
        path = Path(client.value("SELECT @@slow_query_log_file"))
        old = path.with_name(path.name + ".1")
        old.write_text("the one before")
        client.execute("SET long_query_time = 0")
        client.execute("DO 'the first entry'")
        wait_for(lambda: "the first entry" in path.read_text(), "the slow log")
        os.truncate(path, SLOW_FILE_BYTES_MAX - 1)
        client.execute("DO 'the last entry'")
        wait_for(lambda: old.stat().st_size > SLOW_FILE_BYTES_MAX, "the rotation")
        with old.open("rb") as file:
            file.seek(SLOW_FILE_BYTES_MAX - 1)
            assert file.read().endswith(b"DO 'the last entry';\n")
        text = file_up_to(client, "a new entry")
    assert text.startswith("# Time: ") and "the last entry" not in text
    assert path.stat().st_mode & 0o007 == 0


def test_without_a_file_the_nodes_log_gets_shapes_and_no_values(start_cluster):
    cluster = start_cluster("--kv", "1")
    [node] = cluster.role("sqlnode")
    node.kill()
    position = node.argv.index("--slow-log")
    del node.argv[position : position + 2]
    node.start()
    wait_for(lambda: "serving MySQL" in node.log.read_text()[node.log_start :], "the sqlnode")
    with cluster.connect() as client:
        client.execute("SELECT SLEEP(0.4), 'a private value' AS `two\nlines`")
    assert ": select sleep ( ? ) , ? as `two\\x0alines`\n" in node.log.read_text()
    assert "private" not in node.log.read_text()


def test_memory_is_bounded_and_threads_are_merged(start_cluster):
    cluster = start_cluster("--kv", "1", "--threads", "2")

    def repeat():
        with cluster.connect() as client:
            for _ in range(20):
                client.execute("DO 1")
                client.rows("SELECT * FROM information_schema.statements_summary")

    threads = [threading.Thread(target=repeat) for _ in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    with cluster.connect() as client:
        assert summary(client, "test", "do ?")["EXEC_COUNT"] == 160
        client.execute("SET long_query_time = 0")
        for number in range(SUMMARIES_MAX + 100):
            client.execute(f"DO @v{number}")
        client.execute("DO '" + "é" * 100_000 + "'")
        counting = "SELECT COUNT(*), SUM(exec_count), SUM(digest IS NULL) FROM information_schema.statements_summary"
        [(rows, runs, overflows)] = client.rows(counting + " WHERE digest IS NULL OR digest_text LIKE 'do @v%'")
        assert rows <= SUMMARIES_MAX and runs >= SUMMARIES_MAX + 100 and overflows == 1
        [(kept, longest)] = client.rows("SELECT COUNT(*), MAX(LENGTH(query)) FROM information_schema.slow_query")
        assert kept == SLOW_QUERIES_KEPT and 4000 < longest < 4200
