"""Accounts: logging in, and each privilege both allowed and denied. The error numbers are MySQL 8.4's."""

import contextlib
import itertools
import os
import signal
import subprocess
import sys
import threading

import pymysql
import pytest

from harness.cluster import PROGRAMS, ROOT, Client, port_block, wait_for

TABLE_DENIED, DATABASE_DENIED, GLOBAL_DENIED, LOGIN_DENIED = 1142, 1044, 1227, 1045
NUMBERS = itertools.count(1)


@pytest.fixture
def root(connect):
    client = connect()
    client.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
    client.execute("INSERT INTO t VALUES (1, 1)")
    return client


@pytest.fixture
def user(root):
    name = f"user{next(NUMBERS)}"
    root.execute(f"CREATE USER {name}")
    return name


@pytest.fixture
def log_in(cluster, user):
    """Connects through the other sqlnode than root's."""
    with contextlib.ExitStack() as clients:
        yield lambda database=None, **options: clients.enter_context(
            cluster.connect(1, database, **{"user": user, **options})
        )


def login_error(log_in, **options):
    with pytest.raises(pymysql.MySQLError) as refusal:
        log_in(**options)
    return refusal.value.args[0]


VIEW = "CREATE VIEW v AS SELECT n FROM t"
PARTS = """CREATE TABLE p (id INT PRIMARY KEY, n INT) PARTITION BY RANGE (id)
    (PARTITION a VALUES LESS THAN (5), PARTITION b VALUES LESS THAN (9))"""
SEQUENCE = "CREATE SEQUENCE s"

