"""Kinds of work that each leave as much data as they found. A call is one round, on a connection that lasts."""

from __future__ import annotations

from collections.abc import Callable
from random import Random

import pymysql

from harness import wire
from harness.cluster import Client
from harness.wire import Wire

ACCOUNTS = 1000
QUEUE_ROWS = 2000
DEADLOCK, DUPLICATE, SYNTAX, NO_COLUMN = 1213, 1062, 1064, 1054


def create_tables(client: Client) -> None:
    client.execute("CREATE TABLE account (id INT PRIMARY KEY, balance INT, note VARCHAR(200), KEY (balance))")
    client.execute(f"SPLIT TABLE account BETWEEN (0) AND ({ACCOUNTS * 10}) REGIONS 4")
    client.cursor.executemany("INSERT INTO account VALUES (%s, 0, '')", range(0, ACCOUNTS * 10, 10))
    client.execute("CREATE TABLE queue (id BIGINT AUTO_INCREMENT PRIMARY KEY, job JSON, pad TEXT)")


def check_tables(client: Client) -> None:
    assert client.rows("SELECT COUNT(*), SUM(balance) FROM account") == [(ACCOUNTS, 0)]
    client.execute("ADMIN CHECK TABLE account")


def any_account(random: Random) -> int:
    """A few are much in demand, so that some transactions wait and some deadlock."""
    return random.randrange(random.choice([3, ACCOUNTS])) * 10


def transfer(client: Client, random: Random) -> None:
    try:
        client.execute("BEGIN")
        for amount in 1, -1:
            note = "n" * random.randrange(200)
            sql = "UPDATE account SET balance = balance + %s, note = %s WHERE id = %s"
            client.execute(sql, amount, note, any_account(random))
        client.execute("ROLLBACK" if random.random() < 0.1 else "COMMIT")
    except pymysql.OperationalError as error:
        if error.args[0] != DEADLOCK:
            raise


def roll_queue(client: Client, random: Random) -> None:
    """Regions split at its head, and merge at its tail."""
    client.execute("INSERT INTO queue (job, pad) VALUES " + ",".join(["(JSON_OBJECT('a', RAND()), SPACE(500))"] * 5))
    last_id = client.cursor.lastrowid
    if random.random() < 0.1:
        client.execute("DELETE FROM queue WHERE id < %s", last_id - QUEUE_ROWS)


def query(client: Client, random: Random) -> None:
    """No two rounds have the same text."""
    low, alias = any_account(random), f"c{random.getrandbits(60)}"
    client.rows(f"SELECT note {alias} FROM account WHERE id = {low}")
    client.rows(f"SELECT balance, COUNT(*) FROM account WHERE id BETWEEN {low} AND {low + 900} GROUP BY 1 ORDER BY 2")
    client.rows(
        "SELECT a.id, RANK() OVER (ORDER BY b.balance) FROM account a JOIN account b ON b.id = a.id + 10"
        f" WHERE a.id BETWEEN {low} AND {low + 200} AND a.note NOT REGEXP '{alias}'"
    )
    assert client.error(f"SELECT {alias} FROM account") == NO_COLUMN
    assert client.error(f"SELECT FROM {alias}") == SYNTAX


def come_and_go(client: Client, random: Random) -> None:
    """A connection that ends with a statement prepared, a variable set and a row locked."""
    with Wire(client.connection.port) as visitor:
        visitor.log_in("test")
        statement = visitor.prepare("SELECT * FROM account WHERE id = ?")
        assert len(visitor.execute(statement, [(wire.LONG, any_account(random).to_bytes(4, "little"))]).rows) == 1
        assert visitor.query("INSERT INTO account VALUES (500, 0, '')").error == DUPLICATE
        for sql in "SET @v = SPACE(1000)", "BEGIN", f"DELETE FROM account WHERE id = {any_account(random)}":
            assert visitor.query(sql).error in (0, DEADLOCK)


def change_schema(client: Client, random: Random) -> None:
    table = f"t{random.getrandbits(60)}"
    client.execute(f"CREATE TABLE {table} (id INT AUTO_INCREMENT PRIMARY KEY, n INT)")
    client.execute(f"INSERT INTO {table} (n) VALUES (1), (2)")
    client.execute(f"ALTER TABLE {table} ADD INDEX (n)")
    client.rows("SELECT COUNT(*) FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = 'test'")
    client.execute(f"DROP TABLE {table}")


def leak(client: Client, random: Random) -> None:
    """Does grow the sqlnode, to show that the soak notices."""
    client.execute(f"SET @v{random.getrandbits(60)} = SPACE(50000)")


# The work, the sqlnode that it uses, and the seconds between its rounds.
Worker = tuple[Callable[[Client, Random], None], int, float]

WORKERS: list[Worker] = [
    (transfer, 0, 0.005),
    (transfer, 1, 0.005),
    (roll_queue, 0, 0.01),
    (query, 1, 0.01),
    (come_and_go, 0, 0.01),
    (change_schema, 1, 0.5),
]
LEAKING_WORKER: Worker = (leak, 0, 0.02)
