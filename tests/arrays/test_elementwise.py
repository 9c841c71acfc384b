"""Operators, ufuncs and `where`."""

import itertools
import operator
import sys
import warnings

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from reference import ULPS
from samples import (
    BFLOAT16,
    BOOL,
    COMPLEX,
    FLOAT8,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    NUMBERS,
    TIMES,
    is_inexact,
    sample,
    with_nans,
)
from support import assert_same_bits, device_view, raises_by_the_next_wait

import gpuprim as gp
from gpuprim import _core

pytestmark = pytest.mark.usefixtures("engine")

UFUNCS = [getattr(np, name) for name in _core.ufunc_names if name not in ("where", "clip")]
EXTREMES = [np.minimum, np.maximum, np.fmin, np.fmax]
ORDERING = [np.less, np.less_equal, np.greater, np.greater_equal, *EXTREMES]
OPERATORS = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift"
COMPARISONS = [getattr(operator, name) for name in ["lt", "le", "eq", "ne", "gt", "ge"]]


def edge_values(dtype):
    if dtype == BOOL:
        return np.array([False, True])
    if dtype.kind == "c":
        return np.concatenate([sample(30, dtype), np.array([0, 1, -1, 2, -3, 1j, -4j, 0.5], dtype)])
    if is_inexact(dtype):
        info = ml_dtypes.finfo(dtype)
        ends = [0.0, 0.5, 1, 1.5, 2, 2.5, 3, 10, np.inf, np.nan, info.max, info.smallest_subnormal]
        values = np.array(ends, dtype)
        return np.concatenate([values, -values, sample(20, dtype)])
    info = np.iinfo(dtype)
    small = np.array([0, 1, 2, 3, 7, info.bits - 1, info.bits, -1, -2, -7]).astype(dtype)
    return np.concatenate([small, np.array([info.min, info.max], dtype), sample(20, dtype)])


def keeps_whole_numbers(ufunc, dtype):
    """These do since NumPy 2.1, and gpuprim's do with any NumPy."""
    return ufunc in (np.floor, np.ceil, np.trunc) and dtype.kind in "biu"


def numpy_result(ufunc, *arrays):
    """16-bit floats are computed in float32 and rounded once."""
    with warnings.catch_warnings(action="ignore"):
        if keeps_whole_numbers(ufunc, arrays[0].dtype):
            return arrays[0]
        if ufunc is np.reciprocal and arrays[0].dtype.kind == "i":  # NumPy's varies for 0
            return ufunc(*arrays) * (arrays[0] != 0)
        if arrays[0].dtype not in ("f2", BFLOAT16):
            return ufunc(*arrays)
        if ufunc is np.nextafter:  # for equal zeros, it differs from NumPy's own float32
            return np.where(arrays[0] == arrays[1], arrays[1], ufunc(*arrays))
        result = ufunc(*(a.astype("f4") for a in arrays))
        return result if result.dtype == BOOL else result.astype(arrays[0].dtype)


@pytest.mark.simulated
@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_every_ufunc_and_dtype(ufunc, dtype):
    values = edge_values(dtype)
    grids = list(np.meshgrid(*[values] * ufunc.nin))
    if ufunc is np.power and dtype.kind == "i":
        grids[1] = grids[1] & np.iinfo(dtype).max
    arrays = [np.resize(grid, 9001) for grid in grids]
    try:
        expected = numpy_result(ufunc, *arrays)
    except TypeError:
        expected = None
    if expected is None or (dtype.kind == "c" and ufunc in ORDERING):
        with pytest.raises(TypeError):
            ufunc(*map(gp.to_device, arrays))
        return

    got = ufunc(*map(gp.to_device, arrays)).to_numpy()
    assert got.dtype == expected.dtype
    if gp.get_device() != "cpu":
        assert_same_bits(got, ufunc(*(gp.to_device(a, "cpu") for a in arrays)))
    if not is_inexact(got.dtype):
        assert_same_bits(got, expected)
        return
    info = ml_dtypes.finfo(got.dtype)
    with warnings.catch_warnings(action="ignore"):
        got, expected = (x.astype("c16" if x.dtype.kind == "c" else "f8") for x in (got, expected))
        if dtype.kind == "c":
            finite = np.isfinite(expected)
            assert np.array_equal(np.isfinite(got), finite)
            np.testing.assert_allclose(got[finite], expected[finite], 16 * info.eps, info.eps)
        elif ufunc.__name__ in (*ULPS, "logaddexp"):
            exact = ufunc(*(a.astype("f8").astype("g") for a in arrays)).astype("f8")
            expected = np.where(np.isfinite(expected), exact, expected)
            tiny = float(info.eps if ufunc is np.logaddexp else info.smallest_subnormal)
            np.testing.assert_allclose(got, expected, 3 * float(info.eps), tiny)
        else:
            np.testing.assert_array_equal(got, expected)
            has_sign = ~np.isnan(expected) | (ufunc is np.copysign)
            if ufunc not in EXTREMES:
                assert np.array_equal(np.signbit(got), np.signbit(expected) & has_sign)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", [d for d in NUMBERS + TIMES if d.kind != "c"], ids=str)
