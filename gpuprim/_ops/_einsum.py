"""Einstein summation, as products of two operands at a time."""

from __future__ import annotations

import itertools
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpuprim import _core
from gpuprim._array._formulas import converted
from gpuprim._array._input import as_dtype
from gpuprim._array._operands import Operands, check_out, writable
from gpuprim._ops import _reduce
from gpuprim._ops._matmul import matmul
from gpuprim._ops._views import diagonal

if TYPE_CHECKING:
    from gpuprim._types import ArrayLike, DType, Out


class _Term(NamedTuple):
    """An array, and a letter for each of its axes."""

    array: Any
    labels: str

    def grouped(self, *groups: str) -> Any:
        """The array with one axis for each group of labels."""
        sizes = dict(zip(self.labels, self.array.shape, strict=True))
        turned = self.array.transpose([self.labels.index(label) for label in "".join(groups)])
        return turned.reshape([math.prod(sizes[label] for label in group) for group in groups])


def _among(labels: str, others: str, wanted: bool = True) -> str:
    return "".join(label for label in labels if (label in others) == wanted)


def _parse(subscripts: str, arrays: list[Any]) -> tuple[list[str], str]:
    """The labels of each operand and of the result. Those for `...` are no letters of ASCII."""
    inputs, arrow, output = subscripts.replace(" ", "").partition("->")
    parts = inputs.split(",")
    counts = [a.ndim - len(part.replace("...", "")) for part, a in zip(parts, arrays, strict=True)]
    spare = "".join(chr(256 + k) for k in range(max(counts)))
    if not arrow:
        output = "..." + "".join(sorted(x for x in inputs if x.isalpha() and inputs.count(x) == 1))
    labels = [p.replace("...", spare[len(spare) - n :]) for p, n in zip(parts, counts, strict=True)]
    return labels, output.replace("...", spare)


def _sizes(terms: list[_Term]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for term in terms:
        for label, size in zip(term.labels, term.array.shape, strict=True):
            if sizes.setdefault(label, size) == 1:
                sizes[label] = size
            elif size not in (1, sizes[label]):
                shapes = " and ".join(str(term.array.shape) for term in terms)
                raise ValueError(f"the shapes {shapes} do not fit these subscripts")
    return sizes


def _simplified(term: _Term, sizes: dict[str, int]) -> _Term:
    """A view with no label twice, and no axis that is only broadcast."""
    array, labels = term
    for label in term.labels:
        while labels.count(label) > 1:
            first, last = labels.index(label), labels.rindex(label)
            array = diagonal(array, 0, first, last)
            labels = labels[:first] + labels[first + 1 : last] + labels[last + 1 :] + label
    kept = "".join(x for x, size in zip(labels, array.shape, strict=True) if size == sizes[x])
    return _Term(array.reshape([sizes[label] for label in kept]), kept)


def _summed(term: _Term, needed: str, device: str | None) -> _Term:
    axes = tuple(k for k, label in enumerate(term.labels) if label not in needed)
    if not axes:
        return term
    total = _reduce.sum(term.array, axes, term.array.dtype, device=device)
    return _Term(total, _among(term.labels, needed))


def _product(a: _Term, b: _Term, needed: str, sizes: dict[str, int], device: str | None) -> _Term:
    a, b = _summed(a, needed + b.labels, device), _summed(b, needed + a.labels, device)
    shared = _among(a.labels, b.labels)
    batch, inner = _among(shared, needed), _among(shared, needed, False)
    rows, columns = _among(a.labels, shared, False), _among(b.labels, shared, False)
    if inner and rows and columns:
        result = matmul(
            a.grouped(batch, rows, inner), b.grouped(batch, inner, columns), device=device
        )
    else:
        left, right = a.grouped(batch, rows, "", inner), b.grouped(batch, "", columns, inner)
        if not inner:
            result = _core.ufunc("multiply", None, device, left, right)
        else:
            if left.dtype.kind == "c":  # which vecdot undoes
                left = _core.ufunc("conjugate", None, device, left)
            result = _reduce.vecdot(left, right, device=device)
    labels = batch + rows + columns
    return _Term(result.reshape([sizes[label] for label in labels]), labels)


def _contracted(terms: list[_Term], output: str, device: str | None) -> Any:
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
        product = _product(terms[pair[0]], terms[pair[1]], needed(pair), sizes, device)
        terms = [*others(pair), product]
    return _summed(terms[0], output, device).grouped(*output)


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
        # NumPy checks the subscripts, on stand-ins that have at most one element.
        np.einsum(subscripts, *(np.zeros([int(n == 1) for n in a.shape]) for a in arrays))
        common = _core.common_dtype(*(a.dtype for a in arrays))
        dtype = common if dtype is None else as_dtype(dtype)
        if dtype.kind in "mM" or not np.can_cast(common, dtype):
            raise TypeError(f"einsum cannot give {dtype} for operands of {common}")
        labels, output = _parse(subscripts, arrays)
        terms = [_Term(converted(a, dtype), own) for a, own in zip(arrays, labels, strict=True)]
        result = _contracted(terms, output, device)
        if out is None:
            return result if result.ndim else result[()]
        check_out(writable(out, "out"), result.shape, dtype)
        return _core.deliver(result, out)
