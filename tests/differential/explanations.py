"""The differences that are meant, or that are MySQL's faults. README.md has a row for each name."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from differential.expressions import Expression

COLLATION_ERRORS = ("error 1267", "error 1270", "error 1271")
# Of a value that does not suit its column, and of a row that breaks a rule.
VALUE_ERRORS = {f"error {code}" for code in (1048, 1264, 1265, 1292, 1366, 1406, 3140, 3144)}
ROW_ERRORS = VALUE_ERRORS | {"error 1062", "error 3819"}
LOOSE_TYPES = [{"integer", "NEWDECIMAL(0)"}, {"TIME(6)", "TIME(0)"}]
TIME_TEXT = re.compile(r"'-?\d+:\d\d:\d\d(\.\d+)?'")


@dataclass(frozen=True)
class Case:
    """The smallest expression on which the servers differ. An answer is an error, or a type and then values."""

    expression: Expression
    theirs: list[str]
    ours: list[str]
    their_warnings: list[str]
    our_warnings: list[str]
    ask_mysql: Callable[[Expression], list[str]]
    with_stored_arguments: list[str]  # MySQL's answer

    def has(self, pattern: str) -> bool:
        return re.search(pattern, self.expression.sql) is not None

    def is_call_of(self, pattern: str) -> bool:
        return re.search(pattern, self.expression.template) is not None

    def values_agree(self, are_alike: Callable[[str, str], bool]) -> bool:
        pairs = list(zip(self.theirs, self.ours))
        return len(pairs) > 1 and self.theirs[0] == self.ours[0] and all(a == b or are_alike(a, b) for a, b in pairs)


def inner_calls(expression: Expression) -> list[Expression]:
    return [call for part in expression.parts if part.template for call in (part, *inner_calls(part))]


def an_argument_fails(case: Case) -> bool:
    errors = [answer for answer in (case.theirs, case.ours) if answer[0].startswith("error")]
    return any(case.ask_mysql(call) in errors for call in inner_calls(case.expression))


def documents_are_close(a: Any, b: Any) -> bool:
    if isinstance(a, dict) and isinstance(b, dict):
        return list(a) == list(b) and documents_are_close(list(a.values()), list(b.values()))
    if isinstance(a, list) and isinstance(b, list):
        return len(a) == len(b) and all(map(documents_are_close, a, b))
    if isinstance(a, Decimal) and isinstance(b, Decimal):
        return abs(a - b) < Decimal("1e-9")
    return type(a) is type(b) and a == b


def json_differs_in_digits(a: str, b: str) -> bool:
    if "NULL" in (a, b):
        return False
    return documents_are_close(*(json.loads(text, parse_float=Decimal, parse_int=Decimal) for text in (a, b)))


def is_rounded_form(shown: str, fuller: str) -> bool:
    """No division shows fewer than four digits."""
    return "NULL" not in (shown, fuller) and math.isclose(Decimal(shown) - Decimal(fuller), 0, abs_tol=0.00005)


def without_blob_layout(text: str) -> str:
    return re.sub(r'base64:type\d+:([^"]*)', lambda blob: blob[1].replace("\\n", ""), text)


def mixes_bin_collations(case: Case) -> bool:
    is_refused = bool({case.theirs[0], case.ours[0]} & set(COLLATION_ERRORS))
    return case.has("JSON_VALUE") and (is_refused or case.is_call_of("^(LEAST|GREATEST)"))


def is_same_double(a: str, b: str) -> bool:
    return "NULL" not in (a, b) and float(a).hex() == float(b).hex()


def has_bytes_that_are_no_text(case: Case) -> bool:
    if not case.has(r"UNHEX|FROM_BASE64|UNCOMPRESS|AS BINARY|\bbs\b"):
        return False
    is_refused = "error 3854" in (case.theirs[0], case.ours[0]) or (case.ours == ["error 1267"] and case.has("UNHEX"))
    is_matched = case.is_call_of("REGEXP") and any("\\x" in value for value in case.ours)
    return is_refused or is_matched or any("character string" in warning for warning in case.our_warnings)


def counts_bytes_of_latin1(case: Case) -> bool:
    has_wide_letter = not "".join([case.expression.sql, *case.theirs, *case.ours]).isascii()
    return case.has(r"\bvl\b") and (
        case.is_call_of("FIND_IN_SET") or (case.has(r"AS BINARY|\bbs\b") and has_wide_letter)
    )


def follows_from_a_length(case: Case) -> bool:
    """REGEXP refuses a VARBINARY beside text, but not a BLOB."""
    if "error 3995" in (case.theirs[0], case.ours[0]):
        return bool(case.expression.parts[0].template)
    return case.theirs[1:] == case.ours[1:] and {case.theirs[0], case.ours[0]} in LOOSE_TYPES


EXPRESSION_RULES: dict[str, Callable[[Case], bool]] = {
    "order-of-evaluation": an_argument_fails,
    "argument-not-as-shown": lambda c: c.with_stored_arguments[1:] == c.ours[1:] != c.theirs[1:] and len(c.ours) > 1,
    "latin1-mix": lambda c: c.theirs[0] in COLLATION_ERRORS and c.has(r"\bvl\b"),
    "latin1-bytes": counts_bytes_of_latin1,
    "signed-year": lambda c: any(part.template == "YEAR({date})" for part in inner_calls(c.expression))
    and (c.theirs[0] == "error 1690" or c.theirs[1:] == c.ours[1:] or c.is_call_of("JSON_TYPE")),
    "decimal-in-json": lambda c: c.theirs[0] == "JSON" and c.values_agree(json_differs_in_digits),
    "branch-scale": lambda c: c.is_call_of(r"^(IF|CASE|COALESCE)")
    and c.theirs[0].startswith("NEWDECIMAL")
    and c.values_agree(is_rounded_form),
    "time-with-string": lambda c: c.is_call_of(r" IN |\{compare\}")
    and any(TIME_TEXT.fullmatch(part.sql) for part in c.expression.parts),
    "time-in-list": lambda c: c.is_call_of(" IN ") and c.has(r"^\(TIME'|^\(tm "),
    "malformed-moment": lambda c: any(re.search("ncorrect (date|time|datetime) value", w) for w in c.their_warnings),
    "greatest-unsigned": lambda c: c.is_call_of(r" IN |^CASE i|AS TIME")
    and any(str(2**64 - 1) in c.ask_mysql(part) for part in c.expression.parts),
    "two-bin-collations": mixes_bin_collations,
    "malformed-bytes": has_bytes_that_are_no_text,
    "regexp-on-blob": lambda c: c.is_call_of("REGEXP")
    and c.values_agree(lambda a, b: a == b.encode().decode("cp1252", "replace")),
    "member-through-branch": lambda c: c.theirs[0] == "DOUBLE"
    and any(re.match(r"(IF|CASE).*\b(en|se)\b", part.sql) for part in c.expression.parts),
    "loose-length": follows_from_a_length,
    "zero-date": lambda c: any("0000-00-00" in c.ask_mysql(call) for call in inner_calls(c.expression)),
    "blob-in-json": lambda c: c.values_agree(lambda a, b: without_blob_layout(a) == without_blob_layout(b)),
    "same-double": lambda c: c.theirs[0] == "DOUBLE" and c.values_agree(is_same_double),
    "set-shortcut": lambda c: c.is_call_of("FIND_IN_SET") and c.has(r"^FIND_IN_SET\(.*'A'.*, se\)$"),
    "empty-locate": lambda c: c.is_call_of(r"^LOCATE") and "''" in c.ask_mysql(c.expression.parts[0]),
    "negative-zero": lambda c: c.values_agree(lambda a, b: a == f"-{b}" and not b.strip("0:.")),
}


def explain_expression(case: Case) -> str | None:
    return next((name for name, applies in EXPRESSION_RULES.items() if applies(case)), None)


def explain_query(query: str, theirs: Collection[str]) -> str | None:
    if re.search(r"\.ub\b[^«»]* IN \([^«»]*\(-1\)", query):
        return "greatest-unsigned"
    if re.search(r"[<>]=? -0\.0000000001»", query):
        return "rounded-constant"
    return "range-below-zero" if "error 1690" in theirs and "RANGE BETWEEN 2 PRECEDING" in query else None


def explain_store(value: str, theirs: list[str], ours: list[str]) -> str | None:
    """Each answer has the error or the warnings, and then what was stored."""

    def essence(answer: list[str]) -> set[str]:
        return {line.replace("warning 1265", "warning 1264") for line in answer} - {"warning 4095", "warning 4096"}

    drops_shifted_time = value.endswith("+05:30'") and ours == [ours[0], *theirs] and ours[0].startswith("warning")
    if essence(theirs) == essence(ours) or drops_shifted_time:
        return "choice-of-warning"
    return "exponent-as-time" if value == "'1e2'" and theirs == ["00:00:00.00"] else None


def explain_write(theirs: list[str], ours: list[str]) -> str | None:
    """Each outcome has the error or the affected rows, and then the table's cells."""
    is_refused_by_both = theirs[0] in ROW_ERRORS and ours[0] in VALUE_ERRORS and theirs[1:] == ours[1:]
    return "first-bad-row" if is_refused_by_both else None
