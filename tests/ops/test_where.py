"""`where=` and `initial=` of reductions."""

import itertools
import warnings

import numpy as np
import pytest
from reference import assert_close, expect
from samples import (
    BFLOAT16,
    BITWISE,
    LAYOUTS,
    NUMBERS,
    ORDERED,
    factors,
    is_inexact,
    sample,
    with_nans,
)
from support import assert_same_bits, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

SUMS = ["sum", "prod", "nansum", "nanprod"]
AVERAGES = ["mean", "var", "std", "nanmean", "nanvar", "nanstd"]
EXTREMES = ["min", "max", "nanmin", "nanmax"]
NAMES = [*SUMS, *AVERAGES, *EXTREMES, "any", "all"]


def masked(name, values, mask, **options):
    """The result, with the mask where the values are on each route."""
    function = getattr(gp, name)
    return run_everywhere(
        lambda a, m, **rest: function(a, where=m, **rest), values, mask, **options
    )


def check_masked(name, values, mask, **options):
    """The elements that are left out are made NaN or infinite first, which must have no effect."""
    spoilt = values.copy("K")
    if is_inexact(values.dtype):
        spoilt[~np.broadcast_to(mask, values.shape)] = np.inf if "nan" in name else np.nan
    result = masked(name, spoilt, mask, **options)
    with warnings.catch_warnings(action="ignore"):
        assert_close(np.asarray(result), expect(name, [values], options | {"where": mask}))
    return result


def values_for(name, shape, dtype, seed=0):
    values = (factors if "prod" in name or name == "all" else sample)(shape, dtype, seed)
    return with_nans(values) if "nan" in name else values


def start_for(name, dtype):
    return {"initial": sample(1, dtype, seed=3)[0]} if name in EXTREMES else {}


@pytest.mark.parametrize("name", NAMES)
def test_every_dtype(name):
    for dtype in ORDERED if name in EXTREMES else NUMBERS:
        for shape, axis in [((9001,), None), ((90, 5), 1), ((70, 40), 0)]:
            values, mask = values_for(name, shape, dtype), sample(shape, bool, seed=1)
            if dtype.kind in "mM":
                start = start_for(name, dtype)
                wanted = getattr(np, name)(np.where(mask, values, start["initial"]), axis, **start)
                assert_same_bits(masked(name, values, mask, axis=axis, **start), wanted)
            else:
                check_masked(name, values, mask, axis=axis, **start_for(name, dtype))


@pytest.mark.simulated
@pytest.mark.parametrize(
    ("name", "dtypes"),
    [("mean", "f4 f8 c8 c16 i8"), ("var", "f4 f8 c16 i8"), ("max", "f4 i8 i1"), ("nanprod", "f4")],
)
def test_every_kernel(name, dtypes):
    for dtype, (shape, axis) in itertools.product(dtypes.split(), [(4500, 0), ((37, 12), 0)]):
        values, mask = values_for(name, shape, dtype), sample(shape, bool, seed=1)
        check_masked(name, values, mask, axis=axis, **start_for(name, dtype))


def test_random_layouts_masks_and_chunks():
    rng = np.random.default_rng(0)
    for seed, (name, layout) in enumerate(itertools.product(NAMES, LAYOUTS.values())):
        shape = tuple(rng.choice([1, 2, 7, 33], rng.integers(1, 4)))
        dtype = np.dtype(rng.choice(["f4", "f8", "i2", "f2"]))
        sides = [
            size if rng.random() < 0.7 else 1 for size in shape[rng.integers(len(shape) + 1) :]
        ]
        mask = LAYOUTS[rng.choice(["c", "fortran", "backward"])](sample(sides, bool, seed))
        axis = tuple(np.flatnonzero(rng.random(len(shape)) < 0.6)) if seed % 4 else None
        options = {"axis": axis, "keepdims": seed % 3 == 0, **start_for(name, dtype)}
        values = layout(values_for(name, shape, dtype, seed))
        gp.configure(chunk_bytes=None)
        result = check_masked(name, values, mask, **options)
        gp.configure(chunk_bytes=1024)
        assert_same_bits(masked(name, values, mask, **options), result)


