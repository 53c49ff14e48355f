"""MySQL's protocol, packet by packet. Where MySQL has the same behaviour, the expected bytes are MySQL 8.4's."""

import contextlib
import socket
import struct
import subprocess

import pymysql
import pytest

from harness import wire
from harness.cluster import wait_for
from harness.wire import Wire, counted


@pytest.fixture
def dial(cluster, database):
    with contextlib.ExitStack() as wires:
        yield lambda: wires.enter_context(Wire(cluster.sql_ports[0]))


@pytest.fixture
def open_wire(dial, database):
    def logged_in(extra=0, **options):
        client = dial()
        assert client.log_in(database, extra, **options).error == 0
        return client

    return logged_in


@pytest.fixture(params=[0, wire.DEPRECATE_EOF], ids=["eof", "ok"])
def client(open_wire, request):
    """With each of the two ways to end a result."""
    return open_wire(request.param)


def integer(number):
    return wire.LONGLONG, struct.pack("<q", number)


def string(text):
    return wire.STRING, counted(text)


def test_the_greeting_has_the_version_and_the_connection_id(open_wire):
    client = open_wire()
    version, rest = client.greeting[1:].split(b"\0", 1)
    assert client.greeting[0] == 10 and version.startswith(b"8.4.")
    connection_id = str(int.from_bytes(rest[:4], "little")).encode()
    assert client.query("SELECT VERSION(), CONNECTION_ID()").rows == [counted(version) + counted(connection_id)]


@pytest.mark.parametrize(
    "options, number",
    [
        ({"user": "nobody"}, 1045),
        ({"password": "guess"}, 1045),
        ({"database": "absent"}, 1049),
        ({"charset": "gbk"}, 1115),
    ],
)
def test_a_bad_login_is_refused(cluster, options, number):
    with pytest.raises(pymysql.MySQLError) as refusal:
        cluster.connect(**options)
    assert refusal.value.args[0] == number


@pytest.mark.parametrize("plugin", ["mysql_native_password", "caching_sha2_password"])
def test_the_command_line_client_logs_in(cluster, plugin):
    command = ["mariadb", "--no-defaults", "-h127.0.0.1", f"-P{cluster.sql_ports[0]}", "-uroot", "-N"]
    command += [f"--default-auth={plugin}", "-e", "use test; SELECT DATABASE(); \\s"]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert output.startswith("test\n") and "Uptime" in output


def test_ok_packets(client):
    client.query("CREATE TABLE t (id INT AUTO_INCREMENT PRIMARY KEY, n INT)")
    reply = client.query("INSERT INTO t (n) VALUES (1), (2)")
    assert (reply.affected, reply.insert_id, reply.text) == (2, 1, b"Records: 2  Duplicates: 0  Warnings: 0")
    assert reply.status == wire.AUTOCOMMIT
    assert client.query("BEGIN").status == wire.AUTOCOMMIT | wire.IN_TRANSACTION
    reply = client.query("UPDATE t SET n = 2")
    assert (reply.affected, reply.text) == (1, b"Rows matched: 2  Changed: 1  Warnings: 0")
    assert client.query("UPDATE t SET n = LAST_INSERT_ID(7) WHERE id = 1").insert_id == 7
    client.query("COMMIT")
    assert client.query("SET autocommit = 0").status == 0
    assert client.query("SELECT 1 / 0").warnings == 1
    assert not client.ask(wire.PING).status & wire.IN_TRANSACTION
    assert client.query("SELECT * FROM t").status & wire.IN_TRANSACTION
    reply = client.query("INSERT INTO t VALUES (1, 1)")
    assert (reply.error, reply.sqlstate, reply.text) == (1062, b"23000", b"Duplicate entry '1' for key 't.PRIMARY'")


def test_found_rows_counts_matches(open_wire):
    client = open_wire(wire.FOUND_ROWS)
    client.query("CREATE TABLE t (n INT)")
    client.query("INSERT INTO t VALUES (1), (2)")
    assert client.query("UPDATE t SET n = 2").affected == 2


