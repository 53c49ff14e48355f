"""Random typed expressions. In a template, {kind} stands for an expression of that kind.

The templates keep clear of MySQL's own faults, which README.md lists.
"""

from __future__ import annotations

import random
import re
from dataclasses import dataclass

from differential.samples import COLUMNS, LITERALS, STORED

SLOT = re.compile(r"\{([a-z]+)\}")
VALUE_KINDS = ["int", "decimal", "real", "text", "date", "time", "json", "bool"]
UNIONS = {
    "number": ["int", "decimal", "real"],
    "exact": ["int", "decimal"],
    "any": VALUE_KINDS,
    "item": [kind for kind in VALUE_KINDS if kind != "time"],
}

# {same} is the kind that is asked for.
CHOICES = """
    IF({bool}, {same}, {same}); COALESCE({same}, {same}); IFNULL({same}, {same})
    CASE WHEN {bool} THEN {same} END; CASE i WHEN {small} THEN {same} ELSE {same} END
"""
EXTREMES = "GREATEST({same}, {same}); LEAST({same}, {same}, {same})"

# In a comparison, {one} is one kind throughout.
TEMPLATES = {
    "bool": """
        ({one} {compare} {one}); ({one} {compare} {one}); ({number} {compare} {number}); ({text} {compare} {number})
        ({one} IN ({one}, {one}, {one})); ({number} NOT IN ({number}, {number})); ({any} IS NULL)
        ({int} IN (1, 2, 3, 5, 7, 10, 100, 255, {int})); ({number} BETWEEN {number} AND {number})
        ({text} BETWEEN {text} AND {text}); ({date} BETWEEN {date} AND {date}); ({text} LIKE {pattern})
        ({bool} AND {bool}); ({bool} OR {bool}); ({bool} XOR {bool}); (NOT {bool}); ({number} IS TRUE)
        ({text} REGEXP {regexp}); JSON_CONTAINS({json}, {json}); JSON_OVERLAPS({json}, {json}); JSON_VALID({text})
        JSON_CONTAINS_PATH({json}, 'one', {paths}, {path}); ({int} MEMBER OF ({json}))
        ({text} SOUNDS LIKE {text}); IS_IPV4({text}); REGEXP_LIKE({text}, {regexp}, 'i'); ({number} IS NOT FALSE)
        (({int}, {text}) {compare} ({int}, {text})); ({text} NOT LIKE {text} ESCAPE 'b')
    """,
    "int": """
        ({int} + {int}); ({int} - {int}); ({int} * {int}); ({number} DIV {number}); ({int} % {int}); (- {int})
        ABS({int}); SIGN({number}); FLOOR({exact}); CEIL({exact}); ROUND({int}, {small}); TRUNCATE({int}, {small})
        ({int} & {int}); ({int} | {int}); ({int} ^ {int}); (~ {int}); ({int} << {small}); ({int} >> {small})
        BIT_COUNT({int}); CAST({any} AS SIGNED); CAST({int} AS UNSIGNED); LENGTH({any}); CHAR_LENGTH({text})
        ASCII({text}); ORD({text}); LOCATE({text}, {text}); LOCATE({text}, {text}, {small}); INSTR({text}, {text})
        STRCMP({text}, {text}); FIELD({text}, {text}, {text}); FIND_IN_SET({text}, {text}); CRC32({text})
        INTERVAL({number}, 1, 10, 100); MONTH({date}); DAY({date}); DAYOFWEEK({date}); DAYOFYEAR({date})
        YEAR({date}); QUARTER({date}); WEEK({date}, {small}); YEARWEEK({date}, {small}); WEEKDAY({date})
        TO_DAYS({date}); TO_SECONDS({date}); DATEDIFF({date}, {date}); HOUR({time}); MINUTE({date})
        MICROSECOND({time}); TIME_TO_SEC({time}); EXTRACT({unit} FROM {date}); EXTRACT(HOUR_SECOND FROM {time})
        TIMESTAMPDIFF({unit}, {date}, {date}); JSON_LENGTH({json}); JSON_LENGTH({json}, {path}); JSON_DEPTH({json})
        REGEXP_INSTR({text}, {regexp}); NULLIF({int}, {number}); BIT_LENGTH({text}); WEEKOFYEAR({date}); SECOND({time})
        PERIOD_ADD(202402, {small}); JSON_VALUE({json}, {path} RETURNING SIGNED); INET_ATON({text})
    """,
    "decimal": """
        ({decimal} + {exact}); ({exact} - {decimal}); ({decimal} * {exact}); ({exact} / {exact}); (- {decimal})
        ({decimal} % {exact}); ABS({decimal}); ROUND({decimal}); ROUND({decimal}, {small}); UNIX_TIMESTAMP({date})
        TRUNCATE({decimal}, {small}); CAST({any} AS DECIMAL(12,3)); CAST({number} AS DECIMAL(40,20)); ({date} + 0.0)
    """,
    "real": """
        ({real} + {number}); ({number} - {real}); ({real} * {number}); ({number} / {real}); ({real} % {number})
        (- {real}); ({text} + {number}); ABS({real}); ROUND({real}); ROUND({real}, {small}); FLOOR({real})
        TRUNCATE({real}, {small}); SQRT({number}); POW({number}, {small}); LN({number}); CAST({any} AS DOUBLE)
        CAST({number} AS FLOAT); EXP({small}); LOG10({number}); LOG({small}, {number}); ATAN({number}); DEGREES({real})
    """,
    "text": """
        CONCAT({text}, {any}); CONCAT_WS({text}, {text}, {text}); LEFT({text}, {small}); RIGHT({text}, {small})
        SUBSTRING({text}, {small}); SUBSTRING({text}, {small}, {small}); SUBSTRING_INDEX({text}, {text}, {small})
        TRIM({text}); TRIM(LEADING {text} FROM {text}); RTRIM({text}); LPAD({text}, {small}, {text}); UPPER({text})
        RPAD({text}, {small}, {text}); REPEAT({text}, {small}); REPLACE({text}, {text}, {text}); REVERSE({text})
        LOWER({text}); INSERT({text}, {small}, {small}, {text}); ELT({small}, {text}, {text}); QUOTE({text})
        MAKE_SET({small}, {text}, {text}); HEX({text}); HEX({int}); BIN({int}); CONV({text}, 16, {small}); MD5({text})
        TO_BASE64({text}); FORMAT({number}, {small}); CAST({any} AS CHAR); CAST({text} AS CHAR(2)); SPACE({small})
        CAST({text} AS BINARY(3)); (CONVERT({text} USING utf8mb4) COLLATE {collation}); SHA2({text}, 256)
        DATE_FORMAT({date}, {format}); TIME_FORMAT({time}, {format}); MONTHNAME({date}); DAYNAME({date})
        JSON_UNQUOTE({json}); JSON_TYPE({json}); JSON_QUOTE({text}); JSON_PRETTY({json})
        REGEXP_REPLACE({text}, {regexp}, '<$0>'); REGEXP_SUBSTR({text}, {regexp}); NULLIF({text}, {text})
        JSON_VALUE({json}, {path}); OCT({int}); UNHEX({text}); FROM_BASE64({text}); SHA1({text}); SOUNDEX({text})
        EXPORT_SET({int}, {text}, {text}, ',', {small}); INET_NTOA({int}); UNCOMPRESS(COMPRESS({text})); LTRIM({text})
    """,
    "date": """
        ({date} + INTERVAL {small} {unit}); ({date} - INTERVAL {small} {unit}); ({date} + INTERVAL {span})
        DATE({date}); LAST_DAY({date}); CAST({date} AS DATETIME); CAST({date} AS DATETIME(2)); CAST({text} AS DATE)
        CAST({int} AS DATE); ADDTIME({date}, {time}); TIMESTAMP({date}, {time}); FROM_UNIXTIME({exact})
        MAKEDATE(2024, {int}); CONVERT_TZ({date}, '+00:00', '-03:30'); FROM_DAYS({int}); SUBTIME({date}, {time})
        TIMESTAMPADD({unit}, {small}, {date}); ADDDATE({date}, {small})
        STR_TO_DATE(DATE_FORMAT({date}, '%d %b %Y %r'), '%d %b %Y %r')
    """,
    "time": """
        TIME({date}); CAST({time} AS TIME); CAST({text} AS TIME(1)); CAST({decimal} AS TIME(3)); SEC_TO_TIME({exact})
        ADDTIME({time}, {time}); SUBTIME({time}, {time}); TIMEDIFF({time}, {time}); MAKETIME({small}, {small}, 1.5)
    """,
    "json": """
        JSON_ARRAY({item}, {item}); JSON_OBJECT('a', {item}, 'bb', {item}); JSON_EXTRACT({json}, {path})
        JSON_EXTRACT({json}, {paths}); JSON_SET({json}, {path}, {item}); JSON_INSERT({json}, {path}, {int})
        JSON_REPLACE({json}, {path}, {text}); JSON_REMOVE({json}, {path}); JSON_KEYS({json}); CAST({number} AS JSON)
        JSON_ARRAY_APPEND({json}, {path}, {json}); JSON_ARRAY_INSERT({json}, {path}, {int})
        JSON_MERGE_PATCH({json}, {json}); JSON_MERGE_PRESERVE({json}, {json}); JSON_SEARCH({json}, 'all', {pattern})
    """,
}