def test_clip_is_a_maximum_and_then_a_minimum(dtype):
    values = with_nans(sample(20, dtype), 0.2) if dtype.kind in "mM" else edge_values(dtype)[:20]
    a, low, high = (gp.to_device(grid) for grid in np.meshgrid(values, values, values))
    assert_same_bits(
        _core.ufunc("clip", None, None, a, low, high),
        np.minimum(np.maximum(a, low), high).to_numpy(),
    )


def test_power_is_within_one_unit_in_the_last_place():
    rng = np.random.default_rng(0)
    x = np.concatenate([np.exp(rng.uniform(-700, 700, 20000)), rng.uniform(0.5, 2, 20000)])
    y = rng.uniform(-700, 700, len(x)) / np.log(x)
    exact = x.astype(np.longdouble) ** y
    got = (gp.to_device(x) ** y).to_numpy()
    assert (np.abs(got - exact) < np.spacing(got)).all()
    assert (10.0 ** gp.arange(23)).to_numpy().tolist() == [float(10**k) for k in range(23)]


@pytest.mark.simulated
def test_negative_integer_powers():
    with pytest.raises(ValueError, match="negative"):
        gp.arange(3) ** -1
    with pytest.raises(ValueError, match="negative"):
        gp.arange(3) ** [1, -5, 2]
    bases, exponents = gp.full(10**5, 3), gp.full(10**5, 2, "i1")
    exponents[77_777] = -5
    with raises_by_the_next_wait(ValueError, "negative"):
        bases **= exponents
    assert bases[77_777].item() == 3
    assert (2.0**exponents).min().item() == 1 / 32
    assert (gp.arange(3) ** gp.arange(3)).to_numpy().tolist() == [1, 1, 4]


def test_complex_special_values():
    values = np.array(
        [complex(a, b) for a in (0.0, -4, np.inf, -np.inf, 1e308) for b in (0.0, -0.0, np.inf)]
    )
    with warnings.catch_warnings(action="ignore"):
        for ufunc in (np.abs, np.sqrt, np.log, np.isnan, np.isfinite):
            got, expected = ufunc(gp.to_device(values)).to_numpy(), ufunc(values)
            np.testing.assert_allclose(np.real(got), np.real(expected), 1e-15)
            np.testing.assert_allclose(np.imag(got), np.imag(expected), 1e-15)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_minus_zero_is_the_smaller(dtype):
    a, b = gp.to_device(np.array([0.0, -0.0], dtype)), np.array([-0.0, 0.0], dtype)
    assert_same_bits(np.minimum(a, b), np.full(2, -0.0, dtype))
    assert_same_bits(np.maximum(a, b), np.full(2, 0.0, dtype))


@pytest.mark.parametrize("name", OPERATORS.split())
def test_operators(name):
    a, b = np.arange(1, 13).reshape(3, 4), np.array([1, 2, 3, 2])
    function, in_place = getattr(operator, name), getattr(operator, "i" + name.rstrip("_"))
    for left, right in [(gp.to_device(a), b), (a, gp.to_device(b)), (a.tolist(), gp.to_device(b))]:
        assert_same_bits(function(left, right).to_numpy(), function(a, b))
    assert_same_bits(function(3, gp.to_device(b)).to_numpy(), function(3, b))
    target = gp.to_device(a.astype(function(a, b).dtype))
    assert in_place(target, 2) is target
    assert_same_bits(target, function(a, 2))


