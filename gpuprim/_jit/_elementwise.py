"""A user's expression, fused into one kernel."""

from __future__ import annotations

import math
import struct
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuprim import _core
from gpuprim._array import _promotion
from gpuprim._array._input import as_dtype
from gpuprim._array._operands import Operands, check_out_shape, kind_of, native, writable
from gpuprim._jit import _expression
from gpuprim._jit._kernel import TAKES_STRIDES, Kernel
from gpuprim._jit._module import Module, device_name
from gpuprim._jit._staging import OVERLAPPING
from gpuprim._ops._create import empty

if TYPE_CHECKING:
    from gpuprim._types import DType, Out

_THREADS = 256
_WEAK = (bool, int, float, complex)
# The name and dtype of each operand, and whether it is an array.
Inputs = tuple[tuple[str, np.dtype[Any], bool], ...]
# The shape and the strides of an array.
Layout = tuple[tuple[int, ...], tuple[int, ...]]


@lru_cache(maxsize=1024)
def compile_expression(
    expression: str, inputs: Inputs, result: np.dtype[Any], rank: int
) -> tuple[Kernel, int]:
    """The kernel, and the elements that each thread takes."""
    for name, _, _ in inputs:
        if not (name.isascii() and name.isidentifier()):
            raise ValueError(f"an operand's name must be a C identifier, not {name!r}")
    narrowest = min(
        [result.itemsize, *(dtype.itemsize for _, dtype, is_array in inputs if is_array)]
    )
    each = min(max(16 // narrowest, 2), 8)
    numbers = {name: _expression.number(dtype) for name, dtype, _ in inputs}
    arguments = ["Expression", str(rank), str(each), _expression.number(result)] + [
        f"gp::At<gp::{'Array' if is_array else 'Scalar'}<{numbers[name]}>, {place}>"
        for place, (name, _, is_array) in enumerate(inputs, 1)
    ]
    source = "#include <elementwise.cuh>\n" + _expression.function(expression, "auto", numbers)
    module = Module(source, (f"gp::elementwise<{', '.join(arguments)}>",), _expression.OPTIONS)
    module.file, module.text = "expression", expression
    return Kernel._all_in(module)[0], each


@lru_cache(maxsize=1024)
def _plan(layouts: tuple[Layout, ...]) -> tuple[list[int], bytes]:
    """Follows the memory of the first array, with as few axes as all of them allow."""
    shape = layouts[0][0]
    steps = [
        [0] * (len(shape) - len(own))
        + [step * (size > 1) for size, step in zip(own, strides, strict=True)]
        for own, strides in layouts
    ]
    axes: list[list[int]] = []  # each is a size, and then every array's stride
    for size, *strides in sorted(zip(shape, *steps, strict=True), key=lambda axis: -abs(axis[1])):
        if size > 1 and axes and axes[-1][1:] == [size * stride for stride in strides]:
            axes[-1] = [axes[-1][0] * size, *strides]
        elif size > 1:
            axes.append([size, *strides])
    columns = list(zip(*axes or [[1] + [0] * len(layouts)], strict=True))
    return list(columns[0]), b"".join(struct.pack(f"{len(c)}q", *c) for c in columns)


def _launch(expression: str, operands: dict[str, Any], target: Any) -> None:
    given = [target, *operands.values()]
    shape, layout = _plan(tuple((value.shape, value.strides) for value in given))
    inputs = tuple(
        (name, v.dtype, isinstance(v, _core.DeviceArray)) for name, v in operands.items()
    )
    kernel, each = compile_expression(expression, inputs, target.dtype, len(shape))
    if target.size > 0:
        blocks = -(-math.prod(shape[:-1]) * -(-shape[-1] // each) // _THREADS)
        values = (v if isinstance(v, _core.DeviceArray) else v.tobytes() for v in given)
        kernel._launch((blocks, _THREADS), layout, *values, mode=TAKES_STRIDES)


def _on_device(value: Any, device: str) -> Any:
    """A scalar stays on the host, and travels with the launch."""
    if isinstance(value, np.ndarray):
        return value[()] if value.ndim == 0 else _core.to_device(value, device)
    return value if _core.operand(value, None)[1] else value.copy()


def _shape_of(arrays: dict[str, Any], out: Any) -> tuple[int, ...]:
    shapes = {name: value.shape for name, value in arrays.items()}
    shapes |= {} if out is None else {"out": out.shape}
    try:
        shape = np.broadcast_shapes(*set(shapes.values()))
    except ValueError:
        raise ValueError(f"the shapes {shapes} do not broadcast together") from None
    if out is not None:
        check_out_shape(out, shape)
    return shape


def _typed(value: complex, common: np.dtype[Any]) -> Any:
    """A Python number in the common precision, widened as C would. A real one stays real."""
    dtype = (
        np.dtype(np.float32 if kind_of(common) == "f" else np.int32)
        if common.itemsize < 4
        else common
    )
    if type(value) is not complex:
        dtype = np.dtype(bool) if type(value) is bool else np.empty(0, dtype).real.dtype
    return np.array(value, dtype)[()]


def _can_write(target: Any, dtype: np.dtype[Any], arrays: dict[str, Any]) -> bool:
    if not isinstance(target, _core.DeviceArray) or target.dtype != dtype:
        return False
    is_safe = all(_core.aliasing(target, other) != OVERLAPPING for other in arrays.values())
    return is_safe and _core.operand(target, None)[1]


def _order_of(arrays: dict[str, Any]) -> str:
    rising = [0 < a.strides[0] < a.strides[-1] for a in arrays.values() if a.ndim > 1]
    return "F" if rising and all(rising) else "C"


def elementwise(
    expression: str,
    /,
    *,
    dtype: DType = None,
    out: Out = None,
    device: str | None = None,
    **operands: Any,
) -> Any:
    """Computes a CUDA C expression of named arrays and scalars, broadcast, in one pass.

    The result has `dtype`, or else that of `out`, or else the operands' common one. It is compiled
    once for each set of dtypes, whatever the values. It does not wait, and its bits repeat.
    On "cpu" it runs on the simulator.

    >>> gp.elementwise("a * x + y", a=2.0, x=np.float32([1, 2]), y=1)
    array([3., 5.], dtype=float32)
    """
    _expression.check(expression)
    if not operands:
        raise TypeError("elementwise needs at least one named operand, as in x=array")
    target = None if out is None else writable(out, "out")
    weak = {name: value for name, value in operands.items() if type(value) in _WEAK}
    names = [name for name in operands if name not in weak]
    with Operands(*(operands[name] for name in names), *[out] * (out is not None)) as found:
        arrays = dict(zip(names, found, strict=False))
        shape = _shape_of(arrays, target)
        common = _promotion.common(*(a.dtype for a in arrays.values()), *map(type, weak.values()))
        result = native(as_dtype(getattr(target, "dtype", common) if dtype is None else dtype))
        for kind in (result, *(array.dtype for array in found)):
            _expression.number(kind)
        scalars = {name: _typed(value, common) for name, value in weak.items()}
        home = device_name(_core.choose_device(device, *found))
        written: Any = target
        if not _can_write(target, result, arrays):
            written = empty(shape, result, _order_of(arrays), device=home)
        ready = {name: _on_device(value, home) for name, value in arrays.items()}
        _launch(expression, ready | scalars, written)
        if target is not None and written is not target:
            _core.deliver(written, target)
    if out is not None:
        return out
    is_resident = any(isinstance(array, _core.DeviceArray) for array in found)
    return written if is_resident else written.to_numpy()[()]
