"""Prints figures as the rows of a Markdown table."""

from __future__ import annotations

import statistics
from collections.abc import Sequence


def print_row(cells: Sequence[str]) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_heading(names: Sequence[str]) -> None:
    """For `print_figures`, with Shoal's name first."""
    print_row(["", *names, *(f"{names[0]} / {rival}" for rival in names[1:])])
    print_row(["---"] * 2 * len(names))


def median_ratio(rounds: Sequence[Sequence[float]], rival: int) -> str:
    ratios = [figures[0] / figures[rival] for figures in rounds if figures[rival]]
    return f"{statistics.median(ratios):.2f}x" if ratios else ""


def print_figures(name: str, rounds: Sequence[Sequence[float]], digits: int = 0) -> None:
    """Each round has Shoal's figure, then each rival's. A ratio is taken within a round."""
    medians = [f"{statistics.median(figures):,.{digits}f}" for figures in zip(*rounds)]
    print_row([name, *medians, *(median_ratio(rounds, rival) for rival in range(1, len(medians)))])
