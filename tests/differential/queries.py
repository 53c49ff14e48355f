"""Random typed queries over tables that have a column of each type.

Each query has one right answer, up to the order of its rows and the choice among strings that compare equal.
Conditions stand between OPEN and CLOSE, so that a query can be shrunk.
INTERSECT and EXCEPT stand between ⟨ and ⟩.
"""

from __future__ import annotations

import random
import re
from collections.abc import Iterator
from dataclasses import dataclass

from differential.expressions import split
from differential.samples import COLUMNS, LITERALS, Column, column_definitions, random_rows

OPEN, CLOSE = "«", "»"
COUNTED_OPERATION = re.compile("⟨([^⟨⟩]*)(INTERSECT|EXCEPT)( ALL)?([^⟨⟩]*)⟩")
LARGE = "large"  # longer than the first page of a scan, which is not pushed down
ROW_COUNTS = {"a": 7, "b": 12, "c": 18, LARGE: 400}
SMALL_TABLES = [table for table in ROW_COUNTS if table != LARGE]
ID = Column("id", "INT", "int", [str(number) for number in (0, 1, 2, 5, 11, 300)])
BY_NAME = {column.name: column for column in [ID, *COLUMNS]}
NUMBER_KINDS = ("int", "decimal", "real")
JSON_COLUMNS = "place FOR ORDINALITY, n BIGINT PATH '$', NESTED PATH '$[*]' COLUMNS (word VARCHAR(9) PATH '$')"

# Each keeps the kind and the collation of its argument, and cannot fail.
WRAPPERS = {
    "int": "({0} % 3); ({0} DIV 2); IFNULL({0}, {1}); NULLIF({0}, {1}); IF({0} IS NULL, 1, 0)",
    "decimal": "({0} + 1); (- {0}); ROUND({0}); COALESCE({0}, {1})",
    "real": "({0} * 2); ABS({0}); FLOOR({0})",
    "text": "LEFT({0}, 1); CONCAT({0}, 'a'); IFNULL({0}, 'a')",
    "date": "DATE({0}); ({0} - INTERVAL 1 DAY); LAST_DAY({0})",
    "time": "CAST({0} AS TIME); COALESCE({0}, TIME'12:30:45')",
    "json": "JSON_EXTRACT({0}, '$.a'); JSON_EXTRACT({0}, '$[0]')",
    "other": "({0} + 0)",
}


def schema(seed: int, with_indexes: bool) -> Iterator[str]:
    """The same rows either way. Indexes come with partitions, splits and, for some tables, statistics."""
    rows, rng = random.Random(seed), random.Random(-seed)
    names = [column.name for column in COLUMNS if column.kind != "json"]
    for table, count in ROW_COUNTS.items():
        keys = [f"KEY ({name})" for name in rng.sample(names, 12)]
        keys += [f"KEY ({', '.join(rng.sample(names, 3))})" for _ in range(6)]
        keys += [f"KEY ({rng.choice(['vb', 'vg', 'vl', 'bs'])}(1), ti)", f"UNIQUE ({rng.choice(names)}, id)"]
        partitions = rng.choice(["", "", "PARTITION BY HASH (id) PARTITIONS 3"])
        layout = (
            f", {rng.choice(['PRIMARY KEY', 'PRIMARY KEY', 'UNIQUE'])} (id), {', '.join(keys)}) {partitions}"
            if with_indexes
            else ")"
        )
        yield f"CREATE TABLE {table} (id INT NOT NULL, {column_definitions()}{layout}"
        yield f"INSERT INTO {table} VALUES {random_rows(rows, count)}"
        if with_indexes:
            yield f"SPLIT TABLE {table} BY ({count // 20 + 1}), ({count // 2})"
        if with_indexes and rng.random() < 0.6:
            yield f"ANALYZE TABLE {table}"


def without_marks(query: str) -> str:
    return query.replace(OPEN, "(").replace(CLOSE, ")").replace("⟨", "").replace("⟩", "")