# A definition and a value; its type, length, flags and decimals; its value in a text row and in a binary one.
COLUMNS = [
    ("TINYINT NOT NULL DEFAULT 0", "-2", 1, 4, 1, 0, b"-2", b"\xfe"),
    ("SMALLINT UNSIGNED", "65535", 2, 5, 32, 0, b"65535", b"\xff\xff"),
    ("MEDIUMINT", "-1", 9, 9, 0, 0, b"-1", b"\xff" * 4),
    ("INT(4) ZEROFILL", "7", 3, 4, 96, 0, b"0007", b"\7\0\0\0"),
    ("BIGINT", "1 << 40", 8, 20, 0, 0, b"1099511627776", struct.pack("<q", 1 << 40)),
    ("BIT(9)", "257", 16, 9, 32, 0, b"\1\1", b"\2\1\1"),
    ("DECIMAL(5, 2)", "1.5", 246, 7, 0, 2, b"1.50", b"\x041.50"),
    ("FLOAT", "0.5", 4, 12, 0, 31, b"0.5", struct.pack("<f", 0.5)),
    ("DOUBLE", "1e100", 5, 22, 0, 31, b"1e100", struct.pack("<d", 1e100)),
    ("CHAR(3)", "'é'", 254, 12, 0, 0, "é".encode(), counted("é".encode())),
    ("VARBINARY(3)", "x'ff'", 253, 3, 128, 0, b"\xff", b"\1\xff"),
    ("TEXT", "REPEAT('a', 300)", 252, 262140, 16, 0, b"a" * 300, b"\xfc\x2c\1" + b"a" * 300),
    ("ENUM('a', 'bc')", "'bc'", 254, 8, 256, 0, b"bc", b"\2bc"),
    ("SET('a', 'b')", "3", 254, 12, 2048, 0, b"a,b", b"\3a,b"),
    ("DATE", "'2024-02-29'", 10, 10, 128, 0, b"2024-02-29", b"\4\xe8\7\2\x1d"),
    ("TIME(1)", "'-30:00:01.5'", 11, 12, 128, 1, b"-30:00:01.5", b"\x0c\1\1\0\0\0\6\0\1\x20\xa1\7\0"),
    ("DATETIME", "'2024-01-02 03:04:05'", 12, 19, 128, 0, b"2024-01-02 03:04:05", b"\7\xe8\7\1\2\3\4\5"),
    ("TIMESTAMP NULL", "'2024-01-02 03:04:05'", 7, 19, 128, 0, b"2024-01-02 03:04:05", b"\7\xe8\7\1\2\3\4\5"),
    ("YEAR", "2024", 13, 4, 96, 0, b"2024", b"\xe8\7"),
    ("JSON", "'[1,2]'", 245, 4294967295, 144, 0, b"[1, 2]", b"\6[1, 2]"),
]


def test_columns_and_rows_of_every_type(client, database):
    client.query("SET time_zone = '+05:00'")
    definitions = ", ".join(f"c{i} {column[0]}" for i, column in enumerate(COLUMNS))
    assert client.query(f"CREATE TABLE t ({definitions}) COLLATE utf8mb4_general_ci").error == 0
    assert client.query(f"INSERT INTO t VALUES ({', '.join(column[1] for column in COLUMNS)})").error == 0
    text = client.query("SELECT * FROM t")
    assert [(c.type, c.length, c.flags, c.decimals) for c in text.columns] == [column[2:6] for column in COLUMNS]
    row = text.rows[0]
    for column in COLUMNS:
        value, row = wire.take_counted(row)
        assert value == column[6]
    binary = client.execute(client.prepare("SELECT * FROM t"))
    assert binary.rows == [bytes(4) + b"".join(column[7] for column in COLUMNS)]
    assert client.query("SELECT c0 AS x FROM t u").columns[0].names == [database.encode(), b"u", b"t", b"x", b"c0"]


