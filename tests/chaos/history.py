"""What the clients did and saw."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field
from typing import Any


class Outcome(str, enum.Enum):
    OK = "ok"
    FAILED = "failed"  # the server said so: it must have had no effect
    UNKNOWN = "unknown"  # the connection ended: it may take effect at any later time


@dataclass
class Operation:
    start: float
    end: float = float("inf")
    outcome: Outcome = Outcome.UNKNOWN
    steps: list[tuple[Any, ...]] = field(default_factory=list)  # a write is noted before it is sent, a read after
    error: str = ""


def steps_of(history: list[Operation], kind: str, *outcomes: Outcome) -> list[tuple[Any, ...]]:
    """The operation and the arguments of each such step."""
    return [(op, *step[1:]) for op in history if op.outcome in outcomes for step in op.steps if step[0] == kind]
