"""The command-line clients and the dump tools."""

import hashlib
import lzma
import os
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pymysql
import pytest

from clients.tools import command_line_tool, run
from harness.cluster import wait_for

TOOLS = [("mariadb", "mariadb-dump"), ("mysql", "mysqldump")]
COUNTERS = re.compile(r"(AUTO_INCREMENT|AUTO_RANDOM_BASE)=\d+")  # a restore reserves further ids
BATCH_ESCAPES = str.maketrans({"\0": r"\0", "\t": r"\t", "\n": r"\n", "\\": r"\\"})
SCHEMA = r"""
CREATE TABLE shop (id BIGINT PRIMARY KEY AUTO_RANDOM(4), name VARCHAR(20) COLLATE utf8mb4_0900_ai_ci UNIQUE);
CREATE TABLE sale (id INT AUTO_INCREMENT PRIMARY KEY NONCLUSTERED, shop BIGINT, price DECIMAL(8, 2), photo BLOB,
  doc JSON, flags BIT(5), old CHAR(3) CHARACTER SET latin1, at TIMESTAMP(3) DEFAULT NOW(3),
  cents INT AS (price * 100) STORED, FOREIGN KEY (shop) REFERENCES shop (id), CHECK (price > 0))
  SHARD_ROW_ID_BITS = 2;
CREATE TABLE `odd ``name` (day INT) PARTITION BY RANGE (day)
  (PARTITION early VALUES LESS THAN (5), PARTITION late VALUES LESS THAN MAXVALUE);
CREATE SEQUENCE ticket START 5 NOCACHE;
CREATE TABLE queue (place INT DEFAULT NEXT VALUE FOR ticket, name CHAR(5), unseen INT INVISIBLE,
  UNIQUE ((LOWER(name))));
INSERT INTO queue (name, unseen) VALUES ('Ann', 1);
CREATE VIEW takings AS SELECT name, SUM(price) AS total FROM shop JOIN sale ON sale.shop = shop.id GROUP BY name;
INSERT INTO shop (name) VALUES ('it''s \\ 🐟');
INSERT INTO sale (shop, price, photo, doc, flags, old)
  VALUES (LAST_INSERT_ID(), 1.5, x'00ff275c0a', '{"a": [1, "é"]}', 21, 'é');
INSERT INTO `odd ``name` VALUES (1), (7), (NULL);
"""


@pytest.mark.parametrize("client", ["mariadb", "mysql"])
def test_a_client_logs_in_with_a_password_and_its_default_options(cluster, connect, client):
    connect().execute(f"CREATE USER {client} IDENTIFIED BY 'secret'")
    command = [*command_line_tool(client, cluster.sql_ports[0]), f"-u{client}", "-psecret", "-N"]
    for _ in "sends the password", "takes the fast path":
        assert run(*command, "-e", "SHOW STATUS LIKE 'Ssl_version'") == b"Ssl_version\tTLSv1.3\n"
    assert b"Threads: " in run(*command, "-e", "status")


@pytest.mark.parametrize("locking", ["--single-transaction", "--lock-tables"])
@pytest.mark.parametrize("client, dumper", TOOLS)
def test_a_dump_restores_rows_and_definitions(cluster, connect, database, client, dumper, locking):
    def contents():
        tables = ["shop", "sale", "`odd ``name`", "takings", "queue"]
        definitions = [reader.rows(f"SHOW CREATE TABLE {table}")[0][1] for table in tables]
        return [COUNTERS.sub("", text) for text in definitions], [
            reader.rows(f"SELECT * FROM {table} ORDER BY 1") for table in tables
        ]

    reader = connect(1)
    sql, dump_tool = (command_line_tool(name, cluster.sql_ports[0]) for name in (client, dumper))
    run(*sql, database, stdin=SCHEMA.encode())
    before = contents()
    dump = run(*dump_tool, locking, "--routines", "--events", "--databases", database)
    reader.execute(f"DROP DATABASE {database}")
    run(*sql, "--comments", stdin=dump)
    reader.execute(f"USE {database}")
    assert contents() == before
    run(*sql, "--comments", stdin=dump)  # over what is there
    assert contents() == before
    assert reader.rows("SELECT unseen, NEXTVAL(ticket) FROM queue") == [(1, 6)]