def test_other_operators():
    a = np.array([-3, 0, 5])
    for function in (operator.neg, operator.pos, operator.abs, operator.invert):
        assert_same_bits(function(gp.to_device(a)).to_numpy(), function(a))
    for function in COMPARISONS:
        assert_same_bits(function(gp.to_device(a), 0).to_numpy(), function(a, 0))
        assert_same_bits(function(0.0, gp.to_device(a)).to_numpy(), function(0.0, a))
    for function in (divmod, np.divmod):
        assert np.array_equal(np.array(function(gp.to_device(a), 2)), divmod(a, 2))
        assert np.array_equal(np.array(function(a, gp.full(3, 2))), divmod(a, 2))
    assert (gp.arange(3) == range(3)).all()
    assert_same_bits(gp.to_device([-np.inf, -0.0]) ** 0.5, np.array([np.nan, -0.0]))


def test_promotion_is_numpys():
    dtypes = [dtype for dtype in NUMBERS if dtype != BFLOAT16]
    scalars = [True, 3, 2.5, 1j, np.int8(3), np.float64(2.5), np.array(3, "u2")]
    for first, ufunc in itertools.product(dtypes, [np.add, np.equal]):
        a = np.arange(5).astype(first)
        for b in scalars + [np.arange(5)[::-1].astype(second) for second in dtypes]:
            assert_same_bits(ufunc(gp.to_device(a), b), ufunc(a, b))


def numpy_dtype(ufunc, types, out):
    """The result's dtype by NumPy's rules, or None if NumPy or gpuprim has no such loop."""
    dtypes = [kind for kind in types if isinstance(kind, np.dtype)]
    half = np.dtype("f4" if "f2" in dtypes else "f2")
    *types, out = (half if kind is BFLOAT16 else kind for kind in (*types, out))
    if ufunc.__name__.startswith("logical"):
        types = [
            BOOL if isinstance(kind, type) or kind.kind not in "mM" else kind for kind in types
        ]
    elif dtypes[0] in FLOAT8:  # Python's floats are weak beside float8 only in newer ml_dtypes
        types = [dtypes[0] if kind is float else kind for kind in types]
    if ufunc in [*ORDERING[:4], np.equal, np.not_equal] and dtypes[0].kind in "iu":
        types = [dtypes[0] if kind is int else kind for kind in types]  # compared by value
    try:
        loop = ufunc.resolve_dtypes((*types, out))
    except TypeError:
        return None
    if ufunc.__name__.startswith("logical") and any(dtype.kind in "mM" for dtype in dtypes):
        return None
    if loop[0] in FLOAT8 or (loop[0].kind == "c" and ufunc in ORDERING):
        return None
    if keeps_whole_numbers(ufunc, dtypes[0]):
        return dtypes[0]
    return BFLOAT16 if BFLOAT16 in dtypes and loop[-1] == "f2" else loop[-1]


def our_dtype(ufunc, types, out):
    operands = [kind(1) if isinstance(kind, type) else gp.empty(0, kind) for kind in types]
    try:
        return ufunc(*operands, out=None if out is None else gp.empty(0, out)).dtype
    except TypeError:
        return None


@pytest.mark.parametrize("ufunc", UFUNCS, ids=lambda ufunc: ufunc.__name__)
def test_dtypes_are_those_that_numpy_resolves(ufunc):
    kinds = [*NUMBERS, *FLOAT8, np.dtype("m8[s]"), np.dtype("M8[s]"), int, float, complex]
    for types in itertools.product(kinds, repeat=ufunc.nin):
        if not all(isinstance(kind, type) for kind in types):
            assert str(our_dtype(ufunc, types, None)) == str(numpy_dtype(ufunc, types, None)), types


@pytest.mark.parametrize("ufunc", [np.add, np.divide, np.absolute, np.less], ids=str)
def test_out_must_be_of_the_same_kind(ufunc):
    for dtype, out in itertools.product(NUMBERS, repeat=2):
        types = [dtype] * ufunc.nin
        fits = numpy_dtype(ufunc, types, out) is not None
        assert str(our_dtype(ufunc, types, out)) == str(out if fits else None), (dtype, out)


def test_the_common_dtype_is_numpys():
    kinds = [*(dtype for dtype in NUMBERS if dtype != BFLOAT16), int, float, complex]
    for types in itertools.product(kinds, repeat=3):
        expected = np.result_type(*(kind() if isinstance(kind, type) else kind for kind in types))
        assert _core.common_dtype(*types) == expected, types


