"""Every function takes an expression or an array on disk, and gives what it gives for an array."""

import doctest
import warnings

import numpy as np
import pytest
from lazies import STREAMED, OnDisk, as_expression, with_arguments_as
from orderings import batches_of
from streaming import CALLS, arrays_of
from support import assert_same_bits

import gpuprim as gp


def leaves_of(result):
    if isinstance(result, tuple | list):
        return [leaf for part in result for leaf in leaves_of(part)]
    return [] if result is None else [result]


def assert_same(got, wanted):
    for ours, theirs in zip(leaves_of(got), leaves_of(wanted), strict=True):
        assert type(ours) is type(theirs)
        assert_same_bits(ours, theirs)


def run(name, wrap):
    arrays = arrays_of(2**17)
    arrays.x += np.random.default_rng(0).random(2**17, "f4") * ("sum" in name or "mean" in name)
    with with_arguments_as(wrap):
        return CALLS[name](arrays), arrays.out


def on_device(array):
    return gp.to_device(array) if array.size > 600 else array


def in_c_order(array):
    """As the slices of a file come."""
    return array.copy()


def oddly_chunked(array):
    return OnDisk(array, tuple(n // 7 + 1 for n in array.shape))


@pytest.mark.parametrize("name", STREAMED)
@pytest.mark.parametrize(
    ("eager", "lazy"), [(np.asarray, as_expression), (in_c_order, oddly_chunked)]
)
def test_calls_that_stream(name, eager, lazy, engine):
    gp.configure(chunk_bytes=2**16)
    with batches_of(30_000):
        assert_same(run(name, lazy), run(name, eager))


@pytest.mark.parametrize("name", STREAMED)
def test_those_calls_on_a_device(name, engine):
    def lazy(array):
        return as_expression(on_device(array)) if array.size > 600 else array

    assert_same(run(name, lazy), run(name, on_device))


@pytest.mark.parametrize("place", [np.asarray, gp.to_device])
@pytest.mark.parametrize("op", ["add", "mean", "argmax"])
def test_segments_without_the_check(op, place, engine):
    x = np.random.default_rng(0).random(3000, "f4")
    offsets = place(np.array([5, 40, 9999, 30, 2000]))
    picks = place(np.arange(-50, 3050))
    calls = [
        lambda a: gp.segmented_reduce(a, offsets, op, check=False),
        lambda a: gp.segmented_reduce(a, offsets, op, weights=a, check=False),
        lambda a: gp.segmented_reduce(a, offsets, op, indices=picks, check=False),
        lambda a: gp.segmented_scan(a, offsets, check=False),
        lambda a: gp.segmented_sort(a, offsets, check=False),
    ]
    for call in calls:
        wanted = call(place(x))
        assert_same(call(as_expression(place(x))), wanted)
        if place is np.asarray:
            assert_same(call(oddly_chunked(x)), wanted)


# ---- The example of each function's docstring, with its lists and arrays made lazy ----

# Their arguments are written to, or are no arrays.
UNSUITABLE = {"put", "put_along_axis", "add_at", "reduce_at", "write_kv_cache", "from_dlpack"}
UNSUITABLE |= {"lazy", "kernel", "elementwise", "isdtype"}
EXAMPLES = [
    name
    for name in gp.__all__
    if name.islower()
    and callable(getattr(gp, name))
    and getattr(gp, name) is not getattr(np, name, None)
    and name not in UNSUITABLE
]
SEQUENCES = {"concat", "concatenate", "stack", "hstack", "vstack", "column_stack", "lexsort"}


class Comparing:
    """Stands in for the module, and calls one of its functions both ways."""

    def __init__(self, name, wrap):
        self.name, self.wrap = name, wrap

    def __getattr__(self, name):
        return self.compare if name == self.name else getattr(gp, name)

    def compare(self, *arguments, **options):
        function = getattr(gp, self.name)
        wanted = function(*arguments, **options)
        for k, given in enumerate(arguments):
            if type(given) not in (list, np.ndarray) or (self.name, k) == ("histogramdd", 2):
                continue
            if self.name in SEQUENCES:
                arrays = [np.asarray(part) for part in given]
                lazy = list(map(self.wrap, arrays))
            else:
                lazy = self.wrap(arrays := np.asarray(given))
            eager, got = (
                function(*arguments[:k], x, *arguments[k + 1 :], **options) for x in (arrays, lazy)
            )
            parts = leaves_of(got)
            assert self.wrap is as_expression or gp.LazyArray not in map(type, parts)
            parts = [x.compute() if isinstance(x, gp.LazyArray) else x for x in parts]
            if "empty" not in self.name:
                assert_same(parts, eager)
        return wanted


@pytest.mark.parametrize("wrap", [as_expression, OnDisk])
@pytest.mark.parametrize("name", EXAMPLES)
def test_docstring_example(name, wrap):
    names = {"gp": Comparing(name, wrap), "np": np}
    with warnings.catch_warnings(action="ignore"):
        for example in doctest.DocTestParser().get_examples(getattr(gp, name).__doc__):
            if example.exc_msg is None:
                exec(example.source, names)
