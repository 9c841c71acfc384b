"""The best few elements of each line."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

from gpuprim import _core, _reduce
from gpuprim._operands import Operands, empty_beside, nearby
from gpuprim._workspace import Workspace, axis_back, axis_last, pick

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike

# It is quicker to sort rows up to this length and arrays up to this size, than to select from them.
_LONGEST_SORTED, _MOST_SORTED = 256, 4096
# Groups pay when they are this wide, in an array of this size.
_LEAST_GROUP, _LEAST_GROUPED_SIZE = 8, 2**20


def _best(rows: Any, k: int, largest: bool, device: str | None) -> tuple[Any, Any]:
    with Workspace([rows], device, index_arrays=3) as space:
        rows = space.enter(rows)
        if rows.shape[-1] <= max(_LONGEST_SORTED, 2 * k) or rows.size <= _MOST_SORTED:
            values, indices = _core.order(rows, largest, None, True, True)
            values, indices = values[..., :k], indices[..., :k]
            # The start of one small row is dense already, and holds on to little.
            if rows.size != rows.shape[-1] or rows.size > _MOST_SORTED:
                values, indices = values.copy(), indices.copy()
        else:
            values, indices = _core.order(rows, largest, k, True, True)
            values, moves = _core.order(values, largest, None, True, True)
            indices = pick(indices, moves)
        return space.leave(values), space.leave(indices)


def _best_by_groups(rows: Any, k: int, width: int, largest: bool, device: str) -> tuple[Any, Any]:
    """Cuts each row into groups. The best k elements lie in the k groups with the best leaders, or
    in the ragged end, so the whole row is read only once, whatever its values."""
    (count, length), near = rows.shape, nearby(rows)
    whole = length // width
    groups = rows[:, : whole * width].reshape(count, whole, width)
    leaders = (_reduce.max if largest else _reduce.nanmin)(groups, 2, device=device)
    with Workspace([leaders], device, index_arrays=1) as space:
        chosen = space.leave(_core.order(space.enter(leaders), largest, k, True, True)[1])
    kept = _core.take(chosen.reshape(count, k, 1), groups, 0, near).reshape(count, k * width)
    if whole * width < length:
        kept, chosen = _joined(kept, rows[:, whole * width :]), _joined(chosen, whole)
    values, places = _best(kept, k, largest, device)
    indices = pick(chosen, _core.ufunc("floor_divide", None, near, places, width))
    _core.ufunc("multiply", indices, near, indices, width)
    _core.ufunc("remainder", places, near, places, width)
    return values, _core.ufunc("add", indices, near, indices, places)


def _joined(left: Any, right: Any) -> Any:
    count, length = left.shape
    extra = 1 if isinstance(right, int) else right.shape[1]
    both = empty_beside(left, (count, length + extra), left.dtype)
    both[:, :length], both[:, length:] = left, right
    return both


def topk(
    a: ArrayLike,
    k: int,
    axis: int | None = -1,
    *,
    largest: bool = True,
    device: str | None = None,
) -> tuple[Any, Any]:
    """The k largest or smallest elements along an axis, best first, and their indices.

    These are the first k of a stable sort: NaNs are largest, and the earlier of two ties is better.
    It does not wait for the GPU, and its bits are the same everywhere.

    >>> gp.topk([3, 9, 4, 9], 3)
    (array([9, 9, 4]), array([1, 3, 2]))
    """
    k, largest = operator.index(k), bool(largest)
    with Operands(a) as (array,):
        lines, axis = axis_last(array, axis)
        *others, length = lines.shape
        if not 0 <= k <= length:
            raise ValueError(f"k must be from 0 to the axis's size, {length}, but it is {k}")
        width = 1 << (length // k).bit_length() // 2 if k > 0 else 0
        if width >= _LEAST_GROUP and length > _LONGEST_SORTED and lines.size >= _LEAST_GROUPED_SIZE:
            rows, device = lines.reshape(-1, length), _core.sorting_device(array, device)
            lists = _best_by_groups(rows, k, width, largest, device)
            values, indices = (part.reshape(*others, k) for part in lists)
        else:
            values, indices = _best(lines, k, largest, device)
        return axis_back(values, axis), axis_back(indices, axis)