def test_parameters_of_every_type(client):
    statement = client.prepare("SELECT CONCAT(?, '')")
    for parameter, expected in [
        ((wire.TINY, b"\xff"), b"-1"),
        ((wire.TINY | wire.UNSIGNED, b"\xff"), b"255"),
        ((wire.SHORT, b"\xfe\xff"), b"-2"),
        ((wire.LONGLONG | wire.UNSIGNED, b"\xff" * 8), b"18446744073709551615"),
        ((wire.FLOAT, struct.pack("<f", 0.25)), b"0.25"),
        ((wire.DOUBLE, struct.pack("<d", 1e100)), b"1e100"),
        ((wire.DECIMAL, counted(b"-12.50")), b"-12.50"),
        ((wire.DATE, b"\4\xe8\7\2\x1d"), b"2024-02-29"),
        ((wire.DATETIME, b"\x0b\xe8\7\1\2\3\4\5\6\0\0\0"), b"2024-01-02 03:04:05.000006"),
        ((wire.TIME, b"\x0c\1\1\0\0\0\6\0\1\6\0\0\0"), b"-30:00:01.000006"),
        ((wire.BLOB, counted(b"it's\0")), b"it's\0"),
        (string(b""), b""),
    ]:
        assert client.execute(statement, [parameter]).rows == [b"\0\0" + counted(expected)]
    assert client.execute(statement, [(wire.NULL, None)]).rows == [b"\0\4"]


def test_a_parameter_that_is_no_value_is_refused(open_wire):
    client = open_wire()
    statement = client.prepare("SELECT ?")
    for parameter in [(wire.DOUBLE, struct.pack("<d", float("nan"))), (wire.DATE, b"\4\xe8\7\x0d\1"), (99, b"\0")]:
        assert client.execute(statement, [parameter]).error == 1210


def test_a_prepared_statement_keeps_its_types_and_follows_the_schema(client, connect):
    client.query("CREATE TABLE t (id BIGINT PRIMARY KEY)")
    client.query("INSERT INTO t VALUES (1), (2)")
    statement = client.prepare("SELECT * FROM t WHERE id = ?")
    assert client.execute(statement, [integer(1)]).rows == [b"\0\0" + integer(1)[1]]
    assert client.execute(statement, [integer(2)], with_types=False).rows == [b"\0\0" + integer(2)[1]]
    assert client.execute(statement, [string(b"2")]).rows == [b"\0\0" + integer(2)[1]]
    connect(1).execute("ALTER TABLE t ADD n TINYINT DEFAULT 5")
    client.query("USE test")
    assert client.execute(statement, [integer(1)]).rows == [b"\0\0" + integer(1)[1] + b"\5"]
    connect(1).execute("DROP TABLE t")
    assert client.execute(statement, [integer(1)]).error == 1146
    client.start(wire.CLOSE, statement)
    assert client.execute(statement, [integer(1)]).error == 1243


def test_limit_takes_a_number_or_a_string(client):
    statement = client.prepare("SELECT 1 UNION SELECT 2 UNION SELECT 3 LIMIT ?")
    assert len(client.execute(statement, [integer(2)]).rows) == 2
    assert len(client.execute(statement, [string(b"1")]).rows) == 1


def test_long_data(client):
    statement = client.prepare("SELECT CONCAT(?, ?)")
    for piece in (b"ab", b"cd"):
        client.start(wire.LONG_DATA, statement + b"\0\0" + piece)
    assert client.execute(statement, [(wire.BLOB, b""), string(b"e")]).rows == [b"\0\0\5abcde"]
    client.start(wire.LONG_DATA, statement + b"\0\0" + b"dropped")
    assert client.ask(wire.RESET, statement).error == 0
    assert client.execute(statement, [string(b"f"), string(b"g")]).rows == [b"\0\0\2fg"]
    client.start(wire.LONG_DATA, statement + b"\7\0" + b"no such parameter")
    assert client.execute(statement, [string(b"f"), string(b"g")]).error == 1210


def test_a_cursor_outlasts_other_statements(client):
    client.query("CREATE TABLE t (n TINYINT PRIMARY KEY)")
    client.query("INSERT INTO t VALUES (1), (2), (3)")
    statement = client.prepare("SELECT n FROM t ORDER BY n")
    opened = client.execute(statement, cursor=True)
    assert opened.status & wire.CURSOR_EXISTS and opened.rows == []
    client.query("DELETE FROM t")
    first, last = client.fetch(statement, 2), client.fetch(statement, 2)
    assert first.rows == [b"\0\0\1", b"\0\0\2"] and not first.status & wire.LAST_ROW_SENT
    assert last.rows == [b"\0\0\3"] and last.status & wire.LAST_ROW_SENT
    assert client.fetch(statement, 1).error == 1421


