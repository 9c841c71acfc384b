"""Lazy expressions: elementwise steps that wait, and then run together in one pass."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, NoReturn, final

import numpy as np

import gpuprim
from gpuprim import _array_ufunc, _core
from gpuprim._array import _turns
from gpuprim._array._destination import compute_into
from gpuprim._array._expression import (
    Lazy,
    computed,
    converted,
    node_if_lazy,
    node_of,
    node_or_scalar,
)
from gpuprim._array._formulas import is_weak
from gpuprim._array._graph import Node, step_of
from gpuprim._array._notation import formula_of
from gpuprim._array_function import call_twin, has_twin

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from gpuprim._types import ArrayLike, DType


def lazy(a: ArrayLike) -> LazyArray:
    """Starts an expression, whose steps run together when a result is wanted.

    `a` is any array, on the host, on a device or on disk. It is not copied, and is read only then.
    The result has the bits of the same steps done one at a time.

    >>> x, y = gp.lazy(np.array([1.0, 2.0, 4.0])), gp.lazy(np.ones(3))
    >>> (x - y) ** 2
    LazyArray((x0 - x1) ** 2, shape=(3,), dtype=float64)
    >>> gp.sum((x - y) ** 2)
    np.float64(10.0)
    """
    return a if isinstance(a, LazyArray) else _wrapped(node_of(a))


def _wrapped(node: Node) -> LazyArray:
    made = object.__new__(LazyArray)
    made._node = node
    return made


# ---- Recording. C calls these for any elementwise function that is given a LazyArray. ----


def record_ufunc(name: str, dtype: DType, device: str | None, inputs: tuple[Any, ...]) -> LazyArray:
    operands = [value if is_weak(value) else node_or_scalar(value) for value in inputs]
    resident = [x for x in operands if isinstance(x, Node) and x.device is not None]
    home = (
        min(resident, key=lambda x: (not x.shape, x.device == "cpu")).device if resident else None
    )
    for k, x in enumerate(operands):  # as in any call, a scalar on another device is moved
        if isinstance(x, Node) and not x.shape and x.device not in (None, home):
            operands[k] = node_of(_core.to_device(computed(x), home))
    layouts = (x.layout() if isinstance(x, Node) else x for x in operands)
    return _wrapped(step_of(_core.record_ufunc(name, dtype, device, *layouts), name, operands))


def record_astype(a: LazyArray, dtype: DType, device: str | None) -> LazyArray:
    return _wrapped(converted(a._node, dtype, device))


def _forwarded(name: str) -> Callable[..., Any]:
    def method(self: LazyArray, *arguments: Any, **options: Any) -> Any:
        return getattr(gpuprim, name)(self, *arguments, **options)

    method.__name__, method.__qualname__ = name, f"LazyArray.{name}"
    method.__doc__ = f"The same as `gp.{name}`."
    return method


def _operators(name: str) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Python's special method of this name, and its reflection."""

    def apply(a: Any, b: Any, other: Any) -> Any:
        if not _turns.is_operand(other) and node_if_lazy(other) is None:
            # As for an array, `x == None` compares each element.
            compares = name in _turns.COMPARISONS
            return getattr(operator, name)(a.compute(), b) if compares else NotImplemented
        if name in ("matmul", "divmod"):
            return getattr(gpuprim, name)(a, b)
        # NumPy's `** 2` is np.square, which makes bools int8 where np.power makes them int64.
        if name == "pow" and type(b) is int and b == 2 and a.dtype == bool and a.ndim:
            return a.astype(np.int8)
        return _core.ufunc(_turns.UFUNCS[name], None, None, a, b)

    return lambda a, b: apply(a, b, b), lambda b, a: apply(a, b, a)


def _plain(value: Any) -> Any:
    """With each LazyArray as a NumPy array, for NumPy's own code. A write to it would be lost."""
    if type(value) in (list, tuple):
        return type(value)(map(_plain, value))
    if isinstance(value, LazyArray):
        value = np.asarray(value)
        value.flags.writeable = False
    return value


