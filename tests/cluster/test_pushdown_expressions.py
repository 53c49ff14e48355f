"""A kvnode binds each expression again from its bytes. Random ones must give there what they give on the sqlnode."""

import os
import random
import re

import pymysql

from harness.cluster import CLIENT_ERRORS, ROOT

COLUMNS = {
    "i INT": ["0", "3", "-7", "200"],
    "u BIGINT UNSIGNED": ["0", "2", "18446744073709551615", "12"],
    "n DECIMAL(20, 3)": ["0", "1.505", "-12.25", "20240229.5"],
    "f FLOAT": ["0", "0.1", "-2.5", "100"],
    "r DOUBLE": ["0", "0.5", "-3.25", "1e20"],
    "s VARCHAR(30) COLLATE utf8mb4_0900_ai_ci": ["''", "'Été'", "'12'", "'2024-02-29 10:11:12'"],
    "l CHAR(8) CHARACTER SET latin1": ["'a,b'", "'É'", "'1.5'", "'[1, 2]'"],
    "b VARBINARY(8)": ["''", "'a'", "'7'", "'AB'"],
    "e ENUM('b', 'a', '3')": ["'a'", "'b'", "'3'", "'a'"],
    "m SET('a', 'b')": ["''", "'a'", "'a,b'", "'b'"],
    "x BIT(9)": ["0", "1", "65", "300"],
    "y YEAR": ["1999", "2024", "1901", "2000"],
    "d DATE": ["'2024-02-29'", "'1999-12-31'", "'2000-01-01'", "'2024-03-31'"],
    "t TIME(2)": ["'00:00:00'", "'10:11:12.5'", "'-30:00:01'", "'23:59:59.99'"],
    "dt DATETIME(3)": ["'2024-02-29 10:11:12.345'", "'1999-12-31 23:59:59'", "'2000-01-01'", "'2024-03-31 02:30:00'"],
    "ts TIMESTAMP NULL": ["'2024-02-29 10:11:12'", "'1999-12-31 23:59:59'", "'2000-01-01'", "'2024-10-27 00:30:00'"],
    "j JSON": ["'[1, 2]'", "'{\"a\": 1.5}'", "'\"a\"'", "'3'"],
}
NAMES = [column.split()[0] for column in COLUMNS]
LITERALS = (
    "NULL 0 2 -1 1.50 2e0 TRUE 'a' '2' '%a%' '$.a' '$[0]' '2024-02-29' '10:11:12' '%Y-%m' x'41' _latin1'b' ?".split()
)
FORMS = [
    *(f"{{}} {operator} {{}}" for operator in "= <=> <> < >= + - * / DIV % & | << AND OR XOR LIKE REGEXP".split()),
    *(f"CAST({{}} AS {to})" for to in "SIGNED UNSIGNED CHAR(3) BINARY DECIMAL(6,1) DOUBLE DATE TIME(1) JSON".split()),
    *["-{}", "NOT {}", "{} IS NULL", "{} IN ({}, {})", "{} BETWEEN {} AND {}", "{} COLLATE utf8mb4_general_ci"],
    *[
        "CASE {} WHEN {} THEN {} ELSE {} END",
        "CASE WHEN {} THEN {} END",
        "COALESCE({}, {})",
        "CONVERT({} USING latin1)",
    ],
    *["{} + INTERVAL {} DAY", "{} - INTERVAL {} MINUTE_SECOND", "EXTRACT(MONTH FROM {})", "TIMESTAMPDIFF(DAY, {}, {})"],
]
# These differ from call to call or from connection to connection, wait, or make huge values.
UNSTEADY = re.compile(
    r"RAND|UUID|SLEEP|BENCH|LOCK|SYSDATE|NOW|CUR|LOCAL|UTC_|CONNECTION|ROW|INSERT_ID|REPEAT|SPACE|PAD"
)
FUNCTIONS = sorted(
    name
    for name in set(re.findall(r"`([A-Z][A-Z0-9_]+)\b", (ROOT / "docs/sql/functions.md").read_text()))
    if not UNSTEADY.search(name)
)
QUERIES = [
    "SELECT {} FROM t WHERE id % 100 > 0",
    "SELECT id FROM t WHERE {}",
    "SELECT MIN({0}), SUM({0}) FROM t",
    "SELECT COUNT(*), MIN(id) FROM t GROUP BY ({}) + 0 * id IS NULL, s",
    "SELECT id FROM t ORDER BY IF(id > 0, {}, NULL) DESC LIMIT 4",
]


def expression(pick, depth):
    if depth == 0:
        return pick.choice(NAMES if pick.random() < 0.65 else LITERALS)
    call = f"{pick.choice(FUNCTIONS)}({', '.join(['{}'] * pick.choice([1, 1, 2, 2, 3]))})"
    form = pick.choice([call, pick.choice(FORMS)])
    return "(" + form.format(*(expression(pick, pick.randrange(depth)) for _ in range(form.count("{}")))) + ")"


def outcome(client, query, parameter):
    try:
        client.execute("PREPARE q FROM %s", query)
        client.execute(f"SET @p = {parameter}")
        rows = client.rows("EXECUTE q" + (" USING " + ", ".join(["@p"] * query.count("?")) if "?" in query else ""))
    except pymysql.MySQLError as error:
        assert error.args[0] not in CLIENT_ERRORS, query
        return error.args[0]
    return rows, sorted(set(client.rows("SHOW WARNINGS")))


def test_random_expressions(connect):
    seed = int(os.environ.get("SEED", 1))
    count = 20000 if os.environ.get("SHOAL_LONG_TESTS") else 200
    pick = random.Random(seed)
    pushing, plain = (connect(use_unicode=False, conv=pymysql.converters.encoders) for _ in range(2))
    pushing.execute(f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(COLUMNS)})")
    for row in range(1, 13):
        values = [pick.choice([*choices, "NULL"]) for choices in COLUMNS.values()]
        pushing.execute(f"INSERT INTO t VALUES ({row}, {', '.join(values)})")
    # Only the first region's first page may come without the fragment.
    pushing.execute("SPLIT TABLE t BY (1)")
    plain.execute("SET shoal_enable_pushdown = OFF")
    for client in pushing, plain:
        client.execute("SET time_zone = 'Europe/Paris'")

    analyzed = pushing.rows("EXPLAIN ANALYZE " + QUERIES[0].format("UPPER(s)"))
    assert b"cop results:" in b" ".join(cell for line in analyzed for cell in line)

    answered, differences = 0, []
    for _ in range(count):
        query = pick.choice(QUERIES).format(expression(pick, pick.choice([1, 1, 2, 3])))
        parameter = pick.choice(["2", "1.5", "'a'", "'2024-02-29'", "NULL"])
        expected, actual = (outcome(client, query, parameter) for client in (plain, pushing))
        answered += not isinstance(expected, int)
        if actual != expected:
            differences.append(f"{query} with {parameter}\n  {actual}\n  {expected}")
    assert not differences, f"seed {seed}: {len(differences)} differ\n" + "\n".join(differences[:12])
    assert answered > count / 3
