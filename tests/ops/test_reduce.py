import itertools

import numpy as np
import pytest
from samples import (
    BFLOAT16,
    BITWISE,
    COMPLEX,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    NUMBERS,
    ORDERED,
    SHAPES,
    TIMES,
    edge_lengths,
    factors,
    sample,
    with_nans,
)
from support import assert_same_bits, check

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

ARITHMETIC = ["sum", "prod", "mean", "nansum", "nanmean", "var", "std"]
COUNTING = ["any", "all", "count_nonzero"]
ORDERING = ["min", "max", "nanmin", "nanmax", "argmin", "argmax"]
CASES = [*itertools.product(ARITHMETIC + COUNTING, NUMBERS), *itertools.product(ORDERING, ORDERED)]


def data_for(name, shape, dtype):
    if name == "prod":
        return factors(shape, dtype)
    values = sample(shape, dtype)
    if name in COUNTING:
        share = {"any": 1 - 1 / values.size, "all": 1 / values.size, "count_nonzero": 0.5}[name]
        values[np.random.default_rng(1).random(shape) < share] = 0
    return with_nans(values) if name.startswith("nan") else values


@pytest.mark.simulated
@pytest.mark.parametrize(("name", "dtype"), CASES, ids=str)
def test_every_dtype(name, dtype):
    for length in edge_lengths(dtype):
        check(name, data_for(name, length, dtype))
    for shape, axis in [((300, 7), 1), ((1030, 70), 0), ((3, 100, 4), 1), ((40, 64), 1)]:
        check(name, data_for(name, shape, dtype), axis=axis)


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_shape_and_axis(shape):
    cases = [("sum", d) for d in ("u1", "f2", "f4", "i8", "c16")] + [
        ("argmax", "i1"),
        ("var", "f4"),
    ]
    for (name, dtype), axis in itertools.product(cases, range(len(shape))):
        check(name, sample(shape, dtype), axis=axis)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", ["sum", "std", "argmin"])
def test_a_view_gives_the_bits_of_its_copy(name, layout):
    axes = [None, 0, 1, -1] + ([] if name == "argmin" else [(0, 1), (2, 0), (1, 2), ()])
    for dtype, axis in itertools.product(["i2", "f4", "f8" if name == "argmin" else "c8"], axes):
        view = LAYOUTS[layout](sample((5, 67, 36), dtype))
        result = check(name, view, axis=axis, keepdims=axis == 1)
        assert_same_bits(result, getattr(gp, name)(view.copy("K"), axis=axis, keepdims=axis == 1))


@pytest.mark.parametrize("axis", [None, 0, 1, 2, (0, 2)], ids=str)
def test_broadcast_input(axis):
    check("sum", np.broadcast_to(sample((50, 1), "f4"), (3, 50, 700)), axis=axis)


def test_sixty_four_dimensions():
    values = sample((2, 3, 2, 5), "f4").reshape(2, *[1] * 30, 3, 2, *[1] * 30, 5)
    assert_same_bits(gp.sum(values, axis=(0, 63)).ravel(), gp.sum(values.squeeze(), (0, 3)).ravel())
    assert gp.argmax(values) == values.argmax()


def test_the_result_is_laid_out_like_the_input():
    assert gp.sum(np.ones((3, 4, 5), order="F"), axis=1).flags.f_contiguous


@pytest.mark.simulated
@pytest.mark.parametrize("op", ["add", "mul", "min", "max", "and", "or", "xor"])
def test_operators(op):
    dtypes = {"add": NUMBERS, "mul": NUMBERS, "min": ORDERED, "max": ORDERED}.get(op, BITWISE)
    for dtype in dtypes:
        make = factors if op == "mul" else sample
        initial = make(1, dtype, seed=5)[0]
        check("reduce", make(40000, dtype), op=op)
        check("reduce", make((700, 3), dtype), op=op, axis=1, initial=initial)
        check("reduce", make((3, 700), dtype), op=op, axis=0, keepdims=True)
        check("reduce", make((0, 4), dtype), op=op, axis=0, initial=initial)
        if op not in ("min", "max"):
            check("reduce", make((0, 4), dtype), op=op, axis=0)


def test_a_ufunc_names_its_operator():
    assert gp.reduce([3, 9, 4], np.maximum) == 9
    assert gp.reduce([6, 3], np.bitwise_and) == 2


@pytest.mark.parametrize("name", ["sum", "prod", "mean", "nansum"])
def test_dtype_argument(name):
    for source, target in itertools.product([*BITWISE, "f2", "f4", "f8"], NUMBERS):
        if name == "nansum" and np.dtype(source).kind == "f" and target.kind == "b":
            continue
        values = np.random.default_rng(0).uniform(0.9, 2.2, (3, 9)).astype(source)
        if target != BFLOAT16:
            check(name, values, axis=1, dtype=target)