def by_counting(operation: re.Match[str]) -> str:
    left, operator, keeps_copies, right = operation.groups()
    both = f"SELECT *, 0 AS side FROM ({left}) l UNION ALL SELECT *, 1 FROM ({right}) r (c0, c1)"
    counts = "ROW_NUMBER() OVER (PARTITION BY c1, side) AS n, SUM(side) OVER (PARTITION BY c1) AS others"
    test = "n <= others" if operator == "INTERSECT" else "n > others"
    if not keeps_copies:
        test += " AND n = 1"
    return f"SELECT c0, c1 FROM (SELECT *, {counts} FROM ({both}) b) w WHERE side = 0 AND {test}"


def spelled_otherwise(query: str) -> str:
    """The same meaning, with conditions that no optimizer sees into, and copies of rows counted by windows."""
    while COUNTED_OPERATION.search(query):
        query = COUNTED_OPERATION.sub(by_counting, query)
    return query.replace(OPEN, "COALESCE(").replace(CLOSE, ")")


def simpler_queries(query: str) -> Iterator[str]:
    """The query with one of its conditions made constant."""
    starts = []
    for place, character in enumerate(query):
        if character == OPEN:
            starts.append(place)
        elif character == CLOSE:
            start = starts.pop()
            yield from (query[:start] + truth + query[place + 1 :] for truth in ("TRUE", "FALSE"))


@dataclass(frozen=True)
class Value:
    sql: str
    column: Column  # whose kind and collation it has


Scope = list[Value]


def without_json(scope: Scope) -> Scope:
    return [value for value in scope if value.column.kind != "json"]


