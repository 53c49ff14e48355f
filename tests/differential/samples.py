"""The table that generated expressions read, and the literals that they use."""

import contextlib
import random
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from harness.cluster import Client

ROW_COUNT = 12
SETTINGS = ("SET NAMES utf8mb4 COLLATE utf8mb4_bin", "SET time_zone = '+02:00'")


def words(text: str) -> list[str]:
    return text.split()


def quoted(*texts: str) -> list[str]:
    return ["'" + text.replace("\\", "\\\\").replace("'", "''") + "'" for text in texts]


WORDS = quoted("", "a", "A", "a ", "abc", "Abd", "á", "ß", "ss", "a,b,c", " x y ", "12", "-3.5", "1e2", "7up", "b%")
WIDE_WORDS = WORDS + quoted("中文", "😀", "a\t")
DATES = quoted("2024-02-29", "2023-12-31", "2000-01-01", "1999-03-31", "2021-01-03", "1970-01-02", "2037-06-15")
DATETIMES = DATES + quoted("2024-02-29 23:59:59.999", "2001-09-09 01:46:40", "1999-12-31 12:30:45.5")
TIMES = quoted("00:00:00", "12:30:45", "-01:02:03.5", "23:59:59.99", "100:00:00", "838:59:59", "00:00:01")
DOCUMENTS = quoted(
    *("null", "true", "1", "-2.5", '"a"', '"12"', "[]", "{}", "[1, 2, 3]", '["a", ["b", 1.0], {"a": null}]'),
    *('{"a": 1, "b": [1, 2], "aa": {"a": "abc"}}', '{"b": "é\\n", "a": [{"a": 2}]}', "9007199254740993"),
)


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    kind: str
    values: list[str]


COLUMNS = [
    Column("ti", "TINYINT", "int", words("0 1 -1 2 3 5 -4 12 127 -128")),
    Column("i", "INT", "int", words("0 1 -1 7 100 -255 20240229 2147483647 -2147483648")),
    Column("bi", "BIGINT", "int", words("0 2 -3 4294967296 9007199254740993 9223372036854775807")),
    Column("ui", "INT UNSIGNED", "int", words("0 1 2 65 4294967295")),
    Column("ub", "BIGINT UNSIGNED", "int", words("0 1 10 9223372036854775808 18446744073709551615")),
    Column("de", "DECIMAL(10,2)", "decimal", words("0 1 -1 0.5 2.5 -2.5 0.05 123.45 -99999999.99")),
    Column("dw", "DECIMAL(30,10)", "decimal", words("0 1.5 -0.0000000001 3.1415926536 12345678901234567890.123456789")),
    Column("fl", "FLOAT", "real", words("0 1 -1.5 0.1 2.5 1234567 1e10")),
    Column("db", "DOUBLE", "real", words("0 1 -1.5 0.1 2.5 3.5 1e-7 123456.789 1e15 -1e20")),
    Column("vb", "VARCHAR(20) COLLATE utf8mb4_bin", "text", WIDE_WORDS),
    Column("vg", "VARCHAR(20) COLLATE utf8mb4_general_ci", "text", WIDE_WORDS),
    Column("va", "VARCHAR(20) COLLATE utf8mb4_0900_ai_ci", "text", WIDE_WORDS),
    Column("vu", "CHAR(10) COLLATE utf8mb4_unicode_ci", "text", WIDE_WORDS),
    Column("vl", "VARCHAR(20) COLLATE latin1_swedish_ci", "text", WORDS),
    Column("bs", "VARBINARY(20)", "text", [word for word in WORDS if word.isascii()]),
    Column("en", "ENUM('b','a','12') COLLATE utf8mb4_bin", "text", quoted("a", "b", "12")),
    Column("se", "SET('a','b','c') COLLATE utf8mb4_bin", "text", quoted("", "a", "c,a", "a,b,c")),
    Column("da", "DATE", "date", DATES + quoted("1000-01-01", "9999-12-31")),
    Column("dt", "DATETIME(3)", "date", DATETIMES),
    Column("ts", "TIMESTAMP", "date", DATETIMES),
    Column("tm", "TIME(2)", "time", TIMES),
    Column("js", "JSON", "json", DOCUMENTS),
    Column("ye", "YEAR", "other", words("0 1901 1999 2024")),
    Column("bt", "BIT(10)", "other", words("0 1 65 1023")),
]

