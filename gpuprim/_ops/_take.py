"""Gathering and scattering by index."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._layout import operand

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, Out

# In the order of gp_index_mode (csrc/core/take.h).
_MODES = ("raise", "clip", "wrap")
_TAKING_MODES = (*_MODES, "fill")


def mode_number(mode: str, modes: tuple[str, ...] = _MODES) -> int:
    if mode not in modes:
        raise ValueError(f"mode must be one of {modes}, not {mode!r}")
    return modes.index(mode)


def _taking_mode(mode: str, fill_value: Any) -> int:
    if fill_value is None and mode == "raise":
        return 0
    if fill_value is not None and mode != "fill":
        raise ValueError(f"fill_value needs mode='fill', not {mode!r}")
    return mode_number(mode, _TAKING_MODES)


def take(
    a: ArrayLike,
    indices: ArrayLike,
    axis: int | None = None,
    out: Out = None,
    mode: str = "raise",
    *,
    fill_value: Any = None,
    device: str | None = None,
) -> Any:
    """The elements at `indices` along an axis, as `np.take`.

    "raise" waits to check indices that are on a GPU. "clip", "wrap" and "fill" do not. The last
    gives `fill_value` for an index that is negative or past the end. By default that is NaN, NaT,
    False, the lowest of signed integers or the highest of unsigned ones.
    Its bits are the same everywhere.

    >>> gp.take([10, 20, 30], [2, -3])
    array([30, 10])
    >>> gp.take([10.0, 20.0, 30.0], [2, -1, 3], mode="fill")
    array([30., nan, nan])
    """
    return _core.take(a, indices, axis, _taking_mode(mode, fill_value), out, device, fill_value)


def take_along_axis(
    arr: ArrayLike,
    indices: ArrayLike,
    axis: int | None = -1,
    *,
    mode: str = "raise",
    fill_value: Any = None,
    device: str | None = None,
) -> Any:
    """From each line along an axis, the elements at that line's indices, as `np.take_along_axis`.

    `mode` and `fill_value` are as in `take`: only "raise" waits to check indices that are on a GPU.
    Its bits are the same everywhere.

    >>> gp.take_along_axis([[10, 20], [30, 40]], [[1], [0]])
    array([[20],
           [30]])
    >>> gp.take_along_axis([[10, 20], [30, 40]], [[1], [-1]], mode="fill", fill_value=0)
    array([[20],
           [ 0]])
    """
    number = _taking_mode(mode, fill_value)
    return _core.take_along_axis(arr, indices, axis, number, None, device, fill_value)


def put(
    a: ArrayLike, ind: ArrayLike, v: ArrayLike, mode: str = "raise", *, device: str | None = None
) -> None:
    """Writes `v`, repeated as often as needed, at the flat indices `ind` of `a`, as `np.put`.

    Of repeated indices the last wins, and a bad one leaves `a` unchanged. `mode` is as in `take`,
    but for "fill": only "raise" waits to check indices that are on a GPU.
    Its bits are the same everywhere.

    >>> a = np.zeros(4, int)
    >>> gp.put(a, [0, -1, 0], [7, 8, 9])
    >>> a
    array([9, 0, 0, 8])
    """
    _core.put(a, ind, None, mode_number(mode), v, device)


def put_along_axis(
    arr: ArrayLike,
    indices: ArrayLike,
    values: ArrayLike,
    axis: int | None,
    *,
    mode: str = "raise",
    device: str | None = None,
) -> None:
    """Writes values into each line along an axis at that line's indices, as `np.put_along_axis`.

    Of repeated indices the last wins, and a bad one leaves `arr` unchanged. `mode` is as in `put`:
    only "raise" waits to check indices that are on a GPU. Its bits are the same everywhere.

    >>> a = np.zeros((2, 3), int)
    >>> gp.put_along_axis(a, [[2], [0]], 1, axis=1)
    >>> a
    array([[0, 0, 1],
           [1, 0, 0]])
    """
    _core.put_along_axis(arr, indices, axis, mode_number(mode), values, device)


def repeat(
    a: ArrayLike,
    repeats: ArrayLike,
    axis: int | None = None,
    *,
    size: int | None = None,
    device: str | None = None,
) -> Any:
    """Each element, or each slice along an axis, as often as `repeats` says, as `np.repeat`.

    It waits for repeats that are on a GPU, unless `size` gives the result's length along the axis.
    Its bits are the same everywhere.

    >>> gp.repeat([10, 20, 30], [2, 0, 1])
    array([10, 10, 30])
    """
    return _core.repeat(a, repeats, axis, size, device)


def ix_(*sequences: ArrayLike) -> tuple[Any, ...]:
    """Indices that select every combination of the 1-d sequences' entries, as `np.ix_`.

    Each stays where it is. A mask becomes its positions, which waits for one on a GPU.

    >>> gp.arange(9).reshape(3, 3)[gp.ix_([0, 2], [False, True, True])].to_numpy()
    array([[1, 2],
           [7, 8]])
    """
    mesh = []
    for axis, given in enumerate(sequences):
        line = operand(given)
        if line.ndim != 1:
            raise ValueError(f"ix_ takes 1-d sequences, but one has shape {line.shape}")
        if line.dtype == bool:
            (line,) = line.nonzero()
        elif line.size == 0 and not hasattr(given, "dtype"):
            line = line.astype(np.intp)
        mesh.append(line.reshape([line.size if k == axis else 1 for k in range(len(sequences))]))
    return tuple(mesh)
