"""Einstein summation, as products of two operands at a time.

The steps depend only on the subscripts and the shapes, so they are planned once and kept.
"""

from __future__ import annotations

import functools
import itertools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuprim import _core
from gpuprim._array._formulas import converted
from gpuprim._array._input import as_dtype
from gpuprim._array._operands import Operands, as_result, check_out, writable
from gpuprim._ops import _reduce
from gpuprim._ops._matmul import matmul
from gpuprim._ops._views import diagonal

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpuprim._types import ArrayLike, DType, Out

_Shape = tuple[int, ...]


class _Term(NamedTuple):
    """An array that `make(operands, device)` will give, and a letter for each of its axes."""

    make: Callable[[list[Any], str | None], Any]
    shape: _Shape
    labels: str

    def then(self, step: Callable[[Any, str | None], Any], labels: str) -> _Term:
        """After `step(array, device)`, which leaves the axes that have these labels."""
        shape = tuple(self.shape[self.labels.index(label)] for label in labels)
        return _Term(lambda arrays, device: step(self.make(arrays, device), device), shape, labels)

    def reshaped(self, shape: _Shape, labels: str = "") -> _Term:
        if shape == self.shape:
            return self._replace(labels=labels)
        return _Term(lambda arrays, device: self.make(arrays, device).reshape(shape), shape, labels)

    def grouped(self, *groups: str) -> _Term:
        """With one axis for each group of labels, and no labels."""
        sizes, labels = dict(zip(self.labels, self.shape, strict=True)), "".join(groups)
        order = [self.labels.index(label) for label in labels]
        turned = (
            self if labels == self.labels else self.then(lambda x, _: x.transpose(order), labels)
        )
        return turned.reshaped(tuple(math.prod(sizes[x] for x in group) for group in groups))


def _among(labels: str, others: str, wanted: bool = True) -> str:
    return "".join(label for label in labels if (label in others) == wanted)


