"""The checkers against histories with known faults, and a short run of the real thing."""

import os
import subprocess
from pathlib import Path

import pytest

from chaos import checkers
from chaos.history import Operation, Outcome
from harness.cluster import PROGRAMS


def ok(start, end, *steps):
    return Operation(start, end, Outcome.OK, list(steps))


def failed(start, end, *steps, error="1213 Deadlock"):
    return Operation(start, end, Outcome.FAILED, list(steps), error)


def unknown(start, end, *steps):
    return Operation(start, end, Outcome.UNKNOWN, list(steps))


def swapped(start, end, version, token):
    return ok(start, end, ("swap", version, token), ("swapped", version, token))


def inserted(id, token):
    return ok(0, 1, ("insert", token), ("got", id, token))


def check_bank(history):
    return checkers.check_bank(history, 2, 10)


def check_errors(history):
    return checkers.check_errors(history, checkers.ERRORS_OF_FAULTS)


A1, B2, A2 = ("append", "a", 1), ("append", "b", 2), ("append", "a", 2)
LAST = ok(8, 9, ("list", "a", [1]), ("list", "b", [2]))
LISTS, REGISTER, INSERTS = checkers.check_lists, checkers.check_register, checkers.check_inserts

# name: the checker, a word of its complaint or None, the history
CASES = {
    "write skew is allowed": (LISTS, None, [ok(0, 2, ("list", "b", []), A1), ok(0, 2, ("list", "a", []), B2), LAST]),
    "late commit": (LISTS, None, [unknown(0, 1, A1, B2), ok(2, 3, ("list", "a", [])), LAST]),
    "read skew": (LISTS, "cycle", [ok(0, 3, A1, B2), ok(1, 2, ("list", "a", []), ("list", "b", [2])), LAST]),
    "stale read": (LISTS, "cycle", [ok(0, 1, A1, B2), ok(2, 3, ("list", "a", [])), LAST]),
    "lost update": (LISTS, "cycle", [ok(0, 3, A1), ok(0, 3, ("list", "a", []), A2), ok(8, 9, ("list", "a", [1, 2]))]),
    "long fork": (
        LISTS,
        "cycle",
        [
            ok(0, 3, A1),
            ok(0, 3, B2),
            ok(1, 2, ("list", "a", [1]), ("list", "b", [])),
            ok(1, 2, ("list", "a", []), ("list", "b", [2])),
            LAST,
        ],
    ),
    "list is gone": (LISTS, "cycle", [ok(0, 1, A1), ok(2, 3, ("list", "a", [1])), ok(8, 9, ("list", "a", []))]),
    "half a commit": (LISTS, "lost", [unknown(0, 1, A1, B2), ok(8, 9, ("list", "a", [1]))]),
    "failed append shows": (LISTS, "failed", [failed(0, 1, A1), ok(0, 1, B2), LAST]),
    "append runs twice": (LISTS, "twice", [ok(0, 1, A1), ok(8, 9, ("list", "a", [1, 1]))]),
    "read during a swap": (REGISTER, None, [swapped(0, 3, 1, 7), ok(1, 2, ("read", 0, 0)), ok(4, 5, ("read", 1, 7))]),
    "stale register": (REGISTER, "after", [swapped(0, 1, 1, 7), ok(2, 3, ("read", 0, 0))]),
    "two winners": (REGISTER, "two values", [swapped(0, 1, 1, 7), swapped(0, 1, 1, 8)]),
    "failed swap shows": (REGISTER, "not been written", [failed(0, 1, ("swap", 1, 7)), ok(2, 3, ("read", 1, 7))]),
    "swap misses alone": (REGISTER, "missed", [ok(0, 1, ("swap", 1, 7), ("missed", 1, 7))]),
    "unknown insert": (
        INSERTS,
        None,
        [inserted(1, 7), unknown(0, 1, ("insert", 8)), ok(2, 3, ("rows", [(1, 7), (2, 8)]))],
    ),
    "lost row": (INSERTS, "lost", [inserted(1, 7), ok(2, 3, ("rows", []))]),
    "repeated id": (INSERTS, "given twice", [inserted(1, 7), inserted(1, 8), ok(2, 3, ("rows", [(1, 8)]))]),
    "failed insert shows": (INSERTS, "failed", [failed(0, 1, ("insert", 7)), ok(2, 3, ("rows", [(1, 7)]))]),
    "money moves": (check_bank, None, [ok(0, 1, ("balances", [3, 7]))]),
    "money appears": (check_bank, "balances", [ok(0, 1, ("balances", [4, 7]))]),
    "a deadlock": (check_errors, None, [failed(0, 1, ("insert", 7))]),
    "repeated id is refused": (check_errors, "1062", [failed(0, 1, ("insert", 7), error="1062 Duplicate entry")]),
    "index is never read": (checkers.check_index, "never", [ok(0, 1)]),
    "index lacks a row": (checkers.check_index, "differed", [ok(0, 1, ("both ways", [(1, 2)], []))]),
}


@pytest.mark.parametrize("name", CASES)
def test_checker(name):
    checker, complaint, history = CASES[name]
    problems = list(checker(history))
    assert complaint in problems[0] if complaint else problems == []


def test_short_run(tmp_path):
    command = [Path(__file__).with_name("run"), "--seconds", "25", "--out", tmp_path / "out"]
    done = subprocess.run(command, env={**os.environ, "SHOAL_PROGRAMS": str(PROGRAMS)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "<svg" in (tmp_path / "out/timeline.svg").read_text()
