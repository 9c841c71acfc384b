"""From ranges to their elements. The speed does not depend on how the lengths are spread."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, DType


def segment_ids(
    offsets: ArrayLike,
    *,
    size: int | None = None,
    dtype: DType = np.int64,
    device: str | None = None,
) -> Any:
    """The number of each element's segment, for the elements from `offsets[0]` to `offsets[-1]`.

    It waits for offsets that are on a GPU, unless `size` gives the result's length.
    Its bits are the same everywhere.

    >>> gp.segment_ids([0, 2, 2, 5])
    array([0, 0, 2, 2, 2])
    """
    return _core.number_elements(offsets, False, size, np.int64 if dtype is None else dtype, device)


def local_index(
    offsets: ArrayLike,
    *,
    size: int | None = None,
    dtype: DType = np.int64,
    device: str | None = None,
) -> Any:
    """Each element's place in its segment, for the elements from `offsets[0]` to `offsets[-1]`.

    It waits for offsets that are on a GPU, unless `size` gives the result's length.
    Its bits are the same everywhere.

    >>> gp.local_index([0, 2, 2, 5])
    array([0, 1, 0, 1, 2])
    """
    return _core.number_elements(offsets, True, size, np.int64 if dtype is None else dtype, device)


def expand_ranges(
    starts: ArrayLike, stops: ArrayLike, *, size: int | None = None, device: str | None = None
) -> tuple[Any, Any]:
    """Every `arange(start, stop)` joined as int64, and the offsets at which they lie in the result.

    Either argument may be one number. It waits for ranges that are on a GPU, unless `size` gives
    their total length. Its bits are the same everywhere.

    >>> gp.expand_ranges([5, 0, 2], [7, 0, 5])
    (array([5, 6, 2, 3, 4]), array([0, 2, 2, 5]))
    """
    return _core.expand_ranges(starts, stops, size, device)
