"""Draws random calls, checks each result, and lists the calls that a peer makes faster.

On a GPU the arrays are there, and the peers are CuPy and PyTorch. The CPU engine's peer is NumPy.
"""

from __future__ import annotations

import argparse
import itertools
import multiprocessing
import os
import statistics
import sys
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import NamedTuple

import gpuprim as gp
from benchmarks import report
from benchmarks.measure import Times
from benchmarks.sweep import trial
from benchmarks.sweep.calls import FAMILIES
from benchmarks.sweep.case import Case
from benchmarks.sweep.cliffs import CLIFFS
from benchmarks.sweep.draw import Draw


class Rules(NamedTuple):
    """The largest array, and the time allowed: `factor` times the peer's, and `grace` seconds."""

    most: int
    factor: float
    grace: float = 0
    threads: int | None = None


GPU, CPU = Rules(2**26, 1.15), Rules(10**7, 1.25, 3e-6, threads=2)
FEWEST = 1000


def drawn(seed: int, rules: Rules, only: list[str]) -> Iterator[tuple[str, Case]]:
    """A case depends on its name alone, so one can be run again without the others."""
    for number in itertools.count():
        draw = Draw(name := f"{seed}.{number}", FEWEST, rules.most)
        (family,) = draw.choices(list(FAMILIES), list(FAMILIES.values()))
        if not only or family.__name__ in only or name in only:
            case = family(draw)
            if rules is GPU or case.numpy:
                yield name, case


def vetted(cases: list[Case], device: str, rules: Rules) -> list[list[str] | str]:
    """Checks take far longer than timings, so all cores share them before anything is timed."""
    workers, spawn = min(len(os.sched_getaffinity(0)), 14), multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers, spawn, trial.prepare, (device, rules.threads)) as pool:
        return list(pool.map(trial.vet, cases))


def best_peer(times: Times) -> tuple[float, str]:
    return min((seconds or 0, name) for name, seconds in times.items() if name != "gpuprim")


def too_slow(times: Times, rules: Rules) -> bool:
    return (times["gpuprim"] or 0) > rules.factor * best_peer(times)[0] + rules.grace


def timed(case: Case, able: list[str], rules: Rules) -> Times:
    """A case that seems slow is timed again for longer, and that is the result."""
    run = trial.Trial(case)
    times = run.times(able, 1)
    return run.times([best_peer(times)[1]], 3) if too_slow(times, rules) else times


def options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.sweep", description=__doc__)
    families = " ".join(family.__name__ for family in FAMILIES)
    parser.add_argument(
        "only", nargs="*", help=f"'cliffs', a case such as 1.207, or any of {families}"
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--cases", type=int, default=300)
    parser.add_argument("--device", default=gp.devices()[0])
    parser.add_argument("--all", action="store_true", help="list every case")
    parser.add_argument("--write", action="store_true", help="update docs/performance.md")
    return parser.parse_args()


def chosen(given: argparse.Namespace, rules: Rules) -> dict[str, Case]:
    if given.only == ["cliffs"]:
        return {f"cliff {number}": case for number, case in enumerate(CLIFFS)}
    if unknown := {n for n in given.only if "." not in n} - {f.__name__ for f in FAMILIES}:
        sys.exit(f"there is no family {', '.join(sorted(unknown))}")
    if given.only and all("." in name for name in given.only):
        return dict(next(drawn(int(name.split(".")[0]), rules, [name])) for name in given.only)
    return dict(itertools.islice(drawn(given.seed, rules, given.only), given.cases))


def main() -> None:
    given = options()
    rules = CPU if given.device == "cpu" else GPU
    trial.prepare(given.device, rules.threads)
    cases, ratios, wrong, slow = chosen(given, rules), [], 0, 0
    lines = ["| case | call | gpuprim | the best peer | ratio |", "|---|---|---|---|---|"]
    verdicts = vetted(list(cases.values()), given.device, rules)
    for (name, case), verdict in zip(cases.items(), verdicts, strict=True):
        if isinstance(verdict, str):
            wrong += 1
            print(f"WRONG {name} {case}: {verdict}", flush=True)
        elif verdict:
            times = timed(case, verdict, rules)
            ours, (theirs, peer) = times["gpuprim"] or 0, best_peer(times)
            ratios.append(ours / theirs)
            slow += too_slow(times, rules)
            if given.all or too_slow(times, rules):
                cells = name, case, report.duration(ours), f"{peer} {report.duration(theirs)}"
                lines.append(f"| {' | '.join(map(str, cells))} | {ratios[-1]:.2f} |")
                print(lines[-1], flush=True)
    summary = (
        f"Of {len(cases)} cases, {wrong} are wrong and {len(ratios)} have a peer. "
        f"gpuprim is too slow in {slow}, and in the median case takes "
        f"{statistics.median(ratios or [0]):.2f} times the best peer's time."
    )
    print(summary)
    if given.write:
        part = "cliffs" if given.only == ["cliffs"] else "CPU sweep" if rules is CPU else "sweep"
        report.write_page(part, "\n".join([summary, *["", *lines] * (len(lines) > 2)]))
    sys.exit(wrong > 0)


if __name__ == "__main__":
    main()
