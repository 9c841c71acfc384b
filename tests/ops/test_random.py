"""The draws that give exactly NumPy's numbers."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import assert_same_bits, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

# How many values a range has. Those just over a half of 2^32 or 2^64 reject the most.
WIDTHS = [1, 2, 6, 256, 10**6, 10**9, 2**31, 2**31 + 1, 3 * 2**30, 2**32 - 1, 2**32]
WIDTHS += [2**32 + 1, 10**15, 2**62 + 1, 2**63, 2**63 + 1, 2**64 - 1, 2**64]


def large(*values):
    """A case that is worth its time only where there is a GPU."""
    return pytest.param(*values, marks=pytest.mark.gpu)


def both(seed=0):
    return gp.random.default_rng(seed), np.random.default_rng(seed)


def follow(generators, name, *arguments, **options):
    ours, theirs = (getattr(rng, name)(*arguments, **options) for rng in generators)
    assert ours.device == gp.get_device()
    # For no size, NumPy gives a float32 as Python's float.
    assert_same_bits(ours, np.float32(theirs) if arguments == (None, "f4") else theirs)


def assert_in_step(generators):
    follow(generators, "random", 3, np.float32)
    follow(generators, "random", 2)


@st.composite
def calls(draw):
    size = draw(st.none() | st.integers(0, 9) | st.integers(0, 3000) | st.just((3, 1, 5)))
    name = draw(st.sampled_from(["random", "uniform", "integers", "integers"]))
    if name == "random":
        return name, size, draw(st.sampled_from(["f4", "f8"]))
    if name == "uniform":
        return name, *sorted(draw(st.floats(-1e300, 1e300)) + 0.0 for _ in range(2)), size
    limits = np.iinfo(draw(st.sampled_from(["i4", "u4", "i8", "u8"])))
    width = min(draw(st.sampled_from(WIDTHS) | st.integers(1, 2**64)), 2**limits.bits)
    low, endpoint = draw(st.integers(limits.min, limits.max - width + 1)), draw(st.booleans())
    return name, low, low + width - endpoint, size, limits.dtype, endpoint


@given(st.integers(0, 2**70), st.lists(calls(), max_size=8))
def test_any_sequence_of_calls(seed, sequence):
    generators = both(seed)
    for call in sequence:
        follow(generators, *call)
    assert_in_step(generators)


@pytest.mark.parametrize("size", [simulated(1), simulated(4101), 2**21 + 3, large(2**25 + 3)])
def test_floats(size):
    generators = both(size)
    for dtype in ["f4", "f8", "f4"]:  # the last with a spare half
        follow(generators, "random", size, dtype)
    follow(generators, "uniform", -3.7, 1e5, size)
    assert_in_step(generators)


@pytest.mark.parametrize("width", WIDTHS)
@pytest.mark.parametrize("sizes", [simulated((1, 1, 255, 9001, 2050)), (70_001, 2**18)], ids=str)
def test_integers(width, sizes):
    generators = both(width)
    for size in sizes:
        for dtype in ["u4", "u8"] if width <= 2**32 else ["u8"]:
            follow(generators, "integers", width, size=size, dtype=dtype)
    assert_in_step(generators)


@pytest.mark.parametrize(
    ("width", "dtype", "size"),
    [(250, "i4", 2**24 + 99), large(10**6, "i4", 2**26 + 1), large(2**63 + 1, "i8", 2**24 + 1)],
)
def test_many_integers(width, dtype, size):
    generators = both()
    follow(generators, "integers", -5, width - 5, size, dtype)
    assert_in_step(generators)


@pytest.mark.simulated
@pytest.mark.parametrize(("width", "size"), [(2**31 + 1, 1024), (2**63 + 1, 2560)])
def test_rejections_beyond_the_expected_number(width, size):
    """A GPU's blocks cover just the mean for these, so about half of the draws need more words."""
    generators = both()
    for _ in range(8):
        follow(generators, "integers", width, size=size, dtype="u8")


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["?", "i1", "u1", "i2", "u2"])
def test_narrow_integers_are_those_of_32_bits(dtype):
    ours, theirs = both()
    least, most = (0, 1) if dtype == "?" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    for low, high in [(least, most), (least + 1, most), (most, most)]:
        wanted = theirs.integers(low, high, 1001, "i4", endpoint=True).astype(dtype)
        assert_same_bits(ours.integers(low, high, 1001, dtype, endpoint=True), wanted)


def test_bounds_as_numpy_takes_them():
    generators = both()
    for bounds in [(1.9, 7.9), (np.int8(3), np.uint64(9)), (np.array(5),), (True, 9), (-2.5, 3)]:
        follow(generators, "integers", *bounds, size=20)
    follow(generators, "integers", 5, 2, (0, 3))
    follow(generators, "uniform", [1, 2, 3], np.array([[5], [6]], ">f4"))
    follow(generators, "uniform", 0, [1, 2, 3], (2, 3))
    ours, theirs = generators
    assert_same_bits(ours.integers(gp.arange(9).max(), size=9), theirs.integers(8, size=9))
    assert_same_bits(ours.uniform(-gp.arange(3), 2), theirs.uniform(-np.arange(3), 2))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_out(dtype):
    ours, theirs = both()
    for make in (gp.zeros, np.zeros):
        for start in range(3):
            whole, wanted = make(40, dtype), np.zeros(40, dtype)
            part = whole[start : start + 35]
            assert ours.random(35, dtype, part) is part
            theirs.random(35, dtype, wanted[start : start + 35])
            assert_same_bits(whole, wanted)
        columns = ours.random(dtype=dtype, out=make((3, 5), dtype, "F"))
        assert_same_bits(columns, theirs.random(dtype=dtype, out=np.zeros((3, 5), dtype, "F")))


def test_a_long_out_on_the_host():
    ours, theirs = both()
    out = ours.random(dtype="f4", out=np.empty(2**22 + 5, "f4"))
    assert_same_bits(out, theirs.random(len(out), "f4"))


@pytest.mark.parametrize("threads", [1, 2, 7])
def test_any_number_of_threads(threads):
    gp.configure(threads=threads)
    generators = both()
    follow(generators, "integers", 3 * 2**30, size=400_001)
    follow(generators, "random", 400_001, "f4")
    assert_in_step(generators)