AGGREGATES = """
    COUNT({any}); SUM({exact}); AVG({exact}); MIN({number}); MAX({date}); MIN({time}); BIT_OR({int}); BIT_XOR({int})
    COUNT(DISTINCT {text}); GROUP_CONCAT({text} ORDER BY id); BIT_AND({int}); SUM(DISTINCT {exact})
"""


def split(templates: str) -> list[str]:
    return [template.strip() for template in re.split(r"[;\n]", templates) if template.strip()]


@dataclass(frozen=True)
class Expression:
    sql: str
    template: str = ""
    parts: tuple[Expression, ...] = ()


class Generator:
    def __init__(self, seed: int, mixing: float) -> None:
        """`mixing` is the chance that an argument is of another kind than its place asks for."""
        self.rng = random.Random(seed)
        self.mixing = mixing

    def query_item(self, depth: int) -> Expression:
        if self.rng.random() < 0.03:
            return self.fill(self.rng.choice(split(AGGREGATES)), "any", depth)
        return self.call(self.rng.choice(VALUE_KINDS), depth)

    def range_condition(self) -> tuple[str, str]:
        """A column, and a condition on it that an index may serve."""
        column = self.rng.choice([column for column in COLUMNS if column.kind != "json"])
        first, second = (self.rng.choice(column.values if self.rng.random() < 0.6 else STORED) for _ in range(2))
        tests = [f"{operator} {first}" for operator in LITERALS["compare"]]
        tests += [f"BETWEEN {first} AND {second}", f"IN ({first}, {second})", f"LIKE CONCAT(LEFT({first}, 2), '%')"]
        return column.name, f"{column.name} {self.rng.choice(tests)}"

    def call(self, kind: str, depth: int) -> Expression:
        generic = split(CHOICES) + ([] if kind == "json" else split(EXTREMES))
        return self.fill(self.rng.choice(generic if self.rng.random() < 0.15 else split(TEMPLATES[kind])), kind, depth)

    def fill(self, template: str, kind: str, depth: int) -> Expression:
        kinds = {"same": kind, "one": self.rng.choice(VALUE_KINDS)}
        parts = []

        def fill_slot(slot: re.Match[str]) -> str:
            parts.append(self.argument(kinds.get(slot[1], slot[1]), depth - 1))
            return parts[-1].sql

        return Expression(SLOT.sub(fill_slot, template), template, tuple(parts))

    def argument(self, kind: str, depth: int) -> Expression:
        kind = self.rng.choice(UNIONS.get(kind, [kind]))
        if kind not in VALUE_KINDS:
            return Expression(self.rng.choice(LITERALS[kind]))
        if self.rng.random() < self.mixing:
            kind = self.rng.choice([*VALUE_KINDS, "other"])
        if kind != "other" and depth > 0 and self.rng.random() < 0.5:
            return self.call(kind, depth)
        columns = [column.name for column in COLUMNS if column.kind == kind]
        if self.rng.random() < 0.02:
            return Expression("NULL")
        return Expression(
            self.rng.choice(columns if columns and self.rng.random() < 0.6 else LITERALS.get(kind, columns))
        )