def test_a_plain_call_runs_no_python():
    d, calls = gp.arange(6, dtype="i2"), []
    mask, indices, total = d > 2, gp.to_device([1, 0]), d.sum()
    sys.setprofile(
        lambda frame, event, _: event == "call" and calls.append(frame.f_globals["__name__"])
    )
    try:
        results = [d * 2.5, -d, d[mask], d[indices], d[np.array([2])]]
        d[mask], d[0], d[1] = 7, np.int64(9), total
    finally:
        sys.setprofile(None)
    assert [module for module in calls if module.startswith(("gpuprim", "numpy"))] == []
    assert [result.size for result in results] == [6, 6, 3, 2, 1]
    assert d.to_numpy().tolist() == [9, 15, 2, 7, 7, 7]


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "f2", "f4"])
def test_a_wider_scalar_compares_exactly(dtype):
    host = edge_values(np.dtype(dtype))
    with warnings.catch_warnings(action="ignore"):
        wide = host[:14].astype("f8")
        scalars = [*wide, *np.nextafter(wide, np.inf), *np.nextafter(wide, -np.inf)]
    scalars += [np.int64(-1), np.int64(2**40 + 1), np.uint64(2**64 - 1), np.float32(0.1)]
    resident = gp.to_device(host)
    for compare, scalar in itertools.product(COMPARISONS, scalars):
        assert_same_bits(compare(resident, scalar), compare(host, scalar))
        assert_same_bits(compare(scalar, resident), compare(scalar, host))


def test_bfloat16_follows_float16s_rules():
    a = gp.ones(2, BFLOAT16)
    assert {(a * 2.5).dtype, (a + np.int8(1)).dtype, gp.where(a, a, 0.5).dtype} == {BFLOAT16}
    assert {(a + np.float16(1)).dtype, (a + np.int16(1)).dtype} == {np.dtype("f4")}


@pytest.mark.parametrize("dtype", ["?", *INTEGERS])
def test_integers_compare_with_floats(dtype):
    host = edge_values(dtype)
    near = [
        float(x) + step for x in (host.min(), host.max(), 0, 1) for step in (-1, -0.5, 0, 0.5, 1)
    ]
    for compare, number in itertools.product(COMPARISONS, [*near, -0.0, np.nan, np.inf, -np.inf]):
        assert_same_bits(compare(gp.to_device(host), number), compare(host, number))


@pytest.mark.simulated
@pytest.mark.parametrize("compare", COMPARISONS, ids=lambda compare: compare.__name__)
def test_integers_compare_exactly(compare):
    signed, unsigned = (
        np.array([[-1], [0], [2**63 - 1]]),
        np.array([0, 2**63 - 1, 2**63, 2**64 - 1], "u8"),
    )
    assert_same_bits(compare(gp.to_device(signed), unsigned), compare(signed, unsigned))
    assert_same_bits(compare(gp.to_device(unsigned), signed), compare(unsigned, signed))
    ufunc = {
        "lt": np.less,
        "le": np.less_equal,
        "eq": np.equal,
        "ne": np.not_equal,
        "gt": np.greater,
        "ge": np.greater_equal,
    }[compare.__name__]
    for dtype, number in itertools.product(INTEGERS, [-(10**30), -200, -1, 300, 2**63, 10**30]):
        a = edge_values(dtype)
        assert ufunc(gp.to_device(a), number).to_numpy().tolist() == [
            compare(int(x), number) for x in a
        ]
        assert ufunc(number, gp.to_device(a)).to_numpy().tolist() == [
            compare(number, int(x)) for x in a
        ]


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", TIMES, ids=str)
def test_times_compare(dtype):
    a, b = (with_nans(sample(500, dtype, seed), 0.3, seed) for seed in (0, 1))
    for ufunc in [*ORDERING, np.equal, np.not_equal]:
        assert_same_bits(ufunc(gp.to_device(a), b), ufunc(a, b))
        assert_same_bits(ufunc(gp.to_device(a), b[7]), ufunc(a, b[7]))
    assert_same_bits(np.isnan(gp.to_device(a)), np.isnat(a))
    assert_same_bits(np.isfinite(gp.to_device(a)), np.isfinite(a))


