import itertools

import numpy as np
import pytest
import standin
from samples import (
    BFLOAT16,
    BITWISE,
    FLOATS,
    INTEGERS,
    LAYOUTS,
    NUMBERS,
    ORDERED,
    SHAPES,
    TILE_BYTES,
    TIMES,
    edge_lengths,
    factors,
    sample,
    with_nans,
)
from support import assert_same_bits, check, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

CASES = [
    *itertools.product(["add", "mul"], NUMBERS),
    *itertools.product(["min", "max"], ORDERED),
    *itertools.product(["and", "or", "xor"], BITWISE),
]


def test_rows_of_four():
    rows = check("cumsum", np.arange(1, 17).reshape(4, 4), axis=1)
    assert rows.tolist() == [[1, 3, 6, 10], [5, 11, 18, 26], [9, 19, 30, 42], [13, 27, 42, 58]]


@pytest.mark.simulated
@pytest.mark.parametrize(("op", "dtype"), CASES, ids=str)
def test_every_operator_and_dtype(op, dtype):
    make = factors if op == "mul" else sample
    for length in edge_lengths(dtype):
        check("scan", make(length, dtype), op=op)
    initial = make(1, dtype, seed=5)[0]
    for shape, axis in [((9000,), 0), ((300, 7), 1), ((1030, 40), 0), ((40, 64), 1)]:
        values = make(shape, dtype)
        check("scan", values, op=op, axis=axis, exclusive=True)
        check("scan", values, op=op, axis=axis, reverse=True, initial=initial)


def test_a_late_record_reaches_later_tiles():
    rising = np.arange(200_000, dtype="i4") + sample(200_000, "i2") // 16
    check("scan", rising, op="max")
    check("scan", rising, op="min", reverse=True, exclusive=True)