def test_a_result_too_large_for_a_cursor_is_sent_at_once(open_wire):
    client = open_wire()
    reply = client.execute(client.prepare("SELECT REPEAT('a', 9000000) FROM (SELECT 1 UNION SELECT 2) d"), cursor=True)
    assert len(reply.rows) == 2 and not reply.status & wire.CURSOR_EXISTS


def test_several_statements_run_until_one_fails(open_wire):
    client = open_wire()
    assert client.query("DO 1; DO 2").error == 1064
    assert client.ask(wire.SET_OPTION, b"\0\0").error == 0
    replies = [client.query("SET @a = 1; SELECT ';'; SELEC; SET @a = 2"), client.read_reply(), client.read_reply()]
    assert [(bool(reply.status & wire.MORE_RESULTS), reply.error) for reply in replies] == [
        (True, 0),
        (True, 0),
        (False, 1064),
    ]
    reply = client.query("SELECT @a; ")
    assert reply.rows == [b"\x011"] and not reply.status & wire.MORE_RESULTS


@pytest.mark.parametrize("command", [wire.RESET_CONNECTION, wire.CHANGE_USER])
def test_a_connection_starts_afresh(open_wire, database, command):
    client = open_wire()
    client.query("CREATE TABLE t (n INT)")
    for sql in ("SET @a = 1, sql_mode = ''", "DO GET_LOCK('afresh', 0)", "BEGIN", "INSERT INTO t VALUES (1)"):
        assert client.query(sql).error == 0
    statement = client.prepare("DO 1")
    credentials = b"root\0\0" + database.encode() + b"\0\x2e\0caching_sha2_password\0"
    assert client.ask(command, credentials if command == wire.CHANGE_USER else b"").status == wire.AUTOCOMMIT
    assert client.execute(statement).error == 1243
    reply = client.query("SELECT @a, @@sql_mode = '', IS_FREE_LOCK('afresh'), COUNT(*) FROM t")
    assert reply.rows == [b"\xfb\x010\x011\x010"]


def test_changing_to_an_unknown_user_ends_the_connection(open_wire):
    client = open_wire()
    assert client.ask(wire.CHANGE_USER, b"nobody\0\0\0\x2e\0caching_sha2_password\0").error == 1045
    assert client.is_closed()


def test_small_commands(client, database):
    client.query("CREATE TABLE `a``b` (x INT, y INT)")
    client.start(wire.FIELD_LIST, b"a`b\0")
    assert [wire.Column.parse(row).names[3] for row in client.read_rows(wire.Reply()).rows] == [b"x", b"y"]
    assert client.ask(wire.INIT_DB, b"absent").error == 1049
    assert client.query("SELECT DATABASE()").rows == [counted(database.encode())]
    assert client.ask(99).error == 1047
    assert client.query("").error == 1065
    assert client.query("-- only a comment").error == 0
    client.start(wire.QUIT)
    assert client.is_closed()


def test_a_latin1_client(open_wire, connect):
    client = open_wire(collation=8)
    client.ask(wire.QUERY, b"CREATE TABLE t (caf\xe9 VARCHAR(5)) CHARSET utf8mb4")
    client.ask(wire.QUERY, b"INSERT INTO t VALUES ('\xe9')")
    client.execute(client.prepare("INSERT INTO t VALUES (?)"), [string(b"\x80")])
    connect().execute("INSERT INTO t VALUES ('✓')")
    assert connect().rows("SELECT café FROM t ORDER BY HEX(café)") == [("é",), ("€",), ("✓",)]
    reply = client.ask(wire.QUERY, b"SELECT * FROM t ORDER BY HEX(caf\xe9)")
    assert (reply.columns[0].names[3], reply.columns[0].collation) == (b"caf\xe9", 8)
    assert reply.rows == [b"\1\xe9", b"\1\x80", b"\1?"]
    assert b"'th\xe9'" in client.ask(wire.QUERY, b"SELECT th\xe9").text
    client.query("SET character_set_results = NULL")
    assert client.ask(wire.QUERY, b"SELECT * FROM t ORDER BY HEX(caf\xe9) LIMIT 1").rows == [counted("é".encode())]