def test_narrow_integer_sums_wrap():
    for source, target in itertools.product(INTEGERS, INTEGERS):
        check("sum", sample(3000, source), dtype=target)
        check("prod", factors(3000, source), dtype=target)


@pytest.mark.parametrize("dtype", [*FLOATS, *TIMES], ids=str)
@pytest.mark.parametrize("name", ORDERING)
def test_nan_in_orderings(name, dtype):
    check(name, with_nans(sample(70000, dtype), share=1e-4))
    check(name, with_nans(sample((200, 3), dtype), share=0.7), axis=1)
    if dtype in FLOATS:
        check(name, -with_nans(sample((200, 3), dtype), share=0.5), axis=1)


@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_the_first_tie_wins(dtype):
    values = np.random.default_rng(0).integers(0, 2, (3, 50000)).astype(dtype)
    for name, axis in itertools.product(["argmin", "argmax"], [None, 0, 1]):
        check(name, values, axis=axis)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_signed_zeros(dtype):
    for zeros in np.array([[0.0, -0.0], [-0.0, 0.0]], dtype):
        assert_same_bits(check("min", zeros), dtype.type(-0.0))
        assert_same_bits(check("max", zeros), dtype.type(0.0))
        assert (
            check("argmin", zeros) == check("argmax", zeros) == check("count_nonzero", zeros) == 0
        )
    assert_same_bits(check("sum", np.array([-0.0], dtype)), dtype.type(0.0))


@pytest.mark.parametrize("dtype", COMPLEX, ids=str)
def test_either_part_makes_a_complex_number_nonzero(dtype):
    values = np.array([0, 1, 1j, complex(-0.0, -0.0), complex(0, np.nan)], dtype)
    assert check("count_nonzero", values) == 3


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "var", "nansum", "nanmean"])
def test_infinities(name):
    rows = np.array([[1, np.inf, 2], [np.inf, -np.inf, 0], [np.nan] * 3, [-np.inf, 1, np.nan]])
    check(name, rows, axis=1)
    check(name, rows.reshape(-1, 1).astype("f4"), axis=1)


@pytest.mark.parametrize(("dtype", "mean"), [("f4", 1e6), ("f8", 1e14), ("c16", 1e12 - 1e12j)])
def test_variance_beside_a_large_mean(dtype, mean):
    values = (sample(100_000, dtype) + mean).astype(dtype)
    exact = np.var((values - values[0]).astype(np.clongdouble), ddof=1)
    assert abs(gp.var(values, ddof=1) - exact) <= 64 * np.finfo(dtype).eps * exact


def test_the_variance_of_one_negative_value_is_plus_zero():
    for name, values in [("var", [-3]), ("std", [-3.0]), ("nanstd", [np.nan, -3])]:
        assert not np.signbit(getattr(gp, name)(values))


def test_variance_options():
    check("var", sample((4, 50), "i4"), axis=1, ddof=1.5)
    check("std", sample((4, 50), "f4"), dtype="f8")
    check("var", sample((4, 50), "c8"), axis=0, dtype="c16")


def test_float32_sums_stay_accurate_along_columns():
    values = np.full((2**21 + 3, 2), 0.1, "f4")
    check("sum", values, axis=0)


def test_subnormals_are_kept():
    assert_same_bits(check("sum", np.full(1000, 2.0**-149, "f4")), np.float32(1000 * 2.0**-149))


@pytest.mark.parametrize("name", ARITHMETIC + COUNTING + ORDERING)
def test_scalars_and_empty_results(name):
    check(name, np.float32(2.5))
    check(name, np.zeros((0, 4), "f4"), axis=1)


@pytest.mark.parametrize("name", ["sum", "prod", "nansum", *COUNTING])
def test_empty_axis(name):
    for dtype in NUMBERS:
        check(name, np.zeros((3, 0, 4), dtype), axis=1)
        check(name, np.zeros(0, dtype))


@pytest.mark.parametrize("name", ["mean", "nanmean", "var", "std"])
def test_an_empty_average_warns(name):
    with pytest.warns(RuntimeWarning) as caught:
        result = getattr(gp, name)(np.zeros((0, 2)), axis=0)
    assert_same_bits(result, np.full(2, np.nan))
    assert [warning.filename for warning in caught] == [__file__]


def test_too_few_degrees_of_freedom():
    with pytest.warns(RuntimeWarning, match="Degrees of freedom"):
        assert gp.var([1.0, 2.0], ddof=3) == np.inf