@pytest.mark.parametrize("tiles", [31, 32, 33, 65, 1024, 1057])
def test_groups_of_tiles(tiles):
    check("cumsum", sample(tiles * TILE_BYTES // 8 + 1, "i8"))


@pytest.mark.parametrize("shape", SHAPES, ids=str)
def test_every_shape_and_axis(shape):
    for dtype, axis in itertools.product(["u1", "f2", "f4", "i8", "c16"], range(len(shape))):
        check("cumsum", sample(shape, dtype), axis=axis)
        check("scan", sample(shape, dtype), axis=axis, exclusive=True, reverse=True, initial=3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_do_not_change_the_bits(layout):
    for dtype, axis in itertools.product(["i2", "f4", "c8"], [None, 0, 1, -1]):
        values = sample((5, 67, 36), dtype)
        view = LAYOUTS[layout](values)
        assert_same_bits(check("cumsum", view, axis=axis), gp.cumsum(values, axis))
        check("scan", view, axis=axis, reverse=True)


def test_cumprod():
    check("cumprod", factors((30, 500), "f4"), axis=1)
    check("cumprod", np.arange(1, 30))


def test_dtype_argument():
    for source, target in itertools.product([*BITWISE, "f2", "f4", "f8"], NUMBERS):
        values = np.random.default_rng(0).uniform(0.9, 2.2, (3, 9)).astype(source)
        if target != BFLOAT16:
            check("cumsum", values, axis=1, dtype=target)
            check("cumprod", values, axis=1, dtype=target)
            if target.kind != "c":
                check("scan", values, op="max", dtype=target)


def test_narrow_integers_wrap():
    for source, target in itertools.product(INTEGERS, INTEGERS):
        check("scan", sample(20000, source), dtype=target, initial=7)


@pytest.mark.parametrize("dtype", [*FLOATS, *TIMES], ids=str)
def test_nan_propagates(dtype):
    values = with_nans(sample((20, 3000), dtype), share=1e-3)
    for op in ["min", "max"] + ["add"] * (dtype in FLOATS):
        check("scan", values, op=op, axis=1)


@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_sums_of_non_negative_values_never_decrease(dtype):
    rng = np.random.default_rng(0)
    weights = rng.random(1_500_000) ** 40 * (rng.random(1_500_000) < 0.5) / 100
    for shape, axis in [(-1, 0), ((-1, 6), 0), ((50, -1), 1)]:
        sums = gp.scan(weights.astype(dtype).reshape(shape), axis=axis, initial=0.1).astype("f8")
        assert (np.diff(sums, axis=axis) >= 0).all()


@pytest.mark.parametrize("initial", [None, 0.3])
@pytest.mark.parametrize("shape", [(300_001,), (9001, 5), (7, 300)], ids=str)
def test_exclusive_is_inclusive_shifted(shape, initial):
    values = sample(shape, "f4")
    exclusive = gp.scan(values, axis=0, exclusive=True, initial=initial)
    assert_same_bits(exclusive[1:], gp.scan(values, axis=0, initial=initial)[:-1])
    assert_same_bits(exclusive[0], np.full(shape[1:], initial or 0, "f4"))


@pytest.mark.parametrize("shape", [(), (0,), (3, 0), (0, 3), (1, 1)], ids=str)
def test_scalars_and_empty_arrays(shape):
    for axis in (None, 0, -1):
        check("cumsum", np.ones(shape, "i2"), axis=axis)
        check("scan", np.ones(shape, "f4"), axis=axis, reverse=True, exclusive=True)


@pytest.mark.parametrize(("name", "start"), [("sum", 0), ("prod", 1)])
def test_cumulative_forms(name, start):
    ours, plain = getattr(gp, f"cumulative_{name}"), getattr(gp, f"cum{name}")
    for dtype, shape, axis in itertools.product(["?", "u1", "f4"], [(4, 33), (0, 3)], [0, -1]):
        values = sample(shape, dtype)
        wanted = plain(values, axis)
        assert_same_bits(run_everywhere(ours, values, axis=axis), wanted)
        got = run_everywhere(ours, values, axis=axis, include_initial=True)
        assert_same_bits(got, np.insert(wanted, 0, start, axis))
    out = np.full(4, 9.0)
    assert ours(out[:3], out=out, include_initial=True) is out
    assert_same_bits(out, np.insert(plain(np.full(3, 9.0)), 0, start))
    assert ours(np.int8(5), dtype="f4", include_initial=True).tolist() == [start, 5]
    with pytest.raises(ValueError, match="needs an axis"):
        ours(np.ones((2, 2)))
    with pytest.raises(ValueError, match="out has shape"):
        ours(np.ones(4), out=out, include_initial=True)


# ---- Shapes that have a GPU kernel of their own ----

VARIANTS = [{}, {"exclusive": True}, {"reverse": True, "exclusive": True, "initial": 3}]


@pytest.mark.parametrize("dtype", [simulated("?"), simulated("i2"), "i1", "u1", "u2"])
def test_long_sums_of_narrow_integers(dtype):
    length = 1_400_003 if standin.IS_LINKED else 5_000_003
    values = sample(length, dtype)
    if dtype != "?":
        values[: 2**15], values[2**15 : 2**16] = np.iinfo(dtype).max, np.iinfo(dtype).min
    wide = np.cumsum(values)
    assert_same_bits(gp.cumsum(gp.to_device(values)), wide)
    got = gp.scan(gp.to_device(values)[1:], exclusive=True, initial=7)
    assert_same_bits(got, wide[:-1] - wide[0] + 7)
    rows = values[: length // 40_001 * 40_001].reshape(-1, 40_001)
    got = gp.scan(gp.to_device(rows), axis=1, reverse=True)
    assert_same_bits(got, np.cumsum(rows[:, ::-1], 1)[:, ::-1])


def test_a_long_narrow_sum_is_carried_between_chunks():
    gp.configure(chunk_bytes=2**26)
    values = sample(2**24 + 5_000_003, "i1")
    assert_same_bits(gp.cumsum(values), np.cumsum(values))


@pytest.mark.parametrize(
    ("op", "dtype"),
    [simulated("add", "f4"), simulated("add", "i4"), simulated("mul", "f8")]
    + [("add", dtype) for dtype in ("f8", "i8", "c8", "c16")]
    + [("mul", "f4"), ("mul", "i8"), ("max", "f4"), ("min", "i8"), ("xor", "u4")],
)
def test_many_ragged_columns(op, dtype):
    shapes = [(3, 37, 3_501)] if standin.IS_LINKED else [(1, 133, 34_001), (1031, 19, 33)]
    for shape, options in itertools.product(shapes, VARIANTS):
        values = (factors if op == "mul" else sample)(shape, dtype)
        wanted = gp.scan(values, op, axis=1, **options, device="cpu")
        resident = gp.to_device(values)
        assert_same_bits(gp.scan(resident, op, axis=1, **options), wanted)
        if wanted.dtype == dtype:
            assert_same_bits(gp.scan(resident, op, axis=1, **options, out=resident), wanted)


@pytest.mark.gpu
@pytest.mark.parametrize("length", [4096, 4097])
def test_the_longest_of_many_columns(length):
    values = np.resize(factors(1_000_003, "f4"), (length, 34_001))
    assert_same_bits(gp.cumprod(gp.to_device(values), 0), gp.cumprod(values, 0, device="cpu"))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f2", BFLOAT16], ids=str)
def test_sums_of_16_bit_floats_have_one_nan(dtype):
    values = np.ones((4, 300), dtype)
    values[0, 7], values[1, 8], values[2, 9:11], values[3, 3] = (
        np.nan,
        -np.nan,
        (np.inf, -np.inf),
        -np.inf,
    )
    sums = run_everywhere(gp.cumsum, values, axis=1)
    assert_same_bits(sums[:, -1], np.array([np.nan] * 3 + [-np.inf], dtype))
