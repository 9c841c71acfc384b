"""Exact order statistics of one line that is in many chunks, in two passes.

The first takes regular samples of each sorted chunk, and merges them into a *summary* whose error
in rank is known. So the *bracket* that it gives for a rank can never miss, whatever the data. The
second counts the elements up to each end of a bracket, and keeps only those strictly within one.
Ties are therefore counted, and never moved.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

import gpuprim as gp
from gpuprim._array._operands import kind_of, local_device
from gpuprim.dask._graph import LEAST_FAN_IN

_LEAST_SAMPLES = 1024


class Census(NamedTuple):
    """What both passes must agree on."""

    length: int
    valid: int  # those that are not NaN
    checksum: int


class Summary(NamedTuple):
    """Of the elements up to any value, the samples count all but at most `error`."""

    census: Census
    samples: Any  # sorted, from the least element to the greatest
    weights: Any  # the elements that each stands for, of which it is the greatest
    error: int


class Brackets(NamedTuple):
    census: Census
    ranks: Any
    ends: Any  # sorted and distinct
    is_kept: Any  # for each end, whether a bracket covers the gap below it


class Tally(NamedTuple):
    census: Census
    negatives: int  # with -0.0, which a sort ties with 0.0, and a quantile puts first
    below: Any  # the number of elements, for each end
    up_to: Any
    between: Any  # the elements in the gaps that are kept, in any order


def sample_count(chunks: int, quantiles: int) -> int:
    """So many that all brackets together hold less than an average chunk. Each level of merging
    adds 1 / count of the line to the error, and a bracket is twice as wide as that."""
    levels = 2 + next(level for level in range(64) if LEAST_FAN_IN**level >= chunks)
    return max(2 * levels * chunks * quantiles, _LEAST_SAMPLES)


def _search(ordered: Any, values: Any, side: Any = "left") -> Any:
    return np.asarray(gp.searchsorted(ordered, values, side, device=local_device(ordered)))


def _sorted(chunk: Any, device: str | None) -> tuple[Any, Census]:
    """Without its NaNs."""
    ordered, kind = gp.sort(chunk, device=device), kind_of(chunk.dtype)
    if kind in "fmM":
        missing = np.array(np.nan if kind == "f" else "NaT", ordered.dtype)
        ordered = ordered[: int(_search(ordered, missing))]
    bits = gp.sum(ordered.view(f"u{ordered.itemsize}"), device=local_device(ordered))
    return ordered, Census(len(chunk), len(ordered), int(bits))


def _total(*censuses: Census) -> Census:
    return Census(*map(sum, zip(*censuses, strict=True)))


def _marks(valid: int, count: int) -> tuple[Any, int]:
    """Evenly spaced ranks, with the first and the last, and the most that lie between two."""
    stride = max(-(-valid // count), 1)
    return np.append(np.arange(0, valid - 1, stride), valid - 1)[:valid], stride - 1


def summary_of(chunk: Any, count: int, device: str | None) -> Summary:
    ordered, census = _sorted(chunk, device)
    ranks, error = _marks(census.valid, count)
    samples = np.asarray(gp.take(ordered, ranks, device=local_device(ordered)))
    return Summary(census, samples, np.diff(ranks, prepend=-1), error)


def merged(*summaries: Summary, count: int) -> Summary:
    census = _total(*(summary.census for summary in summaries))
    samples = np.concatenate([summary.samples for summary in summaries])
    order = gp.argsort(samples, device="cpu")
    counted = np.cumsum(np.concatenate([summary.weights for summary in summaries])[order])
    ranks, error = _marks(census.valid, count)
    kept = np.unique(np.searchsorted(counted, ranks, "right"))
    error += sum(summary.error for summary in summaries)
    return Summary(census, samples[order[kept]], np.diff(counted[kept], prepend=0), error)


def brackets_of(summary: Summary, ranks: Any) -> Brackets:
    """A rank of -1 is not looked for."""
    wanted, counted = ranks[ranks >= 0], np.cumsum(summary.weights)
    lows = summary.samples[np.searchsorted(counted, wanted - summary.error, "right")]
    highs = summary.samples[np.searchsorted(counted, wanted, "right")]
    ends = gp.unique(np.concatenate([lows, highs]), device="cpu")
    opened, closed = (
        np.bincount(_search(ends, side) + 1, None, len(ends) + 1) for side in (lows, highs)
    )
    return Brackets(summary.census, ranks, ends, np.cumsum(opened - closed)[:-1] > 0)


def tally_of(chunk: Any, brackets: Brackets, device: str | None) -> Tally:
    ordered, census = _sorted(chunk, device)
    below, up_to = (_search(ordered, brackets.ends, side) for side in ("left", "right"))
    gaps = np.flatnonzero(brackets.is_kept)
    sizes = below[gaps] - up_to[gaps - 1]
    places = np.arange(sizes.sum()) + np.repeat(below[gaps] - np.cumsum(sizes), sizes)
    near, negatives = local_device(ordered), 0
    if kind_of(ordered.dtype) == "f":
        negatives = int(gp.count_nonzero(gp.signbit(ordered, device=near), device=near))
    return Tally(census, negatives, below, up_to, np.asarray(gp.take(ordered, places, device=near)))


def added(*tallies: Tally) -> Tally:
    censuses, negatives, below, up_to, between = zip(*tallies, strict=True)
    return Tally(_total(*censuses), sum(negatives), sum(below), sum(up_to), np.concatenate(between))


def elements_at(brackets: Brackets, tally: Tally) -> Any:
    """In the shape of the ranks, with 0 for those of -1."""
    if tally.census != brackets.census:
        raise RuntimeError(
            "a quantile computes its input twice, and the chunks were different the second time: "
            "make their tasks repeatable, or pass the result of .persist()"
        )
    wanted = brackets.ranks[brackets.ranks >= 0]
    ends = np.searchsorted(tally.up_to, wanted, "right")
    found, short_by = brackets.ends[ends], tally.below[ends] - wanted
    kept_below = np.cumsum((tally.below - np.roll(tally.up_to, 1)) * brackets.is_kept)
    between, is_between = gp.sort(tally.between, device="cpu"), short_by > 0
    found[is_between] = between[(kept_below[ends] - short_by)[is_between]]
    if kind_of(found.dtype) == "f":
        found[found == 0] = np.where(wanted < tally.negatives, -0.0, 0.0)[found == 0]
    if found.dtype == bool:
        found = found.view(np.uint8) != 0  # any byte but 0 is true
    elements = np.zeros(brackets.ranks.shape, found.dtype)
    elements[brackets.ranks >= 0] = found
    return elements
