"""What every comparison shares: its options, and how it reports."""

from __future__ import annotations

import argparse
from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeVar

Setups = TypeVar("Setups")


@dataclass(frozen=True)
class Difference:
    text: str
    reason: str | None = None  # README.md has each


def option_parser(description: str | None, needs_mysql: bool = True) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--mysql", type=int, required=needs_mysql, metavar="PORT")
    parser.add_argument("--shoal", type=int, required=True, metavar="PORT")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--all", action="store_true", help="also show the differences that are explained")
    return parser


def report(differences: Iterable[Difference], trials: int, options: argparse.Namespace) -> int:
    """Returns the exit status."""
    reasons: Counter[str | None] = Counter()
    for difference in differences:
        reasons[difference.reason] += 1
        if difference.reason is None or options.all:
            print(f"[{difference.reason or 'unexplained'}] {difference.text}", flush=True)
    unexplained = reasons.pop(None, 0)
    print(f"seed {options.seed}: {unexplained} unexplained differences in {trials} trials; explained: {dict(reasons)}")
    return 1 if unexplained else 0


def compare_setups(
    description: str | None,
    trials_name: str,
    open_setups: Callable[[int, int | None, int], AbstractContextManager[Setups]],
    differences: Callable[[Setups, int, int, Counter[str]], Iterable[Difference]],
) -> int:
    """The main function of a comparison that needs no MySQL. Returns the exit status."""
    parser = option_parser(description, needs_mysql=False)
    parser.add_argument(f"--{trials_name}", dest="trials", type=int, default=1000, metavar="COUNT")
    options = parser.parse_args()
    outcomes: Counter[str] = Counter()
    with open_setups(options.shoal, options.mysql, options.seed) as setups:
        status = report(differences(setups, options.seed, options.trials, outcomes), options.trials, options)
    print(dict(outcomes))
    return status
