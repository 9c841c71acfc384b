"""The same elements in another shape or order.

Each result is a view where NumPy's is one, and is read-only where NumPy's is. Nothing waits.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array._expression import Lazy
from gpuprim._array._layout import axes_in_order, flattening_order, operand, viewed
from gpuprim._core import DeviceArray
from gpuprim._ops._create import zeros

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpuprim._types import ArrayLike, Axes, Shape


def reshape(a: ArrayLike, /, shape: Shape, order: str = "C", *, copy: bool | None = None) -> Any:
    """Another shape, as `np.reshape`: a view where NumPy's is one, and else a copy.

    `copy=True` always copies, and `copy=False` raises ValueError if there is no such view.

    >>> gp.reshape([1, 2, 3, 4], (2, -1))
    array([[1, 2],
           [3, 4]])
    """
    array = operand(a)
    if order == "K":
        raise ValueError("reshape takes the order 'C', 'F' or 'A', not 'K'")
    if order == "F" or (order != "C" and axes_in_order(array, order) != [*range(array.ndim)]):
        sizes: Any = shape
        return reshape(array.T, tuple(sizes)[::-1] if np.iterable(sizes) else sizes, copy=copy).T
    result = (array.copy() if copy else array).reshape(shape)
    if copy is False and result.size > 1 and not _core.aliasing(result, array):
        raise ValueError(f"only a copy of this array can have the shape {result.shape}")
    return result


def ravel(a: ArrayLike, order: str = "C") -> Any:
    """The elements in one dimension, as `np.ravel`: a view if they lie so, and else a copy.

    >>> gp.ravel([[1, 2], [3, 4]], "F")
    array([1, 3, 2, 4])
    """
    array = operand(a)
    return array.transpose(flattening_order(array, order)).ravel()


def permute_dims(a: ArrayLike, axes: Sequence[int] | None = None) -> Any:
    """A view with the axes permuted, or by default reversed, as `np.transpose`.

    >>> gp.permute_dims(gp.ones((2, 3, 4)), (2, 0, 1)).shape
    (4, 2, 3)
    """
    return operand(a).transpose(axes)


transpose = permute_dims


def matrix_transpose(x: ArrayLike, /) -> Any:
    """A view with the last two axes swapped, as `np.matrix_transpose`.

    >>> gp.matrix_transpose(gp.ones((2, 3, 4))).shape
    (2, 4, 3)
    """
    return viewed(np.matrix_transpose, x)


def swapaxes(a: ArrayLike, axis1: int, axis2: int) -> Any:
    """A view with two axes swapped, as `np.swapaxes`.

    >>> gp.swapaxes(gp.ones((2, 3, 4)), 0, -1).shape
    (4, 3, 2)
    """
    return viewed(np.ndarray.swapaxes, a, axis1, axis2)


def moveaxis(a: ArrayLike, source: Shape, destination: Shape) -> Any:
    """A view with some axes in new places, as `np.moveaxis`.

    >>> gp.moveaxis(gp.ones((2, 3, 4)), 0, -1).shape
    (3, 4, 2)
    """
    return viewed(np.moveaxis, a, source, destination)


def expand_dims(a: ArrayLike, axis: Shape) -> Any:
    """A view with new axes of size 1, as `np.expand_dims`.

    >>> gp.expand_dims([1, 2], (0, -1)).shape
    (1, 2, 1)
    """
    return viewed(np.expand_dims, a, axis)


def squeeze(a: ArrayLike, axis: Axes = None) -> Any:
    """A view without some axes of size 1, or by default all of them, as `np.squeeze`.

    >>> gp.squeeze([[1], [2]], axis=1)
    array([1, 2])
    """
    return viewed(np.ndarray.squeeze, a, axis)


def atleast_1d(*arrays: ArrayLike) -> Any:
    """A view of each array with at least one dimension, as `np.atleast_1d`.

    >>> gp.atleast_1d(5)
    array([5])
    """
    views = tuple(viewed(np.atleast_1d, array) for array in arrays)
    return views[0] if len(views) == 1 else views


def atleast_2d(*arrays: ArrayLike) -> Any:
    """A view of each array with at least two dimensions, as `np.atleast_2d`.

    >>> gp.atleast_2d([1, 2])
    array([[1, 2]])
    """
    views = tuple(viewed(np.atleast_2d, array) for array in arrays)
    return views[0] if len(views) == 1 else views


def flip(m: ArrayLike, axis: Axes = None) -> Any:
    """A view with some axes reversed, or by default all of them, as `np.flip`.

    >>> gp.flip([1, 2, 3])
    array([3, 2, 1])
    """
    return viewed(np.flip, m, axis)


def diagonal(a: ArrayLike, offset: int = 0, axis1: int = 0, axis2: int = 1) -> Any:
    """A read-only view of a diagonal, which becomes the last axis, as `np.diagonal`.

    >>> gp.diagonal([[1, 2], [3, 4]])
    array([1, 4])
    """
    return viewed(np.ndarray.diagonal, a, offset, axis1, axis2)


def broadcast_shapes(*shapes: Shape) -> tuple[int, ...]:
    """The shape that these broadcast to, as `np.broadcast_shapes`.

    >>> gp.broadcast_shapes((3, 1), (4,))
    (3, 4)
    """
    return np.broadcast_shapes(*shapes)


def broadcast_to(array: ArrayLike, shape: Shape) -> Any:
    """A read-only view that repeats the elements, as `np.broadcast_to`.

    >>> gp.broadcast_to([1, 2], (2, 2))
    array([[1, 2],
           [1, 2]])
    """
    return viewed(np.broadcast_to, array, shape)


def broadcast_arrays(*arrays: ArrayLike) -> tuple[Any, ...]:
    """Views in a common shape, as `np.broadcast_arrays`. One that repeats elements is read-only.

    Each stays where it is, on the host or on a device.

    >>> gp.broadcast_arrays([1, 2], 7)
    (array([1, 2]), array([7, 7]))
    """
    given = [operand(array) for array in arrays]
    shape = np.broadcast_shapes(*(array.shape for array in given))
    return tuple(array if array.shape == shape else broadcast_to(array, shape) for array in given)


def _part_of_complex(array: DeviceArray, part: int) -> DeviceArray:
    view = array[..., None].view(f"f{array.itemsize // 2}")
    return view[part] if array._is_scalar else view[..., part]


def real(val: ArrayLike) -> Any:
    """A view of the real parts, as `np.real`. A real array is returned itself.

    >>> gp.real([1 + 2j])
    array([1.])
    """
    array: Any = val if isinstance(val, Lazy) else operand(val)
    if type(array) is not DeviceArray:
        return array.real
    return _part_of_complex(array, 0) if array.dtype.kind == "c" else array


def imag(val: ArrayLike) -> Any:
    """A view of the imaginary parts, as `np.imag`. Those of a real array are read-only zeros.

    >>> gp.imag([1 + 2j])
    array([2.])
    """
    array: Any = val if isinstance(val, Lazy) else operand(val)
    if type(array) is not DeviceArray:
        return array.imag
    if array.dtype.kind == "c":
        return _part_of_complex(array, 1)
    return broadcast_to(zeros((), array.dtype, device=array.device), array.shape)
