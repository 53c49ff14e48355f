"""Tells growth from the rise and fall of buffers."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20


@dataclass
class Gauge:
    unit: str
    slack: float  # the growth that passes: this much, and 3% more

    def trend(self, samples: Sequence[float]) -> tuple[float, float]:
        """The medians of the middle and the last third. The first is left for caches to fill."""
        third = len(samples) // 3
        return statistics.median(samples[-2 * third : -third]), statistics.median(samples[-third:])

    def has_grown(self, samples: Sequence[float]) -> bool:
        before, after = self.trend(samples)
        return after > before * 1.03 + self.slack


MEMORY = Gauge("MiB", 2)
FILES = Gauge("files", 20)


def tenths(samples: Sequence[float]) -> list[float]:
    return [statistics.median(samples[len(samples) * i // 10 : len(samples) * (i + 1) // 10 + 1]) for i in range(10)]


def heap_mib(pid: int) -> float:
    """Resident, without the mapped files that the system can take back."""
    fields = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(fields["RssAnon"].split()[0]) * 1024 / MIB


def open_files(pid: int) -> float:
    return len(list(Path(f"/proc/{pid}/fd").iterdir()))