@pytest.mark.parametrize("name", NAMES)
def test_a_mask_that_selects_all_changes_no_bit(name):
    for dtype in ["f4", "f8", "i8", BFLOAT16]:
        values, start = values_for(name, 20_001, dtype), start_for(name, np.dtype(dtype))
        wanted = getattr(gp, name)(values, **start)
        assert_same_bits(masked(name, values, np.array(True), **start), wanted)


@pytest.mark.parametrize("name", NAMES)
def test_nothing_selected(name):
    for dtype, length in itertools.product(["f4", "i4"], [0, 5]):
        options = {"axis": 1, **start_for(name, np.dtype(dtype))}
        with warnings.catch_warnings(action="ignore"):
            check_masked(name, sample((2, length), dtype), np.zeros(length, bool), **options)


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "max", "var"])
def test_a_selected_nan_propagates(name):
    start = start_for(name, np.dtype("f8"))
    assert np.isnan(getattr(gp, name)([1, np.nan, 2], where=[1, 1, 0], **start))


@pytest.mark.parametrize("name", [*SUMS, *EXTREMES])
def test_initial(name):
    for dtype, initial in [("i1", 7), ("f2", 0.5), ("f4", np.nan), ("f8", -np.inf), ("c8", 2j)]:
        if dtype != "c8" or name in SUMS:
            values, mask = values_for(name, (4, 9), dtype), sample(9, bool)
            for where in np.array(True), mask:
                check_masked(name, values, where, axis=1, initial=initial)
            with warnings.catch_warnings(action="ignore"):
                wanted = expect(name, [values], {"initial": initial})
            assert_close(np.asarray(getattr(gp, name)(values, initial=initial)), wanted)


@pytest.mark.parametrize("name", ["sum", "prod", "mean"])
def test_dtype_and_out(name):
    values, mask = np.random.default_rng(0).uniform(1, 3, (3, 9)), sample(9, bool)
    for source, target in itertools.product(
        ["?", "i1", "u8", "f4"], ["i2", "u8", "f4", "f8", "c8"]
    ):
        check_masked(name, values.astype(source), mask, axis=1, dtype=target)
    out = np.zeros(3)
    assert getattr(gp, name)(values, 1, out=out, where=mask) is out
    assert_same_bits(out, masked(name, values, mask, axis=1))


def test_a_mean_of_large_integers_is_exact():
    assert gp.mean([2**63 - 1, 5, 2**63 - 1, -(2**63)], where=[1, 0, 1, 1]) == (2**63 - 2) / 3


@pytest.mark.parametrize("op", ["and", "or", "xor"])
def test_bitwise_operators(op):
    for dtype in BITWISE:
        check_masked("reduce", sample((50, 3), dtype), sample((50, 3), bool, 1), op=op, axis=1)


def test_through_a_ufunc():
    values, mask = gp.to_device([[1, 9], [5, 7]]), gp.to_device([True, False])
    assert np.maximum.reduce(values, 1, where=mask, initial=2).to_numpy().tolist() == [2, 5]
    assert int(np.sum(values, initial=10, where=mask)) == int(values.sum(where=mask)) + 10 == 16


def test_degrees_of_freedom_count_what_is_selected():
    values, mask = np.array([[1.0, 2, 4], [1, 2, 4]]), np.array([[1, 1, 0], [1, 1, 1]], bool)
    assert masked("var", values, mask, axis=1, correction=2)[0] == np.inf
    assert np.isnan(masked("nanvar", values, mask, axis=1, ddof=2)[0])
    check_masked("std", values + 1e9, mask, axis=1, ddof=1)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"where": np.ones(3, int)}, TypeError, "must be bools"),
        ({"where": [True, False]}, ValueError, "does not broadcast"),
        ({"where": np.ones((2, 2, 3), bool)}, ValueError, "does not broadcast"),
        ({"where": [True] * 3, "initial": None}, ValueError, "needs initial"),
    ],
)
def test_bad_masks(options, error, message):
    out = np.zeros(2)
    with pytest.raises(error, match=message):
        gp.max(np.ones((2, 3)), 1, out, **{"initial": 0, **options})
    assert not out.any()


@pytest.mark.parametrize("dtype", ["f2", "f4", "c16"])
def test_a_masked_sum_has_the_bits_of_one_with_zeros(dtype):
    values, mask = sample(20_001, dtype), sample(20_001, bool, seed=1)
    assert_same_bits(masked("sum", values, mask), gp.sum(np.where(mask, values, 0)))