LITERALS = {
    "int": words("0 1 2 (-1) 3 10 255 (-7) 1000000007 9223372036854775807 18446744073709551615"),
    "small": words("0 1 2 3 5 (-1) (-2) 12 ti"),
    "decimal": words("0.0 1.0 0.5 (-0.5) 2.50 1.005 99.999 0.000001 123456789012345678901.5"),
    "real": words("0e0 1e0 0.5e0 (-2.5e0) 1e-3 1.5e10"),
    "text": WIDE_WORDS,
    "date": DATETIMES + [f"DATE{date}" for date in DATES] + [f"TIMESTAMP{text}" for text in DATETIMES[len(DATES) :]],
    "time": TIMES + [f"TIME{time}" for time in TIMES],
    "json": [f"CAST({document} AS JSON)" for document in DOCUMENTS],
    "bool": words("TRUE FALSE"),
    "pattern": quoted("%", "a%", "%b%", "_", "a_", "A%c", "%\\%", "s_", "_%_", ""),
    "regexp": quoted("a", "^a", "[a-c]+", "b|x", ".$", "\\d+", "(a)(b)?", "^.{2}$"),
    "path": quoted("$", "$.a", "$.b", "$[0]", "$[1]", "$[last]", "$.aa.a", "$.b[5]", "$[1][0]", "$.c"),
    "paths": quoted("$.*", "$[*]", "$**.a", "$[0 to 1]", "$.a", "$[last-1 to last]"),
    "format": quoted("%Y-%m-%d", "%a %b %D %j", "%H:%i:%s.%f", "%r %T", "%U %u %V %v %X %x", "%W %M %e %y %l%p %%"),
    "unit": words("MICROSECOND SECOND MINUTE HOUR DAY WEEK MONTH QUARTER YEAR"),
    "span": ["'1-2' YEAR_MONTH", "'1 2:3' DAY_MINUTE", "'-1:2.5' MINUTE_MICROSECOND", "'3' HOUR_SECOND", "1.5 SECOND"],
    "compare": words("= <> < <= > >= <=>"),
    "collation": words("utf8mb4_bin utf8mb4_general_ci utf8mb4_unicode_ci utf8mb4_unicode_520_ci utf8mb4_0900_ai_ci"),
}

# Values that are stored in every column, whether or not they suit it.
STORED = [
    *(value for column in COLUMNS for value in column.values),
    *words("128 256 -129 0.999 1e40 99 70 1900 240229 20240230 123045.678 x'41' b'101' 99999999.995"),
    *quoted(" 1 ", "1.5x", "x", "2024-02-30", "0000-00-00", "2024-00-10", "24-2-3 4:5", "20240229123456", "1 2:3"),
    *quoted("839:00:00", "12:60:00", "2024-01-01 00:00:00+05:30", "2038-01-19 03:14:08", "2024-01-01x", "b,x", "2"),
    *quoted("a" * 21, "a" + " " * 21, "[1,", "0"),
    *("DATE'2024-02-29'", "TIMESTAMP'2024-02-29 10:20:30.5'", "x'ff'"),
]


def column_definitions() -> str:
    return ", ".join(f"{column.name} {column.type} NULL" for column in COLUMNS)


def random_rows(rng: random.Random, count: int) -> str:
    return ", ".join(
        f"({row}, " + ", ".join(rng.choice([*column.values, "NULL"]) for column in COLUMNS) + ")"
        for row in range(count)
    )


@contextlib.contextmanager
def sample_database(port: int, name: str, statements: Iterable[str]) -> Iterator[Client]:
    """A connection, which gives values as bytes, to a database that lasts for a `with` block."""
    with Client(port, None, use_unicode=False, conv={}) as client:
        for step in ("DROP DATABASE IF EXISTS", "CREATE DATABASE", "USE"):
            client.execute(f"{step} {name}")
        for statement in [*SETTINGS, *statements]:
            client.execute(statement)
        yield client
        client.execute(f"DROP DATABASE {name}")


def setup_statements(seed: int) -> list[str]:
    definitions = column_definitions()
    keys = ", ".join(f"KEY ({column.name})" for column in COLUMNS if column.kind != "json")
    return [
        f"CREATE TABLE indexed (id INT PRIMARY KEY, {definitions}, {keys})",
        f"CREATE TABLE t (id INT PRIMARY KEY, {definitions})",
        f"CREATE TABLE stored_values (id INT PRIMARY KEY, {definitions})",
        f"INSERT INTO t VALUES {random_rows(random.Random(seed), ROW_COUNT)}",
        "INSERT INTO indexed SELECT * FROM t",
    ]