@final
class LazyArray(Lazy):
    """An elementwise expression that has not been computed. `gp.lazy` makes one."""

    __slots__ = ()
    __module__ = "gpuprim"
    __hash__ = None  # type: ignore[assignment]
    __pandas_priority__ = 5000  # above a DataFrame's, whose operators would compute it

    def __init__(self, *arguments: Any) -> None:
        raise TypeError("a LazyArray is made by gp.lazy")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._node.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._node.dtype

    @property
    def ndim(self) -> int:
        return self._node.ndim

    @property
    def size(self) -> int:
        return self._node.size

    def __len__(self) -> int:
        return len(self._node)

    def __repr__(self) -> str:
        node = self._node
        where = "" if node.device is None else f", device={node.device!r}"
        return f"LazyArray({formula_of(node)}, shape={node.shape}, dtype={node.dtype}{where})"

    # ---- Computing ----

    def compute(self, out: Any = None, *, device: str | None = None) -> Any:
        """Reads the sources, and gives the values: on the host, unless a source is on a device.

        `out` is an array, a mapped file or an array on disk, and may be one of the sources.

        >>> (gp.lazy([1, 2, 3]) * 2).compute()
        array([2, 4, 6])
        """
        node = self._node
        return computed(node, device) if out is None else compute_into(node, out, device)

    def __array__(self, dtype: DType = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("copy=False, but a LazyArray has no memory to share")
        return np.asarray(self.compute(), dtype)

    def __iter__(self) -> Iterator[Any]:
        values: Iterator[Any] = iter(self.compute())
        return values

    def __contains__(self, value: Any) -> bool:
        return bool(gpuprim.any(self == value))

    def _item(self) -> Any:
        if self.size != 1:
            raise ValueError(f"a LazyArray of shape {self.shape} is not one value: reduce it first")
        return np.asarray(self).item()

    def __bool__(self) -> bool:
        return bool(self._item())

    def __int__(self) -> int:
        return int(self._item())

    def __float__(self) -> float:
        return float(self._item())

    def __complex__(self) -> complex:
        return complex(self._item())

    def __reduce__(self) -> NoReturn:
        raise TypeError("a LazyArray cannot be pickled: pickle its sources, or its compute()")

    def __copy__(self) -> LazyArray:
        return self

    # ---- Other expressions ----

    def __getitem__(self, key: Any) -> LazyArray:
        return _wrapped(self._node[key])

    def transpose(self, *axes: Any) -> LazyArray:
        """With the axes in this order, or by default reversed."""
        order = (
            axes[0]
            if len(axes) == 1 and not isinstance(axes[0], int | np.integer)
            else axes or None
        )
        return _wrapped(self._node.transpose(range(self.ndim)[::-1] if order is None else order))

    T = property(transpose)

    def astype(self, dtype: DType, *, copy: bool = True) -> LazyArray:
        """The same as `gp.astype`."""
        return record_astype(self, dtype, None)

    def _with_imag(self, imag: LazyArray) -> LazyArray:
        parts = [self._node, imag._node]
        return _wrapped(step_of(_core.record_parts(*(x.layout() for x in parts)), "complex", parts))

    @property
    def real(self) -> LazyArray:
        return _wrapped(self._node.real)

    @property
    def imag(self) -> LazyArray:
        return _wrapped(self._node.imag)

    def __neg__(self) -> Any:
        return _core.ufunc("negative", None, None, self)

    def __pos__(self) -> Any:
        return _core.ufunc("positive", None, None, self)

    def __abs__(self) -> Any:
        return _core.ufunc("absolute", None, None, self)

    def __invert__(self) -> Any:
        return _core.ufunc("invert", None, None, self)

    __add__, __radd__ = _operators("add")
    __sub__, __rsub__ = _operators("sub")
    __mul__, __rmul__ = _operators("mul")
    __truediv__, __rtruediv__ = _operators("truediv")
    __floordiv__, __rfloordiv__ = _operators("floordiv")
    __mod__, __rmod__ = _operators("mod")
    __divmod__, __rdivmod__ = _operators("divmod")
    __pow__, __rpow__ = _operators("pow")
    __matmul__, __rmatmul__ = _operators("matmul")
    __lshift__, __rlshift__ = _operators("lshift")
    __rshift__, __rrshift__ = _operators("rshift")
    __and__, __rand__ = _operators("and")
    __or__, __ror__ = _operators("or")
    __xor__, __rxor__ = _operators("xor")
    __lt__, __gt__ = _operators("lt")[0], _operators("gt")[0]
    __le__, __ge__ = _operators("le")[0], _operators("ge")[0]
    __eq__, __ne__ = _operators("eq")[0], _operators("ne")[0]

    clip, round, conj, conjugate = map(_forwarded, ("clip", "round", "conj", "conjugate"))
    sum, prod, mean, var, std = map(_forwarded, ("sum", "prod", "mean", "var", "std"))
    min, max, argmin, argmax = map(_forwarded, ("min", "max", "argmin", "argmax"))
    any, all, cumsum, cumprod = map(_forwarded, ("any", "all", "cumsum", "cumprod"))
    dot, nonzero = map(_forwarded, ("dot", "nonzero"))

    # ---- NumPy's functions run ours. Where we have none, they get the computed array. ----

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if LazyArray in map(type, inputs[:1] if method == "at" else options.get("out", ())):
            raise TypeError("a LazyArray cannot be written to")
        if (ours := _array_ufunc.twin_of(ufunc, method, options)) is not None:
            return ours(*inputs)
        options = {name: _plain(value) for name, value in options.items()}
        return getattr(ufunc, method)(*_plain(inputs), **options)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        if has_twin(function):
            return call_twin(function, args, kwargs)
        return function(*_plain(args), **{name: _plain(value) for name, value in kwargs.items()})


_core.set_lazy_type(LazyArray)
