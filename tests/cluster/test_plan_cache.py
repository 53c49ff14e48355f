"""Text statements that share a plan behave as if each were planned afresh."""

import itertools

import pymysql
import pytest

NUMBERS = ["0", "1", "7", "-1", "127", "128", "-129", "255", "2024", "99999999999999999", "9223372036854775807"]
DECIMALS = ["0.0", "1.0", "1.5", "-2.5", "7.25", "127.49", "99999.99", ".5", "20240101.5"]
STRINGS = [
    "''",
    "'1'",
    "'a'",
    "'A '",
    "'é'",
    "'😀'",
    r"'it\'s'",
    '"x""y"',
    "'7x'",
    "'abcdefghi'",
    "'2024-02-30'",
    "'[1]'",
]
LITERALS = NUMBERS + DECIMALS + STRINGS + ["NULL", "1e3", "x'61'", "_latin1'a'", "'a' 'b'", "DATE '2024-01-01'"]
KEY_TYPES = [
    "TINYINT",
    "BIGINT",
    "BIGINT UNSIGNED",
    "DECIMAL(5,1)",
    "VARCHAR(4)",
    "CHAR(4) COLLATE utf8mb4_general_ci",
    "VARCHAR(4) CHARSET latin1",
    "VARBINARY(4)",
    "DOUBLE",
    "DATE",
    "YEAR",
    "BIT(8)",
    "ENUM('a', '1', 'é')",
]
STATEMENTS = [
    "INSERT INTO t VALUES ({0}, {0})",
    "INSERT IGNORE INTO t VALUES ({0}, {1})",
    "SELECT * FROM t WHERE k = {0}",
    "SELECT {0}, v FROM t WHERE k = {1}",
    "UPDATE t SET v = v + {0} WHERE k = {1}",
    "UPDATE t SET v = {0} WHERE k = {1} AND v = {1}",
    "INSERT INTO t VALUES ({1}, {0}) ON DUPLICATE KEY UPDATE v = {0}",
    "DELETE FROM t WHERE k = {0}",
]


def hits(client):
    return int(client.rows("SHOW STATUS LIKE 'Plan_cache_hits'")[0][1])


def warm(client, sql):
    """Runs the statement until its plan is kept."""
    for _ in range(2):
        client.execute(sql)
    before = hits(client)
    client.execute(sql)
    assert hits(client) > before, sql


def outcome(client, sql):
    try:
        count = client.execute(sql)
    except pymysql.MySQLError as error:
        return error.args
    rows, columns, warning_count = (
        client.cursor.fetchall(),
        client.cursor.description,
        client.cursor._result.warning_count,
    )
    return count, rows, columns, warning_count and client.rows("SHOW WARNINGS")


@pytest.mark.parametrize("sql_mode", ["DEFAULT", "'NO_BACKSLASH_ESCAPES'"])
def test_a_kept_plan_changes_no_result_warning_or_error(connect, sql_mode):
    sharing, private = connect(), connect()
    private.execute("CREATE TEMPORARY TABLE keeps_plans_private (n INT)")
    before = hits(sharing)
    for key_type in KEY_TYPES:
        outcomes = []
        for client in [sharing, private]:
            client.execute(f"SET sql_mode = {sql_mode}")
            client.execute(f"CREATE TABLE t (k {key_type} PRIMARY KEY, v {key_type})")
            texts = [
                statement.format(literal, "'a'" if "CHAR" in key_type else 1)
                for statement, literal in itertools.product(STATEMENTS, LITERALS)
            ]
            outcomes.append([(text, outcome(client, text)) for text in texts])
            client.execute("DROP TABLE t")
        for kept, afresh in zip(*outcomes):
            assert kept == afresh, key_type
    assert hits(sharing) - before > 500


@pytest.fixture
def client(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9))")
    client.execute("INSERT INTO t VALUES (1, 'one'), (2, 'two')")
    warm(client, "SELECT * FROM t WHERE id = 1")
    return client


