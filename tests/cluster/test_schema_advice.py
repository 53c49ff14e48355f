"""information_schema.SCHEMA_ADVICE, and that its fixes run as given and lose nothing."""

import itertools
import random

import pymysql
import pytest

INT_NEARLY_FULL = "AUTO_INCREMENT = 2000000000"


def advice(client):
    return client.records("SELECT * FROM information_schema.schema_advice WHERE table_schema = DATABASE()")


def rules(client):
    return sorted((row["RULE"], row["FIX"] is not None) for row in advice(client))


def run_fixes(client):
    for row in advice(client):
        if row["FIX"]:
            client.execute(row["FIX"])


def index_names(client, table="t"):
    return {row["Key_name"] for row in client.records(f"SHOW INDEX FROM {table}")}


@pytest.mark.parametrize(
    "definition, before, after",
    [
        ("(id BIGINT AUTO_INCREMENT PRIMARY KEY, a INT, b INT, KEY (a, b), KEY (b, a), UNIQUE (a))", [], []),
        ("(a INT, UNIQUE (a))", [("NO_PRIMARY_KEY", False)], None),
        ("(a TEXT NOT NULL, UNIQUE (a(9)))", [("NO_PRIMARY_KEY", False)], None),
        ("(a INT, b INT AS (a) NOT NULL, UNIQUE (b))", [("NO_PRIMARY_KEY", False)], None),
        (
            "(a INT NOT NULL AUTO_INCREMENT, UNIQUE (a) SHARD_BITS = 2, UNIQUE (a), KEY (a))",
            [("NO_PRIMARY_KEY", True), ("REDUNDANT_INDEX", True), ("REDUNDANT_INDEX", True)],
            [("NONCLUSTERED_PRIMARY_KEY", False)],
        ),
        ("(a INT PRIMARY KEY NONCLUSTERED)", [("NONCLUSTERED_PRIMARY_KEY", False)], None),
        ("(id INT PRIMARY KEY, a INT UNIQUE, b INT UNIQUE, c INT UNIQUE, d INT UNIQUE, e INT UNIQUE)", [], []),
        (
            "(id INT PRIMARY KEY, a INT UNIQUE, b INT UNIQUE, c INT UNIQUE, d INT UNIQUE, e INT UNIQUE, f INT UNIQUE)",
            [("TOO_MANY_INDEXES", False)],
            None,
        ),
        ("(id INT AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 1500000000", [], []),
        (f"(id INT AUTO_INCREMENT PRIMARY KEY) {INT_NEARLY_FULL}", [("ID_NEAR_EXHAUSTION", True)], []),
        (f"(id INT UNSIGNED AUTO_INCREMENT PRIMARY KEY) {INT_NEARLY_FULL}", [], []),
        (
            "(id SMALLINT(3) ZEROFILL AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = 65000"
            " PARTITION BY KEY (id) PARTITIONS 2",
            [("ID_NEAR_EXHAUSTION", True)],
            [],
        ),
        (
            f"(id INT AUTO_INCREMENT PRIMARY KEY, s VARCHAR(767), KEY (s, id)) {INT_NEARLY_FULL}",
            [("ID_NEAR_EXHAUSTION", False)],
            None,
        ),
        (
            f"(id BIGINT AUTO_INCREMENT PRIMARY KEY) AUTO_INCREMENT = {9 * 10**18}",
            [("ID_NEAR_EXHAUSTION", False)],
            None,
        ),
        (
            "(id BIGINT AUTO_RANDOM(4, 32) PRIMARY KEY) AUTO_RANDOM_BASE = 130000000",
            [("ID_NEAR_EXHAUSTION", False)],
            None,
        ),
    ],
    ids=itertools.count(),
)
def test_each_rule_and_what_its_fix_leaves(connect, definition, before, after):
    client = connect()
    client.execute(f"CREATE TABLE t {definition}")
    assert rules(client) == before
    run_fixes(client)
    assert rules(client) == (before if after is None else after)


@pytest.mark.parametrize(
    "keys, kept",
    [
        ("KEY x (a), KEY y (a, b), KEY z (a, b, s)", "z"),
        ("KEY x (a), KEY y (a), KEY z (a DESC)", "x"),
        ("KEY x (a), KEY y (a) SHARD_BITS = 2", "y"),
        ("KEY x (a), UNIQUE y (a), UNIQUE z (a)", "y"),
        ("UNIQUE x (a), UNIQUE y (a, b), KEY z (a, b, s)", "xyz"),
        ("KEY x (id), UNIQUE y (id), KEY z (id, a)", "z"),
        ("KEY x (s(3)), KEY y (s(5)), KEY z (s(3), a)", "yz"),
        ("UNIQUE x (s(3)), UNIQUE y (s)", "xy"),
        ("KEY x (a), KEY y (a, b) INVISIBLE, KEY z (a) INVISIBLE", "xy"),
    ],
    ids=itertools.count(),
)
def test_only_an_index_that_adds_nothing_is_redundant(connect, keys, kept):
    client = connect()
    client.execute(f"CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, s VARCHAR(9), {keys})")
    run_fixes(client)
    assert index_names(client) == {"PRIMARY", *kept}


