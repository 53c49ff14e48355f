"""Draws each workload's latency over time, with the faults behind it, as SVG."""

from __future__ import annotations

import html
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from chaos.history import Outcome
from chaos.workloads import Workload

LEFT, TOP, ROW_HEIGHT, ROW_GAP = 110, 190, 110, 25
WIDTH_MIN, PIXELS_PER_SECOND_MIN = 1000, 4
LATENCY_LABELS = {-3: "1 ms", -2: "10 ms", -1: "100 ms", 0: "1 s", 1: "10 s"}
LOWEST_POWER, HIGHEST_POWER = -3.7, 1.5
COLOURS = {Outcome.OK: "#2b6cb0", Outcome.FAILED: "#dd8800", Outcome.UNKNOWN: "#c53030"}


@dataclass
class Span:
    start: float
    end: float
    label: str


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" {attributes}>{html.escape(words)}</text>'


def draw_row(workload: Workload, top: int, width: float, scale: float) -> Iterator[str]:
    def y_of(power: float) -> int:
        share = (min(max(power, LOWEST_POWER), HIGHEST_POWER) - LOWEST_POWER) / (HIGHEST_POWER - LOWEST_POWER)
        return round(top + ROW_HEIGHT * (1 - share))

    yield text(5, top + ROW_HEIGHT / 2, workload.name, 'font-weight="bold"')
    for power, label in LATENCY_LABELS.items():
        yield f'<path d="M{LEFT} {y_of(power)}h{width:.0f}" stroke="#ccc"/>'
        yield text(LEFT - 5, y_of(power) + 4, label, 'text-anchor="end"')
    for outcome, colour in COLOURS.items():
        operations = (op for op in workload.history if op.outcome == outcome)
        dots = {(round(LEFT + op.start * scale), y_of(math.log10(op.end - op.start))) for op in operations}
        yield f'<path stroke="{colour}" stroke-width="2" d="' + "".join(f"M{x} {y}h2" for x, y in sorted(dots)) + '"/>'


def draw(workloads: Sequence[Workload], faults: Sequence[Span], seconds: float) -> str:
    width = max(WIDTH_MIN, seconds * PIXELS_PER_SECOND_MIN)
    scale = width / seconds
    bottom = TOP + len(workloads) * (ROW_HEIGHT + ROW_GAP)
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    parts += [text(5, 20 + 15 * i, outcome.value, f'fill="{c}"') for i, (outcome, c) in enumerate(COLOURS.items())]
    for fault in faults:
        x, length = LEFT + fault.start * scale, (fault.end - fault.start) * scale
        parts.append(f'<rect x="{x:.0f}" y="{TOP}" width="{length:.0f}" height="{bottom - TOP}" fill="#eee"/>')
        parts.append(text(x + 8, TOP - 5, fault.label, f'transform="rotate(-55 {x + 8:.0f} {TOP - 5})"'))
    for row, workload in enumerate(workloads):
        parts += draw_row(workload, TOP + row * (ROW_HEIGHT + ROW_GAP), width, scale)
    parts += [text(LEFT + second * scale, bottom + 15, f"{second} s") for second in range(0, int(seconds), 20)]
    size = f'width="{LEFT + width + 120:.0f}" height="{bottom + 25}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" font-size="11">{"".join(parts)}</svg>'
    )
