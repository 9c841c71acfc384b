"""take and take_along_axis with mode="fill"."""

import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from samples import FLOAT8, INTEGERS, LAYOUTS, NUMBERS, TIMES, sample
from support import assert_same_bits, device_view, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def check_fill(name, a, indices, axis, fill):
    """NumPy takes from an array that has the value appended."""
    line, along = (a.ravel(), 0) if axis is None else (a, axis)
    length = line.shape[along]
    end = np.full((*line.shape[:along], 1, *line.shape[along + 1 :]), fill)
    wide = indices.astype("i8")
    places = np.where((wide >= 0) & (wide < length), wide, length)
    wanted = getattr(np, name)(np.concatenate([line, end], along), places, along)
    options = {"axis": axis, "mode": "fill", "fill_value": fill}
    assert_same_bits(run_everywhere(getattr(gp, name), a, indices, **options), wanted)
    assert_same_bits(getattr(gp, name)(device_view(a), indices, **options), wanted)


@given(st.sampled_from([*NUMBERS, *TIMES]), st.sampled_from(INTEGERS), st.data())
def test_random_takes(dtype, index_dtype, data):
    shape = data.draw(hnp.array_shapes(min_side=0, max_dims=3))
    axis = data.draw(st.none() | st.integers(0, len(shape) - 1))
    name = data.draw(st.sampled_from(["take", "take_along_axis"]))
    if name == "take":
        places = hnp.array_shapes(min_dims=0, min_side=0, max_dims=2)
    else:
        places = 5 if axis is None else (*shape[:axis], 5, *shape[axis + 1 :])
    indices = data.draw(hnp.arrays("i8", places, elements=st.integers(-3, 9))).astype(index_dtype)
    check_fill(name, sample(shape, dtype), indices, axis, sample(1, dtype, 1)[0])


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("width", [3, 40, 40_000])
def test_rows_in_any_layout(layout, width):
    a = LAYOUTS[layout](sample((3, width), np.dtype("f4")))
    check_fill("take", a, np.array([2, -1, 0, 3]), 0, np.float32(1.7))


@pytest.mark.parametrize("dtype", [simulated("u1"), simulated("f4"), simulated("c16")])
@pytest.mark.parametrize("layout", ["c", "misaligned"])
def test_units_of_each_width(dtype, layout):
    a = LAYOUTS[layout](sample((5, 16), np.dtype(dtype)))
    for axis in 0, 1:
        check_fill("take", a, np.arange(-9, 30), axis, sample(1, np.dtype(dtype), 1)[0])


@pytest.mark.parametrize(
    ("dtype", "given", "wanted"),
    [
        *[(dtype, None, np.nan) for dtype in ["f2", "f8", "c8", *FLOAT8]],
        *[(dtype, None, "NaT") for dtype in TIMES],
        ("i2", None, -32768),
        ("u8", None, 2**64 - 1),
        ("?", None, False),
        ("?", 1, True),
        ("i1", -2.0, -2),
        ("f4", 10**30, 1e30),
        ("f4", -np.inf, -np.inf),
        ("M8[s]", "2026-01-01", "2026-01-01"),
        ("m8[s]", datetime.timedelta(minutes=1), 60),
    ],
)
@pytest.mark.parametrize("length", [0, 2])
def test_values(dtype, given, wanted, length):
    got = gp.take(np.zeros(length, dtype), [-1], mode="fill", fill_value=given)
    assert_same_bits(got, np.array([wanted], dtype))


@pytest.mark.parametrize("a", [np.float32([]), np.float32([1])])
def test_out_of_another_dtype(a):
    out = np.zeros(2)
    assert gp.take(a, [1, -1], out=out, mode="fill", fill_value=gp.asarray(2.5)) is out
    assert out.tolist() == [2.5, 2.5]


@pytest.mark.parametrize(
    ("dtype", "value", "error"),
    [
        ("i8", np.nan, ValueError),
        ("i8", 1.5, ValueError),
        ("u1", -1, OverflowError),
        ("i1", np.int64(128), OverflowError),
        ("?", 2, OverflowError),
        ("f4", 1e39, OverflowError),
        ("f8", 1j, TypeError),
        ("f8", "1", TypeError),
        ("i8", np.timedelta64(1, "ns"), TypeError),
        ("f8", [1], ValueError),
        ("M8[D]", "2026-01-01T12", ValueError),
        ("M8[D]", np.nan, TypeError),
    ],
)
def test_a_value_that_the_dtype_cannot_hold(dtype, value, error):
    with pytest.raises(error, match="fill_value" if dtype != "M8[D]" else "datetime64"):
        gp.take(np.zeros(2, dtype), [0], mode="fill", fill_value=value)


def test_only_a_take_fills():
    with pytest.raises(ValueError, match="needs mode='fill'"):
        gp.take([1], [0], fill_value=0)
    with pytest.raises(ValueError, match="not 'fill'"):
        gp.put(np.zeros(1), [0], 1, mode="fill")