def test_fixes_in_any_order_keep_rows_and_foreign_keys(connect):
    client = connect()
    client.execute(f"CREATE TABLE p (a INT NOT NULL AUTO_INCREMENT, UNIQUE x (a), UNIQUE y (a)) {INT_NEARLY_FULL}")
    client.execute(
        "CREATE TABLE c (id INT PRIMARY KEY, a INT, KEY x (a), KEY y (a, id), FOREIGN KEY (a) REFERENCES p (a))"
    )
    client.execute("INSERT INTO p VALUES (1), (2)")
    client.execute("INSERT INTO c VALUES (1, 1)")
    while fixes := [row["FIX"] for row in advice(client) if row["FIX"]]:
        for fix in random.sample(fixes, len(fixes)):
            client.execute(fix)
    assert (index_names(client, "p"), index_names(client, "c")) == ({"PRIMARY"}, {"PRIMARY", "y"})
    assert rules(client) == [("ID_NEAR_EXHAUSTION", False), ("NONCLUSTERED_PRIMARY_KEY", False)]
    for refused in "INSERT INTO p VALUES (2)", "INSERT INTO c VALUES (2, 3)", "DELETE FROM p WHERE a = 1":
        with pytest.raises(pymysql.IntegrityError):
            client.execute(refused)
    assert client.rows("SELECT a FROM p ORDER BY a") == [(1,), (2,)]


@pytest.mark.parametrize("mode", ["DEFAULT", "'ANSI,NO_BACKSLASH_ESCAPES'"], ids=["default", "ansi"])
def test_names_stay_names_in_a_fix(connect, mode):
    client = connect()
    name = "`a``; DROP TABLE bystander; -- \\'\"\n*/ ?é🐟`"
    client.execute("CREATE TABLE bystander (id INT PRIMARY KEY)")
    client.execute(
        f"CREATE TABLE {name} ({name} INT NOT NULL AUTO_INCREMENT COMMENT 'it''s 🐟', UNIQUE {name} ({name}),"
        f" KEY `select` ({name})) {INT_NEARLY_FULL}"
    )
    client.execute(f"INSERT INTO {name} VALUES (7)")
    column = client.rows(f"SHOW CREATE TABLE {name}")[0][1].split(" int ")[1].split(",\n")[0]
    fixes = [row["FIX"] for row in advice(client)]
    assert len(fixes) == 3
    client.execute(f"SET sql_mode = {mode}")
    for fix in fixes:
        client.execute(fix)
    assert rules(client) == [("NONCLUSTERED_PRIMARY_KEY", False)]
    assert client.rows(f"SELECT * FROM {name}") == [(7,)] and client.rows("SELECT * FROM bystander") == []
    assert f" bigint {column},\n" in client.rows(f"SHOW CREATE TABLE {name}")[0][1]


@pytest.mark.parametrize("column", ["TINYINT", "TINYINT UNSIGNED", "SMALLINT", "SMALLINT UNSIGNED"])
def test_a_narrow_id_serves_every_sqlnode_and_is_not_near_its_end(connect, column):
    clients = connect(0), connect(1)
    clients[0].execute(f"CREATE TABLE t (id {column} AUTO_INCREMENT PRIMARY KEY)")
    clients[0].execute("INSERT INTO t VALUES (3)")
    for client in clients * 20:
        client.execute("INSERT INTO t VALUES ()")
    assert clients[0].value("SELECT COUNT(*) FROM t WHERE id < 128") == 41
    assert rules(clients[0]) == []


def test_a_tiny_id_is_used_to_the_last_and_goes_on_after_its_fix(connect):
    clients = connect(0), connect(1)
    clients[0].execute("CREATE TABLE t (id TINYINT AUTO_INCREMENT PRIMARY KEY)")
    for number in range(127):
        clients[number % 2].execute("INSERT INTO t VALUES ()")
    assert rules(clients[0]) == [("ID_NEAR_EXHAUSTION", True)]
    run_fixes(clients[0])
    for client in clients:
        client.execute("INSERT INTO t VALUES ()")
    assert clients[0].rows("SELECT COUNT(*), SUM(id > 127) FROM t") == [(129, 2)]


def test_a_sequence_that_cannot_cycle_runs_out(connect):
    client = connect()
    for name, options in ("ending", "START 80"), ("cycling", "START 80 CYCLE"), ("young", ""):
        client.execute(f"CREATE SEQUENCE {name} MAXVALUE 100 NOCACHE {options}")
        client.execute("DO " + ",".join([f"NEXTVAL({name})"] * 18))
    assert [(row["TABLE_NAME"], row["RULE"]) for row in advice(client)] == [("ending", "ID_NEAR_EXHAUSTION")]


def test_many_counters_are_each_read_for_their_own_table(connect):
    client = connect()
    for number in range(80):
        client.execute(
            f"CREATE TABLE t{number} (id INT AUTO_INCREMENT PRIMARY KEY) {INT_NEARLY_FULL * (number % 7 == 0)}"
        )
    assert {row["TABLE_NAME"] for row in advice(client)} == {f"t{number}" for number in range(0, 80, 7)}


def test_an_account_is_advised_only_on_its_tables(connect, database):
    admin = connect()
    admin.execute("CREATE TABLE shown (a INT)")
    admin.execute("CREATE TABLE withheld (a INT)")
    admin.execute("CREATE VIEW no_table AS SELECT 1")
    admin.execute("CREATE USER advised")
    admin.execute(f"GRANT SELECT ON `{database}`.shown TO advised")
    seen = connect(user="advised").rows("SELECT table_name FROM information_schema.schema_advice")
    admin.execute("DROP USER advised")
    assert seen == [("shown",)]
    assert [row["TABLE_NAME"] for row in advice(admin)] == ["shown", "withheld"]