# What root prepares, what the user holds, the statement, its error, and the one further grant that lets it run.
CASES = [
    ("", "INSERT ON t", "SELECT * FROM t", TABLE_DENIED, "SELECT ON t"),
    ("", "INSERT ON t", "SELECT n FROM t WHERE id = 1", TABLE_DENIED, "SELECT ON d.*"),
    ("", "INSERT ON t", "SET @n = (SELECT n FROM t)", TABLE_DENIED, "SELECT ON *.*"),
    ("", "INSERT ON t", "INSERT INTO t SELECT 2, 2 FROM t", TABLE_DENIED, "SELECT ON t"),
    ("", "INSERT ON t", "PREPARE s FROM 'SELECT * FROM t'", TABLE_DENIED, "SELECT ON t"),
    ("", "INSERT ON t", "EXPLAIN SELECT * FROM t", TABLE_DENIED, "SELECT ON t"),
    ("", "INSERT ON t", "SHOW TABLE t REGIONS", TABLE_DENIED, "SELECT ON t"),
    ("", "SELECT ON t", "SELECT * FROM t FOR UPDATE", TABLE_DENIED, "DELETE ON t"),
    ("", "SELECT ON t", "SELECT * FROM (SELECT n FROM t FOR UPDATE) x", TABLE_DENIED, "LOCK TABLES ON d.*"),
    ("", "SELECT ON t", "INSERT INTO t VALUES (2, 2)", TABLE_DENIED, "INSERT ON t"),
    ("", "SELECT ON t", "ANALYZE TABLE t", TABLE_DENIED, "INSERT ON t"),
    ("", "SELECT ON t", "LOAD DATA LOCAL INFILE '/dev/null' INTO TABLE t", TABLE_DENIED, "INSERT ON t"),
    ("", "INSERT ON t", "LOAD DATA LOCAL INFILE '/dev/null' REPLACE INTO TABLE t", TABLE_DENIED, "DELETE ON t"),
    ("", "INSERT ON t", "REPLACE INTO t VALUES (1, 2)", TABLE_DENIED, "DELETE ON t"),
    ("", "INSERT ON t", "INSERT INTO t VALUES (1, 2) ON DUPLICATE KEY UPDATE n = 2", TABLE_DENIED, "UPDATE ON t"),
    (
        "",
        "INSERT, UPDATE ON t",
        "INSERT INTO t VALUES (1, 2) ON DUPLICATE KEY UPDATE n = @n := n",
        TABLE_DENIED,
        "SELECT ON t",
    ),
    ("", "INSERT ON t", "UPDATE t SET n = 2", TABLE_DENIED, "UPDATE ON t"),
    ("", "UPDATE ON t", "UPDATE t SET n = 2 WHERE n = 1", TABLE_DENIED, "SELECT ON t"),
    ("", "SELECT ON t", "UPDATE t a JOIN t b USING (id) SET a.n = 2", TABLE_DENIED, "UPDATE ON t"),
    ("", "INSERT ON t", "DELETE FROM t", TABLE_DENIED, "DELETE ON t"),
    ("", "DELETE ON t", "DELETE FROM t ORDER BY n LIMIT 1", TABLE_DENIED, "SELECT ON t"),
    ("", "SELECT ON t", "CREATE TABLE u (a INT)", TABLE_DENIED, "CREATE ON u"),
    ("", "CREATE ON u", "CREATE TABLE u LIKE t", TABLE_DENIED, "SELECT ON t"),
    ("", "CREATE ON u", "CREATE TABLE u (a INT, FOREIGN KEY (a) REFERENCES t (id))", TABLE_DENIED, "REFERENCES ON t"),
    ("", "SELECT ON t", "CREATE DATABASE IF NOT EXISTS d", DATABASE_DENIED, "CREATE ON d.*"),
    ("", "ALTER ON t", "ALTER DATABASE d CHARACTER SET latin1", DATABASE_DENIED, "ALTER ON d.*"),
    ("", "DROP ON t", "DROP DATABASE d", DATABASE_DENIED, "DROP ON d.*"),
    ("", "DELETE ON t", "TRUNCATE t", TABLE_DENIED, "DROP ON t"),
    ("", "DELETE ON t", "DROP TABLE t", TABLE_DENIED, "DROP ON t"),
    ("", "SELECT ON t", "CREATE INDEX by_n ON t (n)", TABLE_DENIED, "INDEX ON t"),
    ("", "INDEX ON t", "ALTER TABLE t ADD KEY (n), ADD m INT", TABLE_DENIED, "ALTER ON t"),
    ("", "SELECT ON t", "SPLIT TABLE t BY (5)", TABLE_DENIED, "ALTER ON t"),
    ("", "ALTER, DROP ON t", "RENAME TABLE t TO u", TABLE_DENIED, "CREATE, INSERT ON u"),
    ("", "ALTER, CREATE, INSERT ON d.*", "ALTER TABLE t RENAME u", TABLE_DENIED, "DROP ON t"),
    (PARTS, "ALTER ON p", "ALTER TABLE p DROP PARTITION a", TABLE_DENIED, "DROP ON p"),
    (PARTS, "ALL ON p", "ALTER TABLE p EXCHANGE PARTITION a WITH TABLE t", TABLE_DENIED, "ALL ON t"),
    ("", "SELECT ON t", VIEW, TABLE_DENIED, "CREATE VIEW ON d.*"),
    ("", "CREATE VIEW ON d.*", VIEW, TABLE_DENIED, "SELECT ON t"),
    ("", "ALL ON d.*", "CREATE DEFINER = root VIEW v AS SELECT 1", GLOBAL_DENIED, "SUPER ON *.*"),
    (VIEW, "INSERT ON t", "SELECT * FROM v", TABLE_DENIED, "SELECT ON v"),
    (VIEW.replace("VIEW", "SQL SECURITY INVOKER VIEW"), "SELECT ON v", "SELECT * FROM v", 1356, "SELECT ON t"),
    (VIEW, "SELECT ON v", "SHOW CREATE TABLE v", TABLE_DENIED, "SHOW VIEW ON v"),
    (VIEW, "SELECT ON v", "EXPLAIN SELECT * FROM v", 1345, "SHOW VIEW ON v"),
    (VIEW, "SELECT ON v", "DESCRIBE t", TABLE_DENIED, "UPDATE ON t"),
    (SEQUENCE, "SELECT ON s", "SELECT NEXTVAL(s)", TABLE_DENIED, "INSERT ON s"),
    (SEQUENCE, "CREATE ON u", "CREATE TABLE u (a INT DEFAULT NEXT VALUE FOR s)", TABLE_DENIED, "INSERT ON s"),
    ("", "SELECT ON t", "LOCK TABLES t READ", DATABASE_DENIED, "LOCK TABLES ON d.*"),
    ("", "ALL ON d.*", "ADMIN CHECK TABLE t", GLOBAL_DENIED, "SUPER ON *.*"),
    ("", "ALL ON d.*", "SET GLOBAL tmp_table_size = DEFAULT", GLOBAL_DENIED, "SUPER ON *.*"),
    ("", "ALL ON d.*", "SET @@global.tmp_table_size = DEFAULT", GLOBAL_DENIED, "SUPER ON *.*"),
    ("", "ALL ON d.*", "FLUSH PRIVILEGES", GLOBAL_DENIED, "RELOAD ON *.*"),
    ("", "ALL ON d.*", "SELECT * FROM information_schema.tikv_store_status", GLOBAL_DENIED, "PROCESS ON *.*"),
    ("", "ALL ON d.*", "CREATE USER d", GLOBAL_DENIED, "CREATE USER ON *.*"),
    ("", "ALL ON d.*", "SHOW GRANTS FOR root", TABLE_DENIED, "SELECT ON *.*"),
    ("", "SELECT, CREATE USER ON *.*", "ALTER USER root ACCOUNT UNLOCK", GLOBAL_DENIED, "SUPER ON *.*"),
    ("CREATE USER d", "SELECT ON t", "GRANT SELECT ON t TO d", TABLE_DENIED, "GRANT OPTION ON t"),
    ("CREATE USER d", "SELECT, GRANT OPTION ON d.*", "GRANT INSERT ON d.* TO d", DATABASE_DENIED, "INSERT ON d.*"),
    (
        "CREATE USER d",
        "SELECT, GRANT OPTION ON d.*",
        "GRANT SELECT ON *.* TO d",
        LOGIN_DENIED,
        "SELECT, GRANT OPTION ON *.*",
    ),
]


