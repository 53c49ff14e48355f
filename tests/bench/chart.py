"""Draw docs/performance.svg from the first table of docs/performance.md, whose third column is the ratio to Galera."""

from __future__ import annotations

import html
import itertools
import math
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs/performance.md"
LEFT, TOP, ROW_HEIGHT, PIXELS_PER_TIMES = 250, 40, 24, 80


def ratios() -> list[tuple[str, float]]:
    lines = itertools.dropwhile(lambda line: not line.startswith("|"), PAGE.read_text().splitlines())
    rows = [line.strip("| ").split(" | ") for line in itertools.takewhile(lambda line: line.startswith("|"), lines)]
    return [(cells[0], float(cells[2].strip("*x"))) for cells in rows[2:]]


def draw(bars: list[tuple[str, float]]) -> str:
    width = LEFT + PIXELS_PER_TIMES * math.ceil(max(ratio for _, ratio in bars) + 0.7)
    bottom = TOP + ROW_HEIGHT * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{bottom + 30}" '
        'font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="{LEFT}" y="22" font-weight="bold">Throughput, as a multiple of three-node Galera\'s</text>',
    ]
    for row, (name, ratio) in enumerate(bars):
        top, length = TOP + ROW_HEIGHT * row, round(PIXELS_PER_TIMES * ratio)
        colour = "#2b6cb0" if ratio >= 1 else "#c53030"
        parts.append(f'<text x="{LEFT - 8}" y="{top + 14}" text-anchor="end">{html.escape(name)}</text>')
        parts.append(f'<rect x="{LEFT}" y="{top}" width="{length}" height="18" fill="{colour}"/>')
        parts.append(f'<text x="{LEFT + max(length, PIXELS_PER_TIMES) + 6}" y="{top + 14}">{ratio:.1f}x</text>')
    parts.append(f'<path d="M{LEFT + PIXELS_PER_TIMES} {TOP - 4}V{bottom}" stroke="black" stroke-dasharray="3"/>')
    parts.append(f'<text x="{LEFT + PIXELS_PER_TIMES}" y="{bottom + 16}" text-anchor="middle">Galera</text>')
    return "\n".join([*parts, "</svg>\n"])


if __name__ == "__main__":
    PAGE.with_suffix(".svg").write_text(draw(ratios()))