def _parse(subscripts: str, shapes: tuple[_Shape, ...]) -> tuple[list[str], str]:
    """The labels of each operand and of the result. Those for `...` are no letters of ASCII."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    parts = inputs.split(",")
    counts = [len(s) - len(part.replace("...", "")) for part, s in zip(parts, shapes, strict=True)]
    spare = "".join(chr(256 + k) for k in range(max(counts)))
    if not arrow:
        output = "..." + "".join(sorted(x for x in inputs if x.isalpha() and inputs.count(x) == 1))
    labels = [p.replace("...", spare[len(spare) - n :]) for p, n in zip(parts, counts, strict=True)]
    return labels, output.replace("...", spare)


def _sizes(terms: list[_Term]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for term in terms:
        for label, size in zip(term.labels, term.shape, strict=True):
            if sizes.setdefault(label, size) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                shapes = " and ".join(str(term.shape) for term in terms)
                raise ValueError(f"the shapes {shapes} do not fit these subscripts")
    return sizes


def _diagonal(term: _Term, label: str) -> _Term:
    labels = term.labels
    first, last = labels.index(label), labels.rindex(label)
    labels = labels[:first] + labels[first + 1 : last] + labels[last + 1 :] + label
    return term.then(lambda x, _: diagonal(x, 0, first, last), labels)


def _simplified(term: _Term, sizes: dict[str, int]) -> _Term:
    """A view with no label twice, and no axis that is only broadcast."""
    for label in term.labels:
        while term.labels.count(label) > 1:
            term = _diagonal(term, label)
    kept = "".join(x for x, size in zip(term.labels, term.shape, strict=True) if size == sizes[x])
    return term.reshaped(tuple(sizes[label] for label in kept), kept)


def _summed(term: _Term, needed: str) -> _Term:
    axes = tuple(k for k, label in enumerate(term.labels) if label not in needed)
    if not axes:
        return term
    kept = _among(term.labels, needed)
    return term.then(lambda x, device: _reduce.sum(x, axes, x.dtype, device=device), kept)


def _multiply(left: Any, right: Any, *, device: str | None) -> Any:
    return _core.ufunc("multiply", None, device, left, right)


def _dot(left: Any, right: Any, *, device: str | None) -> Any:
    if left.dtype.kind == "c":  # which vecdot undoes
        left = _core.ufunc("conjugate", None, device, left)
    return _reduce.vecdot(left, right, device=device)


def _product(a: _Term, b: _Term, needed: str, sizes: dict[str, int]) -> _Term:
    a, b = _summed(a, needed + b.labels), _summed(b, needed + a.labels)
    shared = _among(a.labels, b.labels)
    batch, inner = _among(shared, needed), _among(shared, needed, False)
    rows, columns = _among(a.labels, shared, False), _among(b.labels, shared, False)
    join: Callable[..., Any] = matmul
    if inner and rows and columns:
        a, b = a.grouped(batch, rows, inner), b.grouped(batch, inner, columns)
    else:
        a, b = a.grouped(batch, rows, "", inner), b.grouped(batch, "", columns, inner)
        join = _dot if inner else _multiply
    labels = batch + rows + columns
    shape = tuple(sizes[label] for label in labels)

    def make(arrays: list[Any], device: str | None) -> Any:
        return join(a.make(arrays, device), b.make(arrays, device), device=device).reshape(shape)

    return _Term(make, shape, labels)


def _operand(place: int, shape: _Shape, labels: str) -> _Term:
    return _Term(lambda arrays, _: arrays[place], shape, labels)


@functools.lru_cache(maxsize=256)
def _plan(subscripts: str, shapes: tuple[_Shape, ...]) -> _Term:
    # NumPy checks the subscripts, on stand-ins that have at most one element.
    np.einsum(subscripts, *(np.zeros([int(n == 1) for n in shape]) for shape in shapes))
    inputs, output = _parse(subscripts, shapes)
    terms = list(map(_operand, itertools.count(), shapes, inputs))
    sizes = _sizes(terms)
    terms = [_simplified(term, sizes) for term in terms]

    def others(pair: tuple[int, int]) -> list[_Term]:
        return [term for k, term in enumerate(terms) if k not in pair]

    def needed(pair: tuple[int, int]) -> str:
        return output + "".join(term.labels for term in others(pair))

    def size_of_product(pair: tuple[int, int]) -> int:
        labels = {*terms[pair[0]].labels, *terms[pair[1]].labels}
        return math.prod(sizes[label] for label in labels.intersection(needed(pair)))

    while len(terms) > 1:
        pair = min(itertools.combinations(range(len(terms)), 2), key=size_of_product)
        product = _product(terms[pair[0]], terms[pair[1]], needed(pair), sizes)
        terms = [*others(pair), product]
    return _summed(terms[0], output).grouped(*output)


def einsum(
    subscripts: str,
    /,
    *operands: ArrayLike,
    out: Out = None,
    dtype: DType = None,
    optimize: Any = False,
    device: str | None = None,
) -> Any:
    """Sums of products over labelled axes, as `np.einsum`.

    It always multiplies two operands at a time, the pair with the smallest product first, so
    `optimize` has no effect. It does not wait for the GPU. Its bits are the same everywhere, except
    where a step is a `matmul` of floats.

    >>> gp.einsum("ij,j->i", [[1, 2], [3, 4]], [10, 1])
    array([12, 34])
    """
    if not isinstance(subscripts, str):
        raise TypeError("einsum takes its subscripts as one string, and not as lists")
    with Operands(*operands) as arrays:
        plan = _plan(subscripts, tuple(a.shape for a in arrays))
        common = _core.common_dtype(*(a.dtype for a in arrays))
        dtype = common if dtype is None else as_dtype(dtype)
        if dtype.kind in "mM" or not (dtype is common or np.can_cast(common, dtype)):
            raise TypeError(f"einsum cannot give {dtype} for operands of {common}")
        result = plan.make([converted(a, dtype) for a in arrays], device)
        if out is None:
            return as_result(result)
        check_out(writable(out, "out"), result.shape, dtype)
        return _core.deliver(result, out)
