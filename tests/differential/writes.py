"""Random writes to one table, which has a column of each type, unique keys, defaults and constraints.

Each has one right outcome: where the order of rows matters, it is given.
"""

from __future__ import annotations

import random
from collections.abc import Iterator

from differential.queries import BY_NAME, SMALL_TABLES, Queries, Scope, Value, schema
from differential.samples import COLUMNS, STORED, Column, column_definitions, random_rows

TARGET = "target"
ID_COUNT = 24
KEYS = ("ui", "ti", "vg", "en")


def write_schema(seed: int, with_indexes: bool) -> Iterator[str]:
    yield from schema(seed, with_indexes)
    rng = random.Random(seed)
    names = [column.name for column in COLUMNS if column.kind != "json"]
    keys = "".join(f", KEY ({', '.join(rng.sample(names, rng.choice([1, 2])))})" for _ in range(8))
    yield (
        f"CREATE TABLE {TARGET} (id INT NOT NULL, {column_definitions()}, n SMALLINT NOT NULL DEFAULT 5,"
        " twice INT AS (n * 2) STORED, CHECK (n <> 12),"
        f" PRIMARY KEY (id) {rng.choice(['', 'NONCLUSTERED']) if with_indexes else ''},"
        f" UNIQUE (ui, ti), UNIQUE (vg, en){keys + ', KEY (twice)' if with_indexes else ''})"
    )


def refill(rng: random.Random) -> list[str]:
    names = ", ".join(BY_NAME)
    return ["ROLLBACK", f"DELETE FROM {TARGET}", f"INSERT IGNORE INTO {TARGET} ({names}) VALUES {random_rows(rng, 14)}"]


def scope_of(table: str) -> Scope:
    return [Value(f"{table}.{column.name}", column) for column in BY_NAME.values()]


class Writes(Queries):
    def some_columns(self, among: list[Column] = COLUMNS) -> list[Column]:
        return self.rng.sample(among, self.rng.randrange(1, 6))

    def given(self, column: Column) -> str:
        if self.chance(0.05):
            return self.rng.choice([*STORED, "DEFAULT", "NULL"])
        return self.rng.choice(column.values)

    def read(self, column: Column, scope: Scope) -> str:
        """Mostly of the column's own type, and otherwise of its kind."""
        return self.value(
            [v for v in scope if v.column is column or (self.chance(0.1) and v.column.kind == column.kind)]
        ).sql

    def assignments(self, scope: Scope, columns: list[Column]) -> str:
        values = [(c.name, self.given(c) if self.chance(0.5) else self.read(c, scope)) for c in columns]
        if self.chance(0.3):
            values.append(("n", self.pick("n + 1", "n * 100", "12", "NULL", "DEFAULT")))
        return ", ".join(f"{TARGET}.{name} = {value}" for name, value in values)

    def insert(self) -> str:
        columns = self.some_columns()
        columns += [BY_NAME[name] for name in KEYS if self.chance(0.4) and BY_NAME[name] not in columns]
        scope = scope_of(TARGET)
        if self.chance(0.7):
            rows = [
                [str(self.rng.randrange(ID_COUNT)), *map(self.given, columns)] for _ in range(self.rng.choice([1, 3]))
            ]
            source = "VALUES " + ", ".join(f"({', '.join(row)})" for row in rows)
            scope += [Value(f"VALUES({column.name})", column) for column in columns]
        else:
            own = scope_of("s")
            items = ", ".join(self.read(column, own) for column in columns)
            table = self.rng.choice([*SMALL_TABLES, TARGET])
            source = (
                f"SELECT s.id + {self.rng.randrange(12)} AS k, {items} FROM {table} s WHERE {self.condition(own, 1)}"
            )
            source += " ORDER BY s.id"
            scope += own if table != TARGET else []
        verb = self.pick("INSERT", "INSERT", "INSERT IGNORE", "REPLACE")
        sql = f"{verb} INTO {TARGET} (id, {', '.join(column.name for column in columns)}) {source}"
        if verb != "REPLACE" and self.chance(0.5):
            updates = self.assignments(scope, self.some_columns()).replace("= n ", f"= {TARGET}.n ")
            sql += f" ON DUPLICATE KEY UPDATE {updates}"
        return sql

    def chosen_rows(self) -> str:
        scope = scope_of(TARGET)
        order = self.pick("", f"{self.sortable(scope).sql}, ") + self.pick("id", "id DESC")
        return f"WHERE {self.condition(scope, 2)} ORDER BY {order}{self.pick('', '', ' LIMIT 2')}"

    def update(self) -> str:
        moves = self.pick("", "", "", "", ", id = id + 1", f", id = {ID_COUNT} - id")
        assignments = self.assignments(scope_of(TARGET), self.some_columns())
        return f"UPDATE {self.pick('', '', 'IGNORE ')}{TARGET} SET {assignments}{moves} {self.chosen_rows()}"

    def joined_update(self) -> str:
        """A row meets at most one other. MySQL gives the assignments of a join no order, so none reads the target."""
        own = scope_of("s")
        columns = self.some_columns([column for column in COLUMNS if column.name not in KEYS])
        assignments = ", ".join(f"{TARGET}.{column.name} = {self.read(column, own)}" for column in columns)
        join = f"{self.pick('', 'LEFT ')}JOIN {self.rng.choice(SMALL_TABLES)} s ON s.id = {TARGET}.id % 9"
        return f"UPDATE {TARGET} {join} SET {assignments} WHERE {self.condition(own + scope_of(TARGET), 1)}"

    def delete(self) -> str:
        if self.chance(0.6):
            return f"DELETE FROM {TARGET} {self.chosen_rows()}"
        tables, own, _ = self.tables(self.rng.choice([1, 2]), 0)
        scope = scope_of(TARGET)
        join = f"{self.pick('', 'LEFT ')}JOIN {tables} ON {self.equality(scope, own)}"
        return f"DELETE {TARGET} FROM {TARGET} {join} WHERE {self.condition(scope + own, 1)}"

    def control(self) -> str:
        return self.pick(
            *("BEGIN", "BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT a", "SAVEPOINT a", "ROLLBACK TO a"),
            *("SET sql_mode = DEFAULT", "SET sql_mode = ''"),
        )

    def statement(self) -> str:
        self.alias_count = 0
        kinds = [self.insert, self.update, self.joined_update, self.delete, self.control]
        return self.rng.choices(kinds, [10, 6, 2, 1, 3])[0]()
