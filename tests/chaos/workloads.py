"""What the clients do. Tables are split, so that transactions cross regions and stores."""

from __future__ import annotations

import abc
import itertools
from collections.abc import Iterator
from random import Random

import pymysql

from chaos import checkers
from chaos.history import Operation, Outcome, steps_of
from harness.cluster import Client

INDEX_EXISTS, NO_INDEX_TO_DROP, NO_INDEX_TO_USE = 1061, 1091, 1176


class Workload(abc.ABC):
    name: str
    allowed_errors = checkers.ERRORS_OF_FAULTS

    def __init__(self) -> None:
        self.history: list[Operation] = []
        self.tokens = itertools.count(1)

    @abc.abstractmethod
    def set_up(self, client: Client) -> None:
        """Before any fault."""

    @abc.abstractmethod
    def operate(self, client: Client, random: Random, op: Operation) -> None:
        """One transaction, noted in `op.steps`."""

    @abc.abstractmethod
    def read_all(self, client: Client, op: Operation) -> None:
        """The last operation."""

    @abc.abstractmethod
    def check(self) -> Iterator[str]:
        """What is wrong with the history."""


class Bank(Workload):
    name = "bank"
    ACCOUNTS = 8
    START_BALANCE = 100

    def set_up(self, client: Client) -> None:
        client.execute("CREATE TABLE bank (id INT PRIMARY KEY, balance INT NOT NULL)")
        client.execute("SPLIT TABLE bank BY (2), (4), (6)")
        client.execute(
            "INSERT INTO bank VALUES " + ",".join(f"({i}, {self.START_BALANCE})" for i in range(self.ACCOUNTS))
        )

    def operate(self, client: Client, random: Random, op: Operation) -> None:
        if random.random() < 0.4:
            return self.read_all(client, op)
        payer, payee = random.sample(range(self.ACCOUNTS), 2)
        client.execute("BEGIN")
        balance = client.value("SELECT balance FROM bank WHERE id = %s FOR UPDATE", payer)
        amount = random.randint(0, balance)
        client.execute("UPDATE bank SET balance = %s WHERE id = %s", balance - amount, payer)
        client.execute("UPDATE bank SET balance = balance + %s WHERE id = %s", amount, payee)
        client.execute("COMMIT")

    def read_all(self, client: Client, op: Operation) -> None:
        op.steps.append(("balances", [balance for (balance,) in client.rows("SELECT balance FROM bank")]))

    def check(self) -> Iterator[str]:
        return checkers.check_bank(self.history, self.ACCOUNTS, self.ACCOUNTS * self.START_BALANCE)


class Lists(Workload):
    """A pessimistic write changes the newest row, not the snapshot's, so only optimistic transactions mix the two."""

    name = "lists"
    REGIONS = 4
    APPENDS_PER_GENERATION = 100  # then fresh keys are used, so that lists stay short

    def __init__(self) -> None:
        super().__init__()
        self.generation = 0

    def set_up(self, client: Client) -> None:
        client.execute("CREATE TABLE lists (id BIGINT PRIMARY KEY, elements TEXT NOT NULL)")
        client.execute("SPLIT TABLE lists BY " + ",".join(f"({region << 32})" for region in range(1, self.REGIONS)))

    def append(self, client: Client, key: int, op: Operation) -> None:
        element = next(self.tokens)
        self.generation = element // self.APPENDS_PER_GENERATION
        op.steps.append(("append", key, element))
        client.execute(
            "INSERT INTO lists VALUES (%s, %s) ON DUPLICATE KEY UPDATE elements = CONCAT(elements, VALUES(elements))",
            key,
            f" {element}",
        )

    def read(self, client: Client, key: int, op: Operation) -> None:
        rows = client.rows("SELECT elements FROM lists WHERE id = %s", key)
        op.steps.append(("list", key, [int(word) for (text,) in rows for word in text.split()]))

    def operate(self, client: Client, random: Random, op: Operation) -> None:
        keys = [(random.randrange(self.REGIONS) << 32) + self.generation for _ in range(random.randint(1, 4))]
        actions = random.choice([[self.read], [self.append], [self.read, self.append]])
        if len(keys) > 1:
            client.execute("BEGIN OPTIMISTIC" if len(actions) > 1 else "BEGIN")
        for key in keys:
            random.choice(actions)(client, key, op)
        if len(keys) > 1:
            client.execute("COMMIT")

    def read_all(self, client: Client, op: Operation) -> None:
        """A row that is gone counts as an empty list."""
        texts = {key: "" for _, key, _ in steps_of(self.history, "append", *Outcome)}
        texts |= {key: text for key, text in client.rows("SELECT id, elements FROM lists")}
        op.steps += [("list", key, [int(word) for word in text.split()]) for key, text in texts.items()]

    def check(self) -> Iterator[str]:
        return checkers.check_lists(self.history)


