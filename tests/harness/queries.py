"""Seeded random tables and queries, for comparing one plan, or one server, with another."""

import random

TABLES = ["t0", "t1", "t2", "t3"]
NUMBERS = ["id", "a", "b", "d"]
COLUMNS = "id INT NOT NULL, a INT, b INT NOT NULL, d DECIMAL(4,1), s VARCHAR(4) COLLATE utf8mb4_general_ci"
STRINGS = ["''", "'a'", "'A'", "'ab'", "'Ab '", "'abc'", "'b'"]
PATTERNS = ["'a%'", "'AB_'", "'%b'"]
# What follows the columns of each table, where indexes are wanted.
LAYOUTS = [
    ", PRIMARY KEY (id), KEY (a, b), KEY (s))",
    ", PRIMARY KEY (b, id), UNIQUE (id), KEY (d), KEY (s(1), a))",
    ", PRIMARY KEY (id), KEY (a), KEY (b, d)) PARTITION BY HASH (id) PARTITIONS 3",
    ", KEY (a, s), UNIQUE (id, a), KEY (b))",
]


def schema(seed: int, with_indexes: bool) -> list[str]:
    rng = random.Random(seed)
    statements = []
    for table, layout in zip(TABLES, LAYOUTS):
        rows = [
            f"({i}, {rng.choice(['NULL', *range(6)])}, {rng.randrange(5)},"
            f" {rng.choice(['NULL', 0, 1, 1.5, 2, 4])}, {rng.choice(['NULL', *STRINGS])})"
            for i in rng.sample(range(-2, 22), rng.randrange(6, 18))
        ]
        statements.append(f"CREATE TABLE {table} ({COLUMNS}{layout if with_indexes else ')'}")
        statements.append(f"INSERT INTO {table} VALUES {', '.join(rows)}")
    return statements


class Queries:
    """Each query has a total order and only numbers in its result, so that it has one right answer."""

    def __init__(self, seed: int) -> None:
        self.rng = random.Random(seed)
        self.alias_count = 0

    def alias(self) -> str:
        self.alias_count += 1
        return f"x{self.alias_count}"

    def column(self, aliases: list[str]) -> str:
        return f"{self.rng.choice(aliases)}.{self.rng.choice(NUMBERS)}"

    def constant(self) -> str:
        return str(self.rng.choice([*range(-1, 7), *range(5), 1.5, "'2'", "2.5e0", "NULL"]))

    def number(self, aliases: list[str]) -> str:
        column = self.column(aliases)
        return self.rng.choice([column] * 4 + [f"{column} + 1", f"IFNULL({column}, 2)"])

    def subquery_test(self, aliases: list[str], depth: int) -> str:
        rng = self.rng
        tables, own = self.tables(rng.choice([1, 1, 2]), 0)
        tie = rng.choice(["TRUE", f"{self.column(own)} = {self.column(aliases)}", self.test(own + aliases, depth)])
        rows = f"FROM {tables} WHERE {tie} AND {rng.choice(['TRUE', self.test(own, depth)])}"
        operator = rng.choice(["IN", "IN", "NOT IN", "> ANY", "<= ALL", "<> ANY"])
        aggregate = rng.choice(["MIN", "MAX", "COUNT", "SUM"])
        return rng.choice(
            [
                f"{rng.choice(['', 'NOT '])}EXISTS (SELECT 1 {rows})",
                f"{self.number(aliases)} {operator} (SELECT {self.number(own)} {rows})",
                f"{self.column(aliases)} {rng.choice('=<')} (SELECT {aggregate}({self.column(own)}) {rows})",
            ]
        )

    def test(self, aliases: list[str], depth: int) -> str:
        rng = self.rng
        roll = rng.random()
        if depth > 0 and roll < 0.35:
            terms = [self.test(aliases, depth - 1) for _ in range(rng.choice([2, 2, 3]))]
            return f"{rng.choice(['', '', '', 'NOT '])}({rng.choice([' AND ', ' OR ']).join(terms)})"
        if depth > 0 and roll < 0.5:
            return self.subquery_test(aliases, depth - 1)
        column, text = self.column(aliases), f"{rng.choice(aliases)}.s"
        compare, negation = rng.choice(["=", "=", "<", "<=", ">", ">=", "<>", "<=>"]), rng.choice(["", "", "NOT "])
        return rng.choice(
            [
                f"{column} {compare} {self.constant()}",
                f"{self.constant()} {compare} {column}",
                f"{column} {compare} {self.number(aliases)}",
                f"{column} {negation}IN ({self.constant()}, {self.constant()}, {self.constant()})",
                f"{column} {negation}BETWEEN {self.constant()} AND {self.constant()}",
                f"{column} IS {negation}NULL",
                f"{text} {compare} {rng.choice(STRINGS)}",
                f"{text} {negation}LIKE {rng.choice(PATTERNS)}",
            ]
        )

    def table(self, depth: int) -> str:
        rng = self.rng
        name = rng.choice(TABLES)
        if depth == 0 or rng.random() < 0.75:
            return name
        alias = self.alias()
        rows = f"FROM {name} {alias} WHERE {rng.choice(['TRUE', self.test([alias], 1)])}"
        return rng.choice(
            [
                f"(SELECT id, a + 1 AS a, 2 AS b, d, s {rows})",
                f"(SELECT * {rows} ORDER BY id LIMIT 5)",
                f"(SELECT MIN(id) AS id, a, COUNT(*) AS b, SUM(d) AS d, 'a' AS s {rows} GROUP BY a)",
                f"(SELECT * {rows} UNION ALL SELECT * FROM {rng.choice(TABLES)})",
                f"(SELECT id, a, RANK() OVER (PARTITION BY a ORDER BY id) AS b, d, s {rows})",
            ]
        )

    def tables(self, count: int, depth: int) -> tuple[str, list[str]]:
        rng = self.rng
        if count == 1:
            alias = self.alias()
            return f"{self.table(depth)} {alias}", [alias]
        left_count = rng.choice([count - 1, rng.randrange(1, count)])
        (left, ours), (right, theirs) = self.tables(left_count, depth), self.tables(count - left_count, depth)
        on = rng.choice([f"{self.column(ours)} = {self.column(theirs)}"] * 4 + [f"{ours[0]}.s = {theirs[0]}.s"])
        on = rng.choice([on, on, f"{on} AND {self.test(ours + theirs, depth)}", self.test(ours + theirs, 0)])
        return f"({left} {rng.choice(['', '', 'LEFT ', 'LEFT ', 'RIGHT '])}JOIN {right} ON {on})", ours + theirs

    def query(self) -> str:
        rng = self.rng
        tables, aliases = self.tables(rng.choice([1, 1, 2, 2, 3, 4]), 1)
        rows = f"FROM {tables} WHERE {' AND '.join(self.test(aliases, 2) for _ in range(rng.randrange(3))) or 'TRUE'}"
        first, second = self.number(aliases), self.column(aliases)
        direction = rng.choice(["", "", " DESC"])
        ending = (
            f"ORDER BY 1{direction}, 2{rng.choice([direction, ''])}{rng.choice(['', '', ' LIMIT 3', ' LIMIT 2, 4'])}"
        )
        return rng.choice(
            [
                f"SELECT {first}, {second} {rows} {ending}",
                f"SELECT {first}, {second} {rows} {ending}",
                f"SELECT DISTINCT {first}, {second} {rows} {ending}",
                f"SELECT {first} AS k, SUM({second}), COUNT(*) {rows} GROUP BY k {ending}",
                f"SELECT MIN({self.column(aliases)}), MAX({second}) {rows}",
            ]
        )
