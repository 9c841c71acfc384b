"""The calls that the sweep draws from. Each function draws one case of a family."""

from __future__ import annotations

from collections.abc import Callable

from benchmarks.sweep.calls import building, elementwise, folds, indexing, orderings, products
from benchmarks.sweep.case import Case
from benchmarks.sweep.draw import Draw

Family = Callable[[Draw], Case]

# How often each family is drawn.
FAMILIES: dict[Family, float] = {
    folds.reduction: 8,
    folds.reduction_with_nans: 2,
    folds.position: 2,
    folds.weighted_reduction: 1,
    folds.exponential: 2,
    folds.scan: 3,
    elementwise.ufunc: 6,
    elementwise.other_elementwise: 3,
    indexing.compaction: 2,
    indexing.gather: 3,
    indexing.scatter: 2,
    indexing.counting: 2,
    indexing.lookup: 2,
    orderings.ordering: 3,
    orderings.order_statistic: 2,
    orderings.sets: 2,
    building.rearrangement: 2,
    products.product: 2,
    building.creation: 1,
    folds.segments: 1,
    folds.groups: 1,
    folds.windows: 1,
    indexing.bits_and_coordinates: 1,
    elementwise.rare_elementwise: 0.3,
    indexing.put: 0.5,
    products.contraction: 1,
    building.creation_from_arrays: 0.5,
    building.random_numbers: 1,
}