class Queries:
    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.alias_count = 0
        self.may_use_large = False

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def pick(self, *choices: str) -> str:
        return self.rng.choice(choices)

    # ---- Values ----

    def constant(self, column: Column) -> str:
        if self.chance(0.03):
            return "NULL"
        if column.kind == "json" or (column.kind in (*NUMBER_KINDS, "date") and self.chance(0.25)):
            literals = LITERALS[self.pick(*NUMBER_KINDS) if column.kind in NUMBER_KINDS else column.kind]
            return self.rng.choice([literal for literal in literals if literal != str(2**64 - 1)])
        return ("TIME" if column.kind == "time" else "") + self.rng.choice(column.values)

    def wrapped(self, value: Value) -> Value:
        if not self.chance(0.2) and value.column.name != "bt":
            return value
        wrapper = self.rng.choice(split(WRAPPERS[value.column.kind]))
        return Value(wrapper.format(value.sql, self.constant(value.column)), value.column)

    def value(self, scope: Scope, *kinds: str) -> Value:
        """Of one of those kinds, if any are given. Every scope has an integer."""
        suitable = [value for value in scope if not kinds or value.column.kind in kinds]
        return self.wrapped(self.rng.choice(suitable))

    def sortable(self, scope: Scope) -> Value:
        return self.value(without_json(scope))

    def pair(self, ours: Scope, theirs: Scope) -> tuple[Value, Value]:
        """Two values that can be compared: mostly of one type, else of one kind, or numbers of any."""
        is_loose = self.chance(0.4)
        for first in self.rng.sample(ours, len(ours)):
            kinds = NUMBER_KINDS if first.column.kind in NUMBER_KINDS else (first.column.kind,)
            is_open = is_loose and first.column.kind != "other"
            if others := [o for o in theirs if o.column is first.column or (is_open and o.column.kind in kinds)]:
                return self.wrapped(first), self.value(others)
        return self.value(ours, "int"), self.value(theirs, "int")

    def aggregate(self, scope: Scope) -> Value:
        exact, anything = self.value(scope, "int", "decimal").sql, self.value(scope).sql
        if self.chance(0.4):
            return self.extreme(self.sortable(scope))
        if self.chance(0.5):
            return Value(self.pick("COUNT(*)", f"COUNT({anything})", f"COUNT(DISTINCT {self.sortable(scope).sql})"), ID)
        return Value(self.pick(f"SUM({exact})", f"SUM(DISTINCT {exact})", f"ROUND(AVG({exact}), 2)"), BY_NAME["dw"])

    def extreme(self, value: Value) -> Value:
        if value.column.kind == "json":
            return Value(f"COUNT({value.sql})", ID)
        return Value(f"{self.pick('MIN', 'MAX')}({value.sql})", value.column)

    def window(self, scope: Scope, ids: list[str]) -> Value:
        partition = self.pick("", f"PARTITION BY {self.sortable(scope).sql}")
        order = f"{partition} ORDER BY {self.sortable(scope).sql}{self.pick('', ' DESC')}"
        exact, value = self.value(scope, "int", "decimal").sql, self.sortable(scope)
        total = self.pick(f"SUM({exact})", f"COUNT({value.sql})", "COUNT(*)")
        start = self.pick("UNBOUNDED PRECEDING", "2 PRECEDING", "CURRENT ROW")
        frame = f"BETWEEN {start} AND {self.pick('CURRENT ROW', '1 FOLLOWING', 'UNBOUNDED FOLLOWING')}"
        near = self.rng.choice([v for v in scope if v.column.name in ("id", "ti", "i", "de", "db")]).sql
        choices = [
            Value(f"{self.pick('RANK', 'DENSE_RANK')}() OVER ({order})", ID),
            Value(f"{self.pick('CUME_DIST', 'PERCENT_RANK')}() OVER ({order})", BY_NAME["db"]),
            Value(f"{total} OVER ({self.pick(order, partition)})", BY_NAME["dw"]),
            Value(f"{total} OVER ({partition} ORDER BY {near}{self.pick('', ' DESC')} RANGE {frame})", BY_NAME["dw"]),
        ]
        if ids:
            order = f"{order}, {', '.join(ids)}"
            picker = self.pick("FIRST_VALUE({})", "LAST_VALUE({})", "NTH_VALUE({}, 2)").format(value.sql)
            choices += [
                Value(f"{self.pick('ROW_NUMBER()', 'NTILE(3)')} OVER ({order})", ID),
                Value(f"{self.pick('LAG', 'LEAD')}({value.sql}, {self.pick('1', '2')}) OVER ({order})", value.column),
                Value(f"{self.pick(picker, self.extreme(value).sql)} OVER ({order} ROWS {frame})", value.column),
                Value(f"{total} OVER ({order} ROWS {frame})", BY_NAME["dw"]),
            ]
        return self.rng.choice(choices)

    # ---- Conditions ----

    def comparison(self, scope: Scope) -> str:
        left, right = self.pair(scope, scope)
        first, second, third = (self.constant(left.column) for _ in range(3))
        compare, negation = self.rng.choice(LITERALS["compare"]), self.pick("", "", "NOT ")
        choices = [f"{compare} {first}", f"{compare} {first}", f"{compare} {right.sql}", f"IS {negation}NULL"]
        if left.column.kind not in ("json", "time"):
            choices += [f"{negation}IN ({first}, {second}, {third})", f"{negation}BETWEEN {first} AND {second}"]
        if left.column.kind == "text":
            choices.append(f"{negation}LIKE {self.rng.choice(LITERALS['pattern'])}")
        return f"{left.sql} {self.rng.choice(choices)}"

    def equality(self, ours: Scope, theirs: Scope) -> str:
        left, right = self.pair(ours, theirs)
        return f"{OPEN}{left.sql} {self.pick('=', '=', '=', '=', '<=>')} {right.sql}{CLOSE}"

    def correlated_rows(self, outer: Scope, depth: int) -> tuple[str, Scope]:
        tables, own, _ = self.tables(self.rng.choice([1, 1, 1, 2]), 0)
        tie = self.pick("TRUE", self.equality(own, outer), self.condition(own + outer, depth))
        return f"FROM {tables} WHERE {tie} AND {self.pick('TRUE', self.condition(own, depth))}", own

    def subquery_test(self, scope: Scope, depth: int) -> str:
        rows, own = self.correlated_rows(scope, depth)
        plain = without_json(scope)
        (left, right), (second_left, second_right) = self.pair(plain, own), self.pair(plain, own)
        negation = self.pick("", "", "NOT ")
        return self.pick(
            f"{negation}EXISTS (SELECT 1 {rows})",
            f"{left.sql} {negation}IN (SELECT {right.sql} {rows})",
            f"{left.sql} {self.pick('> ANY', '<= ALL', '<> ANY', '= ALL')} (SELECT {right.sql} {rows})",
            f"({left.sql}, {second_left.sql}) {negation}IN (SELECT {right.sql}, {second_right.sql} {rows})",
            f"{left.sql} {self.pick('=', '<')} (SELECT {self.extreme(right).sql} {rows})",
        )

    def condition(self, scope: Scope, depth: int) -> str:
        if depth > 0 and self.chance(0.35):
            terms = [self.condition(scope, depth - 1) for _ in range(self.rng.choice([2, 2, 3]))]
            sql = f"{self.pick('', '', '', 'NOT ')}({self.pick(' AND ', ' OR ', ' OR ').join(terms)})"
        elif depth > 0 and self.chance(0.3):
            sql = self.subquery_test(scope, depth - 1)
        else:
            sql = self.comparison(scope)
        return OPEN + sql + CLOSE

    # ---- Tables ----

    def alias(self) -> str:
        self.alias_count += 1
        return f"x{self.alias_count}"

    def tables(self, count: int, depth: int) -> tuple[str, Scope, list[str]]:
        """A FROM clause, its columns, and those that tell its rows apart, if any do."""
        if count > 1:
            return self.join(count, depth)
        alias = self.alias()
        if depth > 0 and self.chance(0.3):
            sql, items = self.select(depth - 1)
            if self.chance(0.2) and "INTERSECT" not in sql and "EXCEPT" not in sql:
                sql = f"WITH w AS ({sql}) SELECT * FROM w {self.pick('', 'UNION ALL SELECT * FROM w')}"
            columns = [Value(f"{alias}.c{place}", item.column) for place, item in enumerate(items)]
            return f"({sql}) {alias}", columns, []
        is_large = self.may_use_large and self.chance(0.6)
        self.may_use_large &= not is_large
        columns = [Value(f"{alias}.{column.name}", column) for column in BY_NAME.values()]
        return f"{LARGE if is_large else self.rng.choice(SMALL_TABLES)} {alias}", columns, [f"{alias}.id"]

    def join(self, count: int, depth: int) -> tuple[str, Scope, list[str]]:
        left_count = self.rng.randrange(1, count)
        left, ours, our_ids = self.tables(left_count, depth)
        if depth > 0 and self.chance(0.1):
            return self.lateral_join(left, ours)
        right, theirs, their_ids = self.tables(count - left_count, depth)
        on = self.equality(ours, theirs)
        more = self.pick(self.condition(ours + theirs, depth), self.equality(ours, theirs))
        on = self.pick(on, on, f"{on} AND {more}", f"{on} {self.pick('AND', 'OR')} {more}")
        sql = f"({left} {self.pick('', '', 'LEFT ', 'LEFT ', 'RIGHT ')}JOIN {right} ON {on})"
        return sql, ours + theirs, our_ids + their_ids if our_ids and their_ids else []

    def lateral_join(self, left: str, ours: Scope) -> tuple[str, Scope, list[str]]:
        (rows, own), alias = self.correlated_rows(ours, 0), self.alias()
        if documents := [value.sql for value in ours if value.column.kind == "json" and self.chance(0.4)]:
            table = f"JSON_TABLE({documents[0]}, {self.rng.choice(LITERALS['paths'])} COLUMNS ({JSON_COLUMNS})) {alias}"
            own = [
                Value(f"{alias}.place", ID),
                Value(f"{alias}.n", BY_NAME["bi"]),
                Value(f"{alias}.word", BY_NAME["vb"]),
            ]
            return f"({left} {self.pick('', 'LEFT ')}JOIN {table} ON {self.condition(own, 0)})", ours + own, []
        item, ending = self.value(own + ours), f"ORDER BY {', '.join(v.sql for v in own if v.column is ID)} LIMIT 2"
        if self.chance(0.5):
            item, ending = self.aggregate(own), ""
        sql = f"({left} {self.pick('', 'LEFT ')}JOIN LATERAL (SELECT {item.sql} AS c0 {rows} {ending}) {alias} ON TRUE)"
        return sql, [*ours, Value(f"{alias}.c0", item.column)], []

    # ---- Queries ----

    def rows(self, depth: int) -> tuple[str, Scope, list[str]]:
        tables, scope, ids = self.tables(self.rng.choice([1, 1, 1, 2, 2, 3]), depth)
        conditions = [self.condition(scope, depth + 1) for _ in range(self.rng.choice([0, 1, 1, 2]))]
        return f"FROM {tables} WHERE {' AND '.join(conditions) or 'TRUE'}", scope, ids

    def select(self, depth: int) -> tuple[str, Scope]:
        """A query whose columns are c0, c1 and so on. The first is a small integer."""
        rows, scope, ids = self.rows(depth)
        number = self.rng.choice([value for value in scope if value.column.name in ("id", "ti")])
        items, ending = [number, self.value(scope), self.value(scope)], ""
        form = self.pick("rows", "rows", "top", "distinct", "group", "group", "total", "window", "scalar", "compound")
        if form == "top" and ids:
            order = f"{self.sortable(scope).sql}{self.pick('', ' DESC')}, {', '.join(ids)}"
            ending = f"ORDER BY {order} LIMIT {self.pick('1', '5', '2, 4')}"
        elif form == "group":
            key = self.sortable(scope)
            items = [Value("COUNT(*)", ID), key, self.aggregate(scope), self.aggregate(scope)]
            having = self.pick("", f"HAVING {self.condition([items[0], *items[2:]], 1)}")
            ending = f"GROUP BY 2 {self.pick('', '', 'WITH ROLLUP')} {having}"
        elif form == "total":
            items = [self.extreme(number), *(self.aggregate(scope) for _ in range(self.rng.randrange(3)))]
        elif form == "window":
            items[2:] = [self.window(scope, ids) for _ in range(self.rng.choice([1, 2]))]
        elif form == "scalar":
            inner, own = self.correlated_rows(scope, 0)
            total = self.aggregate(own)
            if self.chance(0.3):
                total, inner = self.sortable(scope), f"{inner} LIMIT 1"
            items[1:] = [Value(f"(SELECT {total.sql} {inner})", total.column), Value(self.condition(scope, 2), ID)]
        elif form == "compound":
            other_rows, other_scope, _ = self.rows(0)
            ours, theirs = self.pair(without_json(scope), other_scope)
            operator = f"{self.pick('UNION', 'INTERSECT', 'EXCEPT')}{self.pick('', ' ALL')}"
            items = [Value("1", ID), ours]
            ending = f"{operator} SELECT 1, {theirs.sql} {other_rows}"
        elif form == "distinct":
            items = [Value("1", ID), self.sortable(scope), self.sortable(scope)]
        columns = ", ".join(f"{item.sql} AS c{place}" for place, item in enumerate(items))
        sql = f"SELECT {'DISTINCT ' if form == 'distinct' else ''}{columns} {rows} {ending}"
        return f"⟨{sql}⟩" if ending.startswith(("INTERSECT", "EXCEPT")) else sql, items

    def query(self) -> str:
        self.alias_count = 0
        self.may_use_large = self.chance(0.3)
        return self.select(1)[0]