def test_the_collation_of_the_login_governs_literals(open_wire):
    assert open_wire(collation=45).query("SELECT 'a' = 'A '").rows == [b"\x011"]
    assert open_wire(collation=255).query("SELECT 'a' = 'A', 'a' = 'a '").rows == [b"\x011\x010"]


@pytest.mark.parametrize("length", [wire.PAYLOAD_BYTES_MAX - 4, wire.PAYLOAD_BYTES_MAX + 1000])
def test_packets_over_16_mb(open_wire, length):
    """The first length makes a row of exactly one full packet, which an empty one must follow."""
    value = b"x" * length
    [row] = open_wire().ask(wire.QUERY, b"SELECT '" + value + b"' AS v").rows
    assert wire.take_counted(row) == (value, b"")


def test_a_packet_over_the_limit_is_refused(open_wire):
    client = open_wire()
    assert client.ask(wire.QUERY, b"DO '" + bytes(64 << 20) + b"'").error == 1153
    assert client.is_closed()


def test_requests_may_come_together_or_byte_by_byte(open_wire):
    client = open_wire()
    packets = b"".join(bytes([9, 0, 0, 0, wire.QUERY]) + b"SELECT %d" % n for n in range(3))
    client.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    for piece in [packets, *(bytes([byte]) for byte in packets)]:
        client.socket.sendall(piece)
    for n in [0, 1, 2] * 2:
        client.sequence = 1
        assert client.read_reply().rows == [b"\1%d" % n]


def test_a_malformed_packet_closes_its_own_connection(dial, open_wire):
    bystander = open_wire()
    stranger = dial()
    stranger.send(b"\1\2\3")
    assert stranger.receive()[:3] == b"\xff" + struct.pack("<H", 1043) and stranger.is_closed()

    disordered = open_wire()
    disordered.sequence = 5
    disordered.send(bytes([wire.PING]))
    assert disordered.read_reply().error == 1156 and disordered.is_closed()

    cut = open_wire()
    assert cut.execute(cut.prepare("SELECT ?"), [(wire.STRING, b"\x20short")]).error == 1835 and cut.is_closed()
    assert bystander.ask(wire.PING).error == 0


def test_a_client_that_does_not_read_holds_up_nobody_and_is_dropped(open_wire, connect):
    idler, observer = open_wire(), connect()
    connection_id = int(wire.take_counted(idler.query("SELECT CONNECTION_ID()").rows[0])[0])
    idler.query("SET net_write_timeout = 1")
    rows = "WITH RECURSIVE r (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 1000)"
    idler.start(wire.QUERY, f"{rows} SELECT REPEAT('x', 100000) FROM r a, r b".encode())
    wait_for(lambda: connection_id not in [row[0] for row in observer.rows("SHOW PROCESSLIST")], "the idler to go")


def test_limits_on_logins_connections_and_statements(start_cluster):
    cluster = start_cluster("--kv", "1", "--threads", "2")
    port = cluster.sql_ports[0]
    with cluster.connect() as admin:
        admin.execute("SET GLOBAL max_connections = 3, max_prepared_stmt_count = 1")
        wait_for(lambda: admin.rows("SHOW STATUS LIKE 'Threads_connected'")[0][1] == "1", "other clients to leave")
        with Wire(port) as idle, Wire(port) as busy, Wire(port) as surplus:
            assert surplus.greeting[:3] == b"\xff" + struct.pack("<H", 1040)
            idle.log_in("test")
            idle.query("SET wait_timeout = 1")
            busy.log_in("test")
            statement = busy.prepare("DO 1")
            assert admin.error("PREPARE s FROM 'DO 1'") == 1461
            busy.start(wire.CLOSE, statement)
            busy.ask(wire.PING)
            admin.execute("PREPARE s FROM 'DO 1'")
            admin.execute("SET GLOBAL connect_timeout = 2, max_connections = DEFAULT")
            with Wire(port) as silent:
                assert silent.greeting[0] == 10 and silent.is_closed() and idle.is_closed()