def test_a_change_through_another_sqlnode_replaces_the_plan(client, connect):
    connect(1).execute("ALTER TABLE t ADD n INT DEFAULT 5")
    assert client.rows("SELECT * FROM t WHERE id = 2") == [(2, "two", 5)]
    warm(client, "SELECT * FROM t WHERE id = 1")
    connect(1).execute("DROP TABLE t")
    assert client.error("SELECT * FROM t WHERE id = 2") == 1146


def test_a_transaction_keeps_its_definitions(client, connect):
    client.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT")
    other = connect()
    other.execute("ALTER TABLE t ADD n INT DEFAULT 5")
    warm(other, "SELECT * FROM t WHERE id = 1")
    assert client.rows("SELECT * FROM t WHERE id = 2") == [(2, "two")]


def test_a_plan_serves_no_other_database_or_temporary_table(client, database):
    client.execute("USE information_schema")
    assert client.error("SELECT * FROM t WHERE id = 2") in (1109, 1146)
    client.execute(f"USE `{database}`")
    client.execute("CREATE TEMPORARY TABLE t (id INT PRIMARY KEY)")
    assert client.rows("SELECT * FROM t WHERE id = 2") == []


def test_a_plan_serves_no_other_settings(client):
    warm(client, 'SELECT "v" FROM t WHERE id = 1')
    client.execute("SET sql_mode = 'ANSI_QUOTES'")
    assert client.value('SELECT "v" FROM t WHERE id = 2') == "two"


def test_a_plan_lends_no_rights(client, cluster, database):
    client.execute("CREATE USER borrower")
    client.execute(f"GRANT INSERT ON `{database}`.* TO borrower")
    for _ in range(8):  # so that every loop has the plan
        with cluster.connect(0, database) as root:
            warm(root, "SELECT * FROM t WHERE id = 1")
    with cluster.connect(0, database, user="borrower") as borrower:
        assert borrower.error("SELECT * FROM t WHERE id = 2") == 1142
        before = hits(borrower)
        for row_id in range(3, 9):
            borrower.execute(f"INSERT INTO t VALUES ({row_id}, 'a')")
        assert hits(borrower) > before
        client.execute(f"REVOKE INSERT ON `{database}`.* FROM borrower")
        assert borrower.error("INSERT INTO t VALUES (9, 'a')") == 1142
    client.execute("DROP USER borrower")


def test_the_slow_log_has_the_statement_as_it_was_sent(client, database):
    client.execute("SET long_query_time = 0")
    client.execute("SELECT * FROM t WHERE id = 22")
    texts = client.rows("SELECT Query FROM information_schema.slow_query WHERE DB = %s", database)
    assert ("SELECT * FROM t WHERE id = 22",) in texts


def test_a_default_of_the_current_time_is_not_kept(client):
    client.execute("CREATE TABLE s (id INT PRIMARY KEY, at DATETIME(6) DEFAULT NOW(6))")
    client.execute("INSERT INTO s VALUES (1, NULL)")
    client.execute("PREPARE now FROM 'SELECT DEFAULT(at) FROM s WHERE id = 1'")
    assert len({client.value("EXECUTE now") for _ in range(3)}) == 3


def test_a_time_gets_the_date_of_each_run(client):
    client.execute("CREATE TABLE s (id INT PRIMARY KEY, at DATETIME DEFAULT (CAST(TIME '10:00:00' AS DATETIME)))")
    client.execute("PREPARE today FROM %s", "SELECT id FROM s WHERE at = TIME '10:00:00'")
    for day in range(5):
        client.execute(f"SET timestamp = {1600000000 + day * 86400}")
        client.execute(f"INSERT INTO s (id) VALUES ({day})")
        assert client.rows("EXECUTE today") == [(day,)]
        assert client.value(f"SELECT id FROM s WHERE id = {day} AND at = TIME '10:00:00'") == day