class Register(Workload):
    name = "register"

    def __init__(self) -> None:
        super().__init__()
        self.last_read_version = 0

    def set_up(self, client: Client) -> None:
        client.execute("CREATE TABLE register (id INT PRIMARY KEY, version INT NOT NULL, token INT NOT NULL)")
        client.execute("INSERT INTO register VALUES (1, 0, 0)")

    def operate(self, client: Client, random: Random, op: Operation) -> None:
        if random.random() < 0.6:
            return self.read_all(client, op)
        version, token = self.last_read_version + 1, next(self.tokens)
        op.steps.append(("swap", version, token))
        changed = client.execute(
            "UPDATE register SET version = %s, token = %s WHERE id = 1 AND version = %s", version, token, version - 1
        )
        op.steps.append(("swapped" if changed else "missed", version, token))

    def read_all(self, client: Client, op: Operation) -> None:
        [(version, token)] = client.rows("SELECT version, token FROM register WHERE id = 1")
        op.steps.append(("read", version, token))
        self.last_read_version = version

    def check(self) -> Iterator[str]:
        return checkers.check_register(self.history)


class Inserts(Workload):
    name = "inserts"

    def set_up(self, client: Client) -> None:
        client.execute("CREATE TABLE inserts (id BIGINT AUTO_INCREMENT PRIMARY KEY, token INT NOT NULL, filler TEXT)")

    def operate(self, client: Client, random: Random, op: Operation) -> None:
        token = next(self.tokens)
        op.steps.append(("insert", token))
        client.execute("INSERT INTO inserts (token, filler) VALUES (%s, %s)", token, "x" * random.randrange(4000))
        op.steps.append(("got", client.cursor.lastrowid, token))

    def read_all(self, client: Client, op: Operation) -> None:
        op.steps.append(("rows", client.rows("SELECT id, token FROM inserts")))

    def check(self) -> Iterator[str]:
        return checkers.check_inserts(self.history)


class SchemaChanges(Workload):
    """An index comes and goes, and the table is split, while rows change."""

    name = "ddl"
    allowed_errors = checkers.ERRORS_OF_FAULTS | {INDEX_EXISTS, NO_INDEX_TO_DROP}  # its clients race each other
    ROWS = 200

    def set_up(self, client: Client) -> None:
        client.execute("CREATE TABLE indexed (id INT PRIMARY KEY, n INT NOT NULL)")

    def operate(self, client: Client, random: Random, op: Operation) -> None:
        key = random.randrange(self.ROWS)
        choice = random.random()
        if choice < 0.02:
            is_there = any(index["Key_name"] == "by_n" for index in client.records("SHOW INDEX FROM indexed"))
            client.execute("DROP INDEX by_n ON indexed" if is_there else "CREATE INDEX by_n ON indexed (n)")
        elif choice < 0.022:
            client.execute("SPLIT TABLE indexed BY (%s)", key)
        elif choice < 0.1:
            self.read_all(client, op)
        elif choice < 0.3:
            client.execute("DELETE FROM indexed WHERE id = %s", key)
        else:
            client.execute("REPLACE INTO indexed VALUES (%s, %s)", key, next(self.tokens))

    def read_all(self, client: Client, op: Operation) -> None:
        client.execute("BEGIN")
        by_table = client.rows("SELECT id, n FROM indexed USE INDEX ()")
        try:
            by_index = client.rows("SELECT id, n FROM indexed FORCE INDEX (by_n) WHERE n > 0")
            op.steps.append(("both ways", by_table, by_index))
        except pymysql.MySQLError as error:
            if error.args[0] != NO_INDEX_TO_USE:
                raise
        client.execute("COMMIT")

    def check(self) -> Iterator[str]:
        return checkers.check_index(self.history)


WORKLOADS = {workload.name: workload for workload in (Bank(), Lists(), Register(), Inserts(), SchemaChanges())}