@settings(max_examples=200)
@given(
    mutually_broadcastable_shapes(num_shapes=3, max_dims=5, min_side=0, max_side=7)
    | mutually_broadcastable_shapes(num_shapes=3, max_dims=2, max_side=300),
    st.lists(st.sampled_from(list(LAYOUTS)), min_size=3, max_size=3),
    st.sampled_from([("f4", "f4"), ("i1", "i1"), ("i2", "f8"), ("c8", "f2")]),
    st.sampled_from([None, 1000]),
)
def test_broadcasting(shapes, layouts, dtypes, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    arrays = [
        LAYOUTS[layout](np.asarray(sample(shape, dtype, seed)))
        for seed, (shape, layout, dtype) in enumerate(
            zip(shapes.input_shapes, layouts, [*dtypes, "?"], strict=True)
        )
    ]
    (a, b, mask), views = arrays, [device_view(array) for array in arrays]
    assert_same_bits(views[0] - views[1], a - b)
    assert_same_bits(a - views[1], a - b)
    assert_same_bits(gp.where(views[2], *views[:2]), np.where(mask, a, b))
    assert_same_bits(gp.where(mask, a, b), np.where(mask, a, b))
    out = device_view(LAYOUTS[layouts[2]](np.zeros(shapes.result_shape, "c16")))
    assert np.subtract(*views[:2], out=out) is out
    assert_same_bits(out, np.broadcast_to(a - b, out.shape).astype("c16"))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", NUMBERS + FLOAT8 + TIMES, ids=str)
def test_where_moves_every_dtype(dtype):
    a, b, condition = sample(9001, dtype), sample(9001, dtype, seed=1), sample(9001, "f4").round()
    assert_same_bits(np.where(gp.to_device(condition), a, b), np.where(condition, a, b))


def test_where_with_scalars():
    assert_same_bits(gp.where([True, False], np.float32(1), 2.5), np.float32([1, 2.5]))
    assert_same_bits(gp.where(False, 1, 2), np.array(2))


def test_where_with_only_a_condition():
    assert [a.tolist() for a in gp.where(gp.eye(2))] == [[0, 1], [0, 1]]
    with pytest.raises(ValueError, match="neither"):
        gp.where([True], 1)


def test_in_place_with_overlap():
    values = np.arange(100_000.0)
    resident = gp.to_device(values)
    for array in (values, resident):
        array += array[::-1]
        array[1:] -= array[:-1] * 3
        array[1:] += array[:-1]
        array -= array[5]
    assert_same_bits(resident, values)


def test_the_result_is_laid_out_like_the_input():
    assert (gp.ones((3, 4), order="F") + np.ones(4)).strides == (8, 24)
    assert (gp.ones((3, 1)) + gp.ones(4)).strides == (32, 8)


def test_a_thousand_steps_move_no_data():
    state, expected = gp.arange(1000.0) / 1000, np.arange(1000.0) / 1000
    before = gp.stats()

    def step(x):
        return np.where(x > 0.5, x * 0.75, np.sqrt(x) + np.float64(0.01)) / np.max(abs(x))

    for _ in range(1000):
        state, expected = step(state), step(expected)
    after = gp.stats()
    assert all(after[key] == before[key] for key in ("bytes_to_device", "bytes_to_host"))
    assert_same_bits(state, expected)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda d: d + np.ones(4), ValueError, r"\(3,\) and \(4,\)"),
        (lambda d: operator.iadd(d, np.ones((2, 3), int)), ValueError, "out has shape"),
        (lambda d: operator.iadd(d, 0.5), TypeError, "same_kind"),
        (lambda d: d.astype("u1") + 300, OverflowError, "300"),
        (lambda d: d + "a", TypeError, "str"),
        (lambda d: operator.iadd(d, np.ma.array([1, 2, 3], mask=[0, 1, 0])), TypeError, "mask"),
        (lambda d: d.astype(COMPLEX[0]) < 1, TypeError, "complex64"),
        (lambda d: d.astype(FLOAT8[0]) + d.astype(FLOAT8[0]), TypeError, "float8"),
        (lambda d: d.view("M8[s]") + d.view("M8[s]"), TypeError, "datetime64"),
        (lambda d: d.view("m8[s]") < d.view("m8[M]"), TypeError, "not defined"),
        (lambda d: np.add(d, d, order="F"), TypeError, "order"),
        (hash, TypeError, "unhashable"),
    ],
)
def test_errors_change_nothing(call, error, message):
    resident = gp.arange(3)
    with pytest.raises(error, match=message):
        call(resident)
    assert resident.to_numpy().tolist() == [0, 1, 2]


def test_another_type_may_take_over_an_operator():
    class Unit:
        __array_ufunc__ = None

        def __rmul__(self, other):
            return "metres"

    assert gp.ones(2) * Unit() == "metres"