@pytest.mark.parametrize("preparation, held, statement, error, missing", CASES, ids=map(str, range(len(CASES))))
def test_privilege(root, user, log_in, database, preparation, held, statement, error, missing):
    def named(sql):
        return f"{sql} ".replace(" d ", f" {database} ").replace(" d.", f" {database}.")

    if preparation:
        root.execute(named(preparation))
    root.execute(named(f"GRANT {held} TO {user}"))
    client = log_in(database, local_infile=True)
    assert client.error(named(statement)) == error
    root.execute(named(f"GRANT {missing} TO {user}"))
    client.execute(named(statement))
    client.execute("UNLOCK TABLES")


def test_revoke_reaches_cached_plans_and_open_transactions_on_a_paused_sqlnode(cluster, root, user, log_in, database):
    root.execute(f"GRANT SELECT, INSERT ON t TO {user}")
    alone, in_transaction = log_in(database), log_in(database)
    in_transaction.execute("BEGIN")
    for client in alone, in_transaction:
        client.execute("PREPARE one_key FROM 'SELECT n FROM t WHERE id = 1'")
        assert client.value("EXECUTE one_key") == 1
    node = cluster.role("sqlnode")[1]
    node.send(signal.SIGSTOP)
    try:
        root.execute(f"REVOKE SELECT ON t FROM {user}")
    finally:
        node.send(signal.SIGCONT)
    assert [client.error("EXECUTE one_key") for client in (alone, in_transaction)] == [TABLE_DENIED] * 2


