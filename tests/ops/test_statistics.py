"""The nan forms, average, minmax and ptp."""

import itertools

import numpy as np
import pytest
from samples import (
    BFLOAT16,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    NUMBERS,
    ORDERED,
    TIMES,
    factors,
    sample,
    with_nans,
)
from support import assert_same_bits, check, device_view, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

SHAPES = [((9001,), None), ((60, 20), 1), ((70, 40), 0)]


@pytest.mark.parametrize("name", ["nanvar", "nanstd", "nanprod", "nancumsum", "nancumprod"])
def test_skipping_nan(name):
    make = factors if "prod" in name else sample
    for dtype, (shape, axis) in itertools.product(NUMBERS, SHAPES):
        values = with_nans(make(shape, dtype))
        gp.configure(chunk_bytes=None)
        result = check(name, values, axis=axis)
        gp.configure(chunk_bytes=4096)
        assert_same_bits(run_everywhere(getattr(gp, name), values, axis=axis), result)
    check(name, np.array([[np.nan] * 3, [1, np.inf, np.nan], [np.nan, 2, np.nan]]), axis=1)
    for layout in LAYOUTS.values():
        check(name, layout(with_nans(make((5, 6, 7), "f4"))), axis=1)


@pytest.mark.simulated
def test_nan_is_found_before_a_conversion():
    values = np.array([2.5, np.nan, 3.5])
    assert run_everywhere(gp.nancumsum, values, dtype="i4").tolist() == [2, 2, 5]
    assert run_everywhere(gp.nanprod, values, dtype="u1") == 6
    assert run_everywhere(gp.nanvar, values.astype("f4")) == 0.25


@pytest.mark.parametrize("name", ["nanargmin", "nanargmax"])
@pytest.mark.parametrize("dtype", [*FLOATS, np.dtype("i2"), simulated(np.dtype(">f4"))], ids=str)
def test_positions(name, dtype):
    for shape, axis in SHAPES:
        check(name, with_nans(sample(shape, dtype), share=0.3), axis=axis, keepdims=axis == 0)


@pytest.mark.parametrize(("name", "worst"), [("nanargmin", np.inf), ("nanargmax", -np.inf)])
def test_a_position_is_never_that_of_a_nan(name, worst):
    function = getattr(gp, name)
    for dtype in FLOATS:
        bits = np.array([np.inf, np.nan, -np.inf, -np.nan], dtype).view(f"u{dtype.itemsize}")
        nans = np.concatenate([bits | 1, bits[1::2], bits[1::2] | (bits[1] - 1)]).view(dtype)
        for rest in [worst, worst], [0.0, -0.0], [-0.0, 0.0], [worst, -worst, -worst]:
            found = run_everywhere(function, np.concatenate([nans, np.array(rest, dtype)]))
            assert found == len(nans) + len(rest) - 2
        for nan in nans:
            with pytest.raises(ValueError, match="All-NaN"):
                function(np.array([nan]))
    for dtype in TIMES:
        assert function(np.array(["NaT", 2**63 - 1], dtype)) == 1
        assert function(np.array(["NaT", 1 - 2**63], dtype)) == 1
    out = np.full(2, 7)
    with pytest.raises(ValueError, match="All-NaN"):
        function(gp.to_device([[1, np.nan], [np.nan, np.nan]]), 1, out)
    assert out.tolist() == [7, 7]
    assert function([[1, np.nan], [np.nan, 1]], 1, out) is out
    assert out.tolist() == [0, 1]


def check_minmax(values, **options):
    for k, function in enumerate([gp.min, gp.max]):
        got = run_everywhere(lambda a, k=k, **rest: gp.minmax(a, **rest)[k], values, **options)
        assert_same_bits(got, function(values, **options))


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_minmax(dtype):
    for (shape, axis), share in itertools.product(SHAPES, [0, 0.02]):
        check_minmax(with_nans(sample(shape, dtype), share), axis=axis)
    check_minmax(sample((), dtype))
    if dtype in FLOATS:
        check_minmax(np.array([[0.0, -0.0], [np.inf, -np.inf], [1, -np.nan]], dtype), axis=1)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["i1", "f2", "f4", "f8"])
