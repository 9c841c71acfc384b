"""Results as the table in docs/performance.md."""

from __future__ import annotations

import os
import re

import numpy as np

import gpuprim as gp
from benchmarks import peers
from benchmarks.measure import Goal, Result
from gpuprim import _core

PAGE = peers.ROOT / "docs/performance.md"
HEADER = "| row | work | gpuprim | measured | target | met | others |\n" + "|---" * 7 + "|"


def duration(seconds: float | None) -> str:
    if seconds is None or np.isnan(seconds):
        return "missing"
    number, unit = (seconds * 1e6, "µs") if seconds < 1e-4 else (seconds * 1e3, "ms")
    return f"{number:,.0f} {unit}" if number >= 100 else f"{number:.3g} {unit}"


def measured(goal: Goal, seconds: float) -> str:
    if goal.yardstick is None:
        return f"{goal.against} missing"
    ratio = goal.yardstick / seconds
    return (
        f"{ratio:.1%} of ceiling" if goal.against == "ceiling" else f"{ratio:.2f}x {goal.against}"
    )


def verdict(result: Result) -> str:
    met = [goal.yardstick / result.seconds >= goal.least for goal in result.goals if goal.yardstick]
    return "**no**" if not all(met) else "yes" if len(met) == len(result.goals) else "unknown"


def line(row: str, result: Result) -> str:
    cells = [
        row,
        result.work,
        duration(result.seconds),
        ", ".join(measured(goal, result.seconds) for goal in result.goals),
        ", ".join(
            f"{g.least:.0%}" if g.against == "ceiling" else f"{g.least:.3g}x" for g in result.goals
        ),
        verdict(result),
        ", ".join(f"{name} {duration(seconds)}" for name, seconds in result.peers.items()),
    ]
    return f"| {' | '.join(cells)} |"


def machine() -> str:
    facts = [
        _core.describe_device(None),
        f"{len(os.sched_getaffinity(0))} cores",
        f"NumPy {np.__version__}",
    ]
    if not gp.cuda_available():
        return ", ".join(facts) + "."
    for name in peers.MODULES:
        facts.append(f"{name} {getattr(peers.library(name), '__version__', 'missing')}")
    read, copy = (
        f"{rate / 1e9:,.0f} GB/s" if rate else "missing"
        for rate in map(peers.bandwidth, (False, True))
    )
    return f"{', '.join(facts)}.\nCeilings: read {read}, copy {copy}."


def write_page(part: str, table: str) -> None:
    between_markers = rf"(?s)(?<=<!-- {part} -->\n).*(?=\n<!-- end of {part} -->)"
    PAGE.write_text(re.sub(between_markers, lambda _: table, PAGE.read_text()))