def test_reads_by_key_and_logins_go_on_without_pd_and_obey_a_revoke(start_cluster):
    cluster = start_cluster("--kv", "1", "--sql", "2", "--threads", "1")
    [pd] = cluster.role("pd")
    read = "SELECT n FROM t WHERE id = 1"
    with cluster.connect(0) as root:
        root.execute("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
        root.execute("INSERT INTO t VALUES (1, 7)")
        root.execute("CREATE USER reader")
        root.execute("GRANT SELECT ON t TO reader")
        with cluster.connect(1, user="reader") as reader:
            assert reader.value(read) == 7
            pd.send(signal.SIGSTOP)
            root.execute("DO SLEEP(0.3)")  # the lease on rights runs out
            assert reader.value(read) == 7
            with cluster.connect(1, user="reader") as newcomer:
                assert newcomer.value(read) == 7
            pd.send(signal.SIGCONT)

            cluster.role("sqlnode")[1].send(signal.SIGSTOP)
            root.execute("REVOKE SELECT ON t FROM reader")
            pd.send(signal.SIGSTOP)
            cluster.role("sqlnode")[1].send(signal.SIGCONT)
            threading.Timer(0.5, pd.send, [signal.SIGCONT]).start()
            assert reader.error(read) == TABLE_DENIED


def test_region_boundaries_show_no_row_that_the_account_may_not_read(start_cluster):
    """A table that starts while its store has many regions shares one with the table before it."""
    cluster = start_cluster("--kv", "1")
    with cluster.connect() as root:
        root.execute("CREATE TABLE secret (id BIGINT PRIMARY KEY)")
        root.execute("SPLIT TABLE secret BETWEEN (0) AND (300000) REGIONS 300")
        root.execute("CREATE TABLE t (id INT PRIMARY KEY)")
        root.execute("CREATE USER reader")
        for grant in "SELECT ON t", "INSERT ON secret", "PROCESS ON *.*":
            root.execute(f"GRANT {grant} TO reader")
        with cluster.connect(user="reader") as reader:
            whole, cut = (client.records("SHOW TABLE t REGIONS")[0]["START_KEY"] for client in (root, reader))
            assert whole == cut + "r_299000"
            longest = "SELECT MAX(LENGTH(start_key)) DIV 2 FROM information_schema.tikv_region_status"
            assert (root.value(longest), reader.value(longest)) == (19, 9)


def test_a_view_or_a_copy_lends_no_right_over_what_is_only_readable(root, user, log_in, database):
    root.execute(SEQUENCE)
    root.execute("CREATE TABLE numbered (n INT DEFAULT NEXT VALUE FOR s)")
    root.execute(f"GRANT SELECT ON {database}.* TO {user}")
    root.execute(f"GRANT ALL ON {user}.* TO {user}")
    client = log_in()
    client.execute(f"CREATE DATABASE {user}")
    client.execute(f"USE {user}")
    client.execute(f"CREATE VIEW v AS SELECT n FROM {database}.t")
    client.execute("CREATE VIEW names AS SELECT schema_name FROM information_schema.schemata")
    assert client.error(f"CREATE TABLE copy LIKE {database}.numbered") == TABLE_DENIED
    assert client.error("LOCK TABLES v WRITE") == 1356
    root.execute(f"GRANT LOCK TABLES ON {database}.* TO {user}")
    client.execute("LOCK TABLES v WRITE, names WRITE")
    root.execute("SET lock_wait_timeout = 1")
    assert (user,) in root.rows("SELECT schema_name FROM information_schema.schemata")
    client.execute("UNLOCK TABLES")
    client.execute(f"DROP DATABASE {user}")


def test_a_dropped_account_and_its_views_lose_their_rights(root, user, log_in, database):
    root.execute(f"GRANT ALL ON {database}.* TO {user}")
    client = log_in(database)
    client.execute(VIEW)
    root.execute(f"DROP USER {user}")
    assert root.error("SELECT * FROM v") == 1449
    root.execute(f"CREATE USER {user}")
    assert root.error("SELECT * FROM v") == 1356
    root.execute(f"GRANT ALL ON {database}.* TO {user}")
    assert client.error("SELECT * FROM t") == TABLE_DENIED


def test_names_are_shown_only_to_those_with_a_privilege(root, user, log_in, database):
    root.execute(VIEW)
    client = log_in()
    assert client.rows("SHOW DATABASES") == [("information_schema",)]
    assert {
        client.error(f"{verb} {name}") for verb in ("USE", "SHOW TABLES FROM") for name in (database, "absent")
    } == {DATABASE_DENIED}
    assert client.error("SELECT * FROM absent.absent") == TABLE_DENIED
    root.execute(f"GRANT SELECT ON v TO {user}")
    assert client.rows(f"SHOW TABLES FROM {database}") == [("v",)]
    ours = "WHERE table_schema <> 'information_schema'"
    assert client.rows(f"SELECT table_name, privileges FROM information_schema.columns {ours}") == [("v", "select")]
    assert client.rows(f"SELECT view_definition FROM information_schema.views {ours}") == [("",)]
    assert client.rows("SELECT grantee, privilege_type FROM information_schema.user_privileges") == [
        (f"'{user}'@'%'", "USAGE")
    ]
    root.execute(f"GRANT SHOW DATABASES ON *.* TO {user}")
    assert ("test",) in client.rows("SHOW DATABASES")


def test_processes_of_others_need_process_and_super(root, user, log_in, connect):
    client, sibling, stranger = log_in(), log_in(), connect()
    assert {row[1] for row in client.rows("SHOW PROCESSLIST")} == {user}
    client.execute("KILL %s", sibling.value("SELECT CONNECTION_ID()"))
    stranger_id = stranger.value("SELECT CONNECTION_ID()")
    root.execute(f"GRANT PROCESS ON *.* TO {user}")
    assert client.value("SELECT user FROM information_schema.processlist WHERE id = %s", stranger_id) == "root"
    assert client.error("KILL %s", stranger_id) == 1095
    root.execute(f"GRANT SUPER ON *.* TO {user}")
    client.execute("KILL %s", stranger_id)


def test_a_pattern_is_passed_on_only_as_it_is_held(root, user, log_in):
    root.execute(f"GRANT ALL ON `{user}_x`.* TO {user} WITH GRANT OPTION")
    client = log_in()
    client.execute(f"CREATE DATABASE {user}0x")
    client.execute(f"DROP DATABASE {user}0x")
    assert client.error(f"CREATE DATABASE {user}00x") == DATABASE_DENIED
    assert client.error(f"GRANT SELECT ON `{user}%x`.* TO {user}") == DATABASE_DENIED


def test_show_grants(root, user, database):
    for grant in ["ALL ON t", f"INSERT, SELECT ON {database}.*", "PROCESS, RELOAD ON *.*"]:
        root.execute(f"GRANT {grant} TO {user}")
    root.execute(f"GRANT USAGE ON * TO {user} WITH GRANT OPTION")
    assert [line for [line] in root.rows(f"SHOW GRANTS FOR {user}")] == [
        f"GRANT RELOAD, PROCESS ON *.* TO `{user}`@`%`",
        f"GRANT SELECT, INSERT ON `{database}`.* TO `{user}`@`%` WITH GRANT OPTION",
        f"GRANT ALL PRIVILEGES ON `{database}`.`t` TO `{user}`@`%`",
    ]
    root.execute(f"REVOKE ALL, GRANT OPTION FROM {user}")
    assert root.value(f"SHOW GRANTS FOR {user}") == f"GRANT USAGE ON *.* TO `{user}`@`%`"


def test_a_connections_first_statement_can_be_a_grant(cluster, user):
    with cluster.connect(0, None) as fresh:
        fresh.execute(f"GRANT SELECT ON test.* TO {user}")
        assert len(fresh.rows(f"SHOW GRANTS FOR {user}")) == 2


def test_a_bad_statement_changes_nothing(root, user):
    refusals = {
        f"CREATE USER fresh, {user}": 1396,
        f"DROP USER {user}, fresh": 1396,
        f"GRANT SELECT ON t TO {user}, fresh": 1410,
        f"GRANT PROCESS ON test.* TO {user}": 1221,
        f"GRANT PROCESS ON t TO {user}": 1144,
        f"GRANT SELECT ON absent TO {user}": 1146,
        f"GRANT SELECT ON information_schema.* TO {user}": 1044,
        f"GRANT SELECT (n) ON t TO {user}": 1235,
        f"REVOKE SELECT ON test.* FROM {user}": 1141,
        f"REVOKE SELECT ON t FROM {user}": 1147,
        f"CREATE USER {'x' * 33}": 1470,
        "CREATE USER fresh IDENTIFIED WITH absent": 1524,
        "CREATE USER fresh PASSWORD EXPIRE": 1235,
        "CREATE USER fresh WITH MAX_USER_CONNECTIONS 1": 1235,
        "SHOW GRANTS FOR fresh": 1141,
    }
    assert {sql: root.error(sql) for sql in refusals} == refusals
    assert root.value(f"SHOW GRANTS FOR {user}") == f"GRANT USAGE ON *.* TO `{user}`@`%`"


@pytest.mark.parametrize("plugin", ["caching_sha2_password", "mysql_native_password"])
def test_passwords(cluster, root, user, log_in, plugin):
    def command_line(password):
        port = cluster.sql_ports[1]
        command = [
            "mariadb",
            "--no-defaults",
            "--skip-ssl",
            "-h127.0.0.1",
            f"-P{port}",
            f"-u{user}",
            f"-p{password}",
            "-e",
            "DO 1",
        ]
        return subprocess.run(command, capture_output=True).returncode

    root.execute(f"ALTER USER {user} IDENTIFIED WITH {plugin} BY 'first'")
    assert [login_error(log_in, password=wrong) for wrong in ("", "First", "first ")] == [LOGIN_DENIED] * 3
    assert login_error(log_in, user="absent", password="first") == LOGIN_DENIED
    client = log_in(password="first")
    assert client.rows("SELECT USER(), CURRENT_USER()") == [(f"{user}@localhost", f"{user}@%")]
    assert (command_line("first"), command_line("wrong")) == (0, 1)
    client.execute("SET PASSWORD = 'second'")
    assert login_error(log_in, password="first") == LOGIN_DENIED
    log_in(password="second")
    root.execute(f"ALTER USER {user} ACCOUNT LOCK")
    assert login_error(log_in, password="second") == 3118


def test_the_closest_host_wins(root, user, log_in):
    root.execute(f"CREATE USER {user}@'127.0.0.%', {user}@'10.%', far@'10.%'")
    assert log_in().value("SELECT CURRENT_USER()") == f"{user}@127.0.0.%"
    root.execute(f"CREATE USER {user}@localhost")
    assert log_in().value("SELECT CURRENT_USER()") == f"{user}@localhost"
    assert login_error(log_in, user="far") == LOGIN_DENIED


def test_passwords_stay_out_of_messages_and_the_process_list(root, connect):
    for sql in [
        "CREATE USER u u IDENTIFIED BY 's3cret'",
        "ALTER USER u IDENTIFED BY 's3cret'",
        "SET PASSWORD = s3cret",
        "GRANT ALL ON *.* TO u IDENTIFIED BY 's3cret'",
    ]:
        assert root.error(sql) == 1064
        assert "s3cret" not in str(root.rows("SHOW WARNINGS"))
    sleeper = connect()
    sleeper_id = sleeper.value("SELECT CONNECTION_ID()")

    def sleep():
        with contextlib.suppress(pymysql.MySQLError):
            sleeper.execute("SELECT SLEEP(60), 'CREATE USER u IDENTIFIED BY \"s3cret\"'")

    thread = threading.Thread(target=sleep)
    thread.start()
    shown = wait_for(
        lambda: root.value("SELECT info FROM information_schema.processlist WHERE id = %s", sleeper_id), "the query"
    )
    root.execute("KILL QUERY %s", sleeper_id)
    thread.join()
    assert shown == "SELECT SLEEP(60), 'CREATE USER <hidden>"


FROM_AFAR = """
import pathlib, subprocess, sys
import pymysql
from harness.cluster import running_cluster

subprocess.run(["ip", "-batch", "-"], input=b"link set lo up\\naddr add 192.0.2.1/32 dev lo\\n", check=True)
with running_cluster(pathlib.Path(sys.argv[1]), "--kv", "1") as cluster, cluster.connect() as root:
    for password in "", "secret":
        root.execute("ALTER USER root IDENTIFIED BY %s", password)
        try:
            print(cluster.connect(bind_address="192.0.2.1", password=password).value("SELECT USER()"))
        except pymysql.MySQLError as refusal:
            print(refusal.args[0])
"""


def test_root_needs_a_password_beyond_loopback(tmp_path, isolated):
    command = [*isolated, sys.executable, "-c", FROM_AFAR, tmp_path / "data"]
    settings = {**os.environ, "SHOAL_PROGRAMS": PROGRAMS}
    output = subprocess.check_output(command, cwd=ROOT / "tests", env=settings, text=True)
    assert output.split() == [str(LOGIN_DENIED), "root@192.0.2.1"]


def test_shoal_dev_starts_with_root_locked(start_cluster):
    cluster = start_cluster("--kv", "1")
    with cluster.connect() as root:
        root.execute("ALTER USER root ACCOUNT LOCK")
    cluster.stop()
    cluster.start()
    assert login_error(cluster.connect) == 3118


def test_the_first_password_comes_from_a_file_and_counts_once(tmp_path):
    password_file = tmp_path / "password"
    password_file.write_text("s3cret\r\n", encoding="utf-8-sig")
    with port_block() as port, contextlib.ExitStack() as nodes:
        pd, kv, sql = (f"127.0.0.1:{port + offset}" for offset in range(3))

        def start(program, *flags):
            log = nodes.enter_context((tmp_path / "log").open("ab"))
            process = nodes.enter_context(subprocess.Popen([PROGRAMS / program, *flags], stderr=log))
            nodes.callback(process.terminate)
            return process

        def serve():
            served = (tmp_path / "log").read_text().count("serving MySQL")
            process = start("shoal-sqlnode", "--listen", sql, "--pd", pd, "--root-password-file", password_file)
            wait_for(lambda: (tmp_path / "log").read_text().count("serving MySQL") > served, "the sqlnode")
            return process

        def log_in(**options):
            return Client(port + 2, **options)

        start("shoal-pd", "--data", tmp_path / "pd", "--listen", pd, "--replicas", "1")
        start("shoal-kvnode", "--data", tmp_path / "kv", "--listen", kv, "--pd", pd)
        sqlnode = serve()
        assert login_error(log_in) == LOGIN_DENIED
        with log_in(password="s3cret") as root:
            assert root.error("DROP USER root") == 1396
            root.execute("ALTER USER USER() IDENTIFIED BY 'changed'")
        sqlnode.terminate()
        sqlnode.wait()
        serve()
        assert login_error(log_in, password="s3cret") == LOGIN_DENIED
        log_in(password="changed").close()
    assert not [
        path
        for path in tmp_path.rglob("*")
        if path.is_file() and path != password_file and b"s3cret" in path.read_bytes()
    ]