def test_every_kernel_of_minmax(dtype):
    check_minmax(sample(33_000 // np.dtype(dtype).itemsize, dtype))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_minmax_of_any_axes(layout):
    gp.configure(chunk_bytes=1024)
    for axis in None, 0, -1, (0, 2), ():
        check_minmax(LAYOUTS[layout](sample((5, 67, 6), "f4")), axis=axis, keepdims=axis == 0)


def test_minmax_of_many_lines_or_none():
    check_minmax(sample((3, 2, 2**20 + 1), "i1"), axis=1)
    check_minmax(np.zeros((0, 3)), axis=1)
    with pytest.raises(ValueError, match="at least one element"):
        gp.minmax(np.zeros((0, 3)), axis=0)


@pytest.mark.simulated
def test_ptp():
    for dtype in [*INTEGERS, "f2", "f4", "f8"]:
        check("ptp", with_nans(sample((6, 9), dtype), 0.05), axis=1)
    check("ptp", sample((6, 9), "f4"), keepdims=True)
    out = np.zeros(2)
    assert gp.ptp([[1, 5], [2, 2]], 1, out) is out
    assert out.tolist() == [4, 0]
    with pytest.raises(TypeError):
        gp.ptp([True, False])


@pytest.mark.parametrize("axis", [None, simulated(1), (2, 0), ()], ids=str)
def test_average(axis):
    shape = (4, 50, 3)
    axes = range(3) if axis is None else np.atleast_1d(axis).astype(int)
    for dtypes, sides, keepdims in itertools.product(
        [("f4", "f4"), ("i1", "u1"), ("f2", "f2"), ("c8", "f8"), ("?", "f4")],
        [shape, [shape[k] for k in axes], None],
        [False, True],
    ):
        arrays = [np.asarray(sample(shape, "f4") ** 2 * 9 + 1).astype(dtypes[0])]
        if sides is not None:
            arrays.append(np.asarray(abs(sample(sides, "f4", 1)) * 3 + 1).astype(dtypes[1]))
        for k in range(2):

            def part(xp, a, weights=None, k=k, keepdims=keepdims, **rest):
                return xp.average(a, axis, weights, True, keepdims=keepdims, **rest)[k]

            got = run_everywhere(lambda *a, **rest: part(gp, *a, **rest), *arrays)
            assert got.dtype == part(np, *arrays).dtype
            wide = part(np, *(a.astype(np.result_type(a, float)) for a in arrays))
            gp.testing.assert_matches(got, wide)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_average_of_arrays_that_are_alike(dtype):
    values, weights = sample((4, 50, 3), dtype), sample((3, 50, 4), dtype, 1).T
    for axis, keepdims in itertools.product([None, 1, (0, 2), ()], [False, True]):
        for a, w in [(values, weights), (weights, values), (values[0, 0, 0], values[0, 0, 1])]:
            if a.ndim == 0 and axis:
                continue
            ours = [device_view(np.asarray(x)) for x in (a, w)]
            got = gp.average(ours[0], axis, ours[1], keepdims=keepdims)
            composed, _ = gp.average(ours[0], axis, ours[1], True, keepdims=keepdims)
            assert_same_bits(got, composed)
            assert got._is_scalar == composed._is_scalar
            assert gp.squeeze(got).strides == gp.squeeze(composed).strides
    weights[2, :, 1] = [1, -1] * 25
    with pytest.raises(ZeroDivisionError, match="sum to zero"):
        gp.average(gp.to_device(values), 1, gp.to_device(weights))


def test_bad_weights():
    values = np.ones((2, 3))
    with pytest.raises(TypeError, match="need an axis"):
        gp.average(values, weights=[1, 2, 3])
    with pytest.raises(ValueError, match="weights have shape"):
        gp.average(values, 0, [1, 2, 3])
    with pytest.raises(ZeroDivisionError):
        gp.average(gp.to_device(values), 0, [1, -1])
    assert gp.average(np.ones(300, BFLOAT16), weights=np.ones(300, BFLOAT16)).dtype == BFLOAT16


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("name", ["var", "std", "nanvar", "nanstd"])
def test_a_given_mean_with_special_values(name):
    lines = np.array(list(itertools.product([1, 4, np.nan, np.inf], repeat=3)))
    for mean, ddof, where in itertools.product(
        [1.0, -np.inf, np.nan], [0, 1, 3], [True, np.array([True, False, True])]
    ):
        if name.startswith("nan") and np.isnan(mean):
            continue  # NumPy then skips every term, but still counts them
        options = {"axis": 1, "mean": mean, "ddof": ddof, "where": where}
        got = run_everywhere(getattr(gp, name), lines, **options)
        np.testing.assert_allclose(got, getattr(np, name)(lines, **options), rtol=1e-14)


@pytest.mark.parametrize("name", ["ptp", "nanargmin", "nanvar", "nanprod"])
def test_a_result_is_not_broadcast_into_out(name):
    with pytest.raises(ValueError, match="shape"):
        getattr(gp, name)(np.eye(2), 0, out=np.zeros((2, 2), int))


@pytest.mark.parametrize("name", ["var", "std", "nanvar", "nanstd"])
def test_a_given_mean(name):
    function, mask = getattr(gp, name), sample((6, 40), bool, 1)
    for dtype, axis, options in itertools.product(
        ["f4", "c16", "i2"], [None, 1], [{}, {"ddof": 1, "keepdims": True}, {"where": mask}]
    ):
        values = sample((6, 40), dtype)
        for mean in np.mean(values, axis, keepdims=True), np.zeros((), values.mean().dtype):
            got = run_everywhere(
                lambda a, m, **rest: function(a, mean=m, **rest), values, mean, axis=axis, **options
            )
            wanted = getattr(np, name)(values, axis, mean=mean, **options)
            assert got.dtype == wanted.dtype
            gp.testing.assert_matches(got, wanted)
    assert function(np.ones(3, "f4"), mean=1.0).dtype == "f4"
    with pytest.raises(ValueError, match="mean has shape"):
        function(np.ones((3, 3)), 1, mean=np.ones(3))
    with pytest.raises(ValueError, match="only one"):
        function([1, 2, 3], ddof=1, correction=1)