@pytest.mark.parametrize("locking", ["--single-transaction", "--lock-tables"])
@pytest.mark.parametrize("dumper", ["mariadb-dump", "mysqldump"])
def test_a_backup_account_dumps_one_moment_under_load(cluster, connect, database, dumper, locking):
    def transfer():
        while not has_dumped.is_set():
            try:
                for sql in "BEGIN", "UPDATE a SET n = n + 1", "UPDATE b SET n = n + 1", "COMMIT":
                    writer.execute(sql)
            except pymysql.OperationalError as error:  # it slipped in just before a table lock
                assert locking == "--lock-tables" and error.args[0] in (1213, 8028)
                writer.execute("ROLLBACK")

    def dump_after_a_transfer():
        before = watcher.value("SELECT n FROM a")
        wait_for(lambda: watcher.value("SELECT n FROM a") > before or transfers.done(), "a transfer")
        return run(*command)

    writer, watcher, has_dumped = connect(1), connect(), threading.Event()
    for table in "a", "b":
        writer.execute(f"CREATE TABLE {table} (n INT)")
        writer.execute(f"INSERT INTO {table} VALUES (0)")
    writer.execute("CREATE USER IF NOT EXISTS backup")
    writer.execute(f"GRANT SELECT, SHOW VIEW, LOCK TABLES ON `{database}`.* TO backup")
    command = [*command_line_tool(dumper, cluster.sql_ports[0]), "-ubackup", locking, database]
    with ThreadPoolExecutor() as pool:
        transfers = pool.submit(transfer)
        try:
            dumps = [dump_after_a_transfer() for _ in range(3)]
        finally:
            has_dumped.set()
        transfers.result()
    counts = [re.findall(rb"VALUES\s\((\d+)\)", dump) for dump in dumps]
    assert all(a == b for a, b in counts) and counts[0] != counts[-1]


def batch_form(value):
    """As `mysql -B --binary-as-hex` prints it. The `mariadb` client prints a NULL blob otherwise."""
    if isinstance(value, bytes):
        return "0x" + value.hex().upper()
    return "NULL" if value is None else value.translate(BATCH_ESCAPES)


@pytest.mark.parametrize("client, dumper", TOOLS)
@pytest.mark.parametrize("name", ["Chinook", "sakila"])
def test_outside_dumps_match_their_checksums(start_cluster, name, client, dumper):
    if "SHOAL_DUMPS" not in os.environ:
        pytest.skip("set SHOAL_DUMPS to the folder of sample dumps")
    folder = Path(os.environ["SHOAL_DUMPS"])
    lines = [line.split("\t") for line in (folder / "expected.tsv").read_text().splitlines()]
    expected = {table: (int(count), checksum) for database, table, count, checksum in lines if database == name}
    assert expected
    cluster = start_cluster()
    sql, dump_tool = (command_line_tool(tool, cluster.sql_ports[0]) for tool in (client, dumper))

    def summary(table):
        with cluster.connect(0, name, conv={}, init_command="SET time_zone = '+00:00'") as reader:
            rows = sorted("\t".join(map(batch_form, row)).encode() for row in reader.rows(f"SELECT * FROM {table}"))
        return len(rows), hashlib.md5(b"".join(row + b"\n" for row in rows)).hexdigest()

    run(*sql, stdin=lzma.decompress((folder / f"{name.lower()}.sql.xz").read_bytes()))
    assert {table: summary(table) for table in expected} == expected
    dump = run(*dump_tool, "--single-transaction", "--databases", name)
    run(*sql, stdin=f"DROP DATABASE {name};\n".encode() + dump)
    assert {table: summary(table) for table in expected} == expected
