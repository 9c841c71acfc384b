"""Between flat indices and coordinates."""

from __future__ import annotations

import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from gpuprim import _core
from gpuprim._array._operands import as_result
from gpuprim._ops._take import mode_number

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike

_MOST_AXES = 64


def _sizes_of(shape: Any) -> tuple[int, ...]:
    is_sequence = type(shape) is tuple or (
        isinstance(shape, Iterable) and getattr(shape, "ndim", 1) > 0
    )
    sizes = tuple(map(operator.index, shape if is_sequence else [shape]))
    if len(sizes) > _MOST_AXES or (sizes and (min(sizes) < 0 or max(sizes) >= 2**63)):
        raise ValueError(f"a shape has up to {_MOST_AXES} sizes from 0 to 2**63 - 1, not {sizes}")
    return sizes


def _is_c_order(order: str | None) -> bool:
    if order not in (None, "C", "F", "c", "f"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return order not in ("F", "f")


def ravel_multi_index(
    multi_index: Any, dims: Any, mode: Any = "raise", order: str = "C", *, device: str | None = None
) -> Any:
    """The flat index of each point in an array of shape `dims`, as `np.ravel_multi_index`.

    `multi_index` has an array of coordinates for each axis, and `mode` may have a mode for each.
    "raise" waits to check them, and refuses negative ones. "clip" and "wrap" do not wait.

    >>> gp.ravel_multi_index(([0, 2], [1, 3]), (3, 4))
    array([ 1, 11])
    """
    sizes = _sizes_of(dims)
    modes = mode if isinstance(mode, (list, tuple)) else [mode] * len(sizes)
    if len(modes) != len(sizes):
        raise ValueError(f"mode must have an entry for each of the {len(sizes)} axes: {mode!r}")
    numbers = tuple(map(mode_number, modes))
    return _core.ravel_multi_index(tuple(multi_index), sizes, numbers, _is_c_order(order), device)


def unravel_index(
    indices: ArrayLike, shape: Any, order: str = "C", *, device: str | None = None
) -> tuple[Any, ...]:
    """The coordinates of flat indices, as an array for each axis of `shape`, as `np.unravel_index`.

    It waits to check the indices, and refuses negative ones.

    >>> gp.unravel_index([1, 11], (3, 4))
    (array([0, 2]), array([1, 3]))
    """
    found = _core.unravel_index(indices, _sizes_of(shape), None, _is_c_order(order), device)
    return tuple(map(as_result, found)) if found and found[0].ndim == 0 else found
