import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import BFLOAT16, FLOAT8, NUMBERS, TIMES, sample
from support import assert_same_bits
from twins import arrays, check_twin

import gpuprim as gp
from gpuprim import _core

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.parametrize("dtype", NUMBERS + FLOAT8 + TIMES, ids=str)
def test_filled_arrays(dtype, engine):
    value = sample(1, dtype)[0]
    for shape in [(), 0, 5, (70, 301)]:
        assert_same_bits(gp.zeros(shape, dtype), np.zeros(shape, dtype))
        assert_same_bits(gp.ones(shape, dtype), np.ones(shape, dtype))
        assert_same_bits(gp.full(shape, value), np.full(shape, value))
    assert gp.empty(3, dtype).device == engine


def test_full():
    for value in (True, 2, 2.5, 1j, [1, 2, 3], np.float32([[1], [2]]), gp.arange(3)):
        assert_same_bits(gp.full((2, 3), value), np.full((2, 3), np.asarray(value)))
    assert_same_bits(gp.full(2, 2.9, "i1"), np.int8([2, 2]))


def test_order():
    assert gp.zeros((2, 3), None, order="F").strides == (8, 16)


@pytest.mark.parametrize(
    "arguments",
    [
        (0,),
        (1,),
        (2,),
        (-3,),
        (100_001,),
        (5, 2),
        (9, -9, -4),
        (0.0, 1, 0.1),
        (1, 1.3, 0.1),
        (-1e3, 1e3, 0.0137),
        (np.int8(3), np.int8(90)),
        (2**62, 2**62 + 5),
        (np.float32(0.5), 20),
        tuple(np.float32([0, 0.3, 0.1])),
    ],
    ids=str,
)
@pytest.mark.parametrize("dtype", [None, "i8", "f4", "f8"])
def test_arange(arguments, dtype):
    assert_same_bits(gp.arange(*arguments, dtype=dtype), np.arange(*arguments, dtype=dtype))


def test_arange_in_narrow_types():
    assert_same_bits(gp.arange(200, 0, -3, "u1"), np.arange(200, 0, -3, "u1"))
    assert_same_bits(gp.arange(0, 5000, 0.7, "f2"), np.arange(0, 5000, 0.7, "f2"))
    assert_same_bits(gp.arange(stop=100, dtype=BFLOAT16), np.arange(100).astype(BFLOAT16))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gp.empty(-1), ValueError, "negative"),
        (lambda: gp.empty(2, object), TypeError, "object"),
        (lambda: gp.empty(2, ">f4"), TypeError, "byte order"),
        (lambda: gp.empty(2, order="K"), ValueError, "order"),
        (lambda: gp.empty(2**50), gp.OutOfMemoryError, str(2**53)),
        (lambda: gp.full(2, [1, 2, 3]), ValueError, "broadcast"),
        (lambda: gp.arange(), TypeError, "real numbers"),
        (lambda: gp.arange(0, 1, 0), ZeroDivisionError, "zero"),
        (lambda: gp.arange(np.inf), ValueError, "length"),
        (lambda: gp.arange(np.nan), ValueError, "length"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


@given(
    arrays(),
    st.sampled_from("CFAK"),
    st.sampled_from([None, "i2"]),
    st.sampled_from([None, (2, 3)]),
)
def test_like(host, order, dtype, shape):
    for name, *values in [("zeros_like",), ("ones_like",), ("full_like", 3)]:
        pairs, _ = check_twin(
            lambda xp, a, n=name, v=values: getattr(xp, n)(a, *v, dtype, order, shape=shape),
            host,
            makes_device_arrays=True,
        )
        ((theirs, ours),) = pairs
        assert min((*ours.shape, *host.shape), default=0) < 2 or ours.strides == theirs.strides


@given(st.integers(-1, 5), st.none() | st.integers(0, 5), st.integers(-6, 6), st.sampled_from("CF"))
def test_eye(rows, columns, k, order):
    check_twin(lambda xp: xp.eye(rows, columns, k, "i2", order), makes_device_arrays=True)


@given(arrays(), st.integers(-6, 6), st.sampled_from(["tril", "triu"]))
def test_triangles(host, k, name):
    check_twin(lambda xp, a: getattr(xp, name)(a, k), host, makes_device_arrays=True)


ends = st.floats(-1e6, 1e6) | st.integers(-99, 99) | st.floats(-8, 8, width=32).map(np.float32)


@given(ends, ends, st.integers(-1, 40), st.booleans(), st.sampled_from([None, "f4", "i4", "c16"]))
def test_linspace(start, stop, num, endpoint, dtype):
    check_twin(
        lambda xp: xp.linspace(start, stop, num, endpoint, dtype=dtype), makes_device_arrays=True
    )


@pytest.mark.simulated
def test_linspace_between_arrays():
    start, stop = sample((2, 1), "f4"), sample(3, "f4")
    check_twin(
        lambda xp, a, b: xp.linspace(a, b, 5, axis=-1), start, stop, makes_device_arrays=True
    )
    assert_same_bits(gp.linspace(0, 2e-323, 9), np.linspace(0, 2e-323, 9))
    assert gp.linspace(1j, 4 + 1j, 3, retstep=True)[1] == 2


@given(
    st.lists(arrays(st.integers(0, 3)), min_size=1, max_size=3),
    st.booleans(),
    st.sampled_from(["xy", "ij", "ji"]),
)
def test_meshgrid(vectors, sparse, indexing):
    check_twin(
        lambda xp, *a: xp.meshgrid(*a, sparse=sparse, indexing=indexing),
        *vectors,
        makes_device_arrays=True,
    )


@pytest.mark.parametrize("dtype", [None, "f4", "u8", BFLOAT16], ids=str)
def test_asarray(dtype, engine):
    swapped = np.arange(6, dtype=">i2").reshape(2, 3).T
    for value in (True, 3, 2.5, [], [[1, 2], [3, 4]], range(3), np.float16(2), swapped):
        made, wanted = gp.asarray(value, dtype), np.asarray(value, dtype)
        assert made.device == engine
        assert_same_bits(made, wanted.astype(wanted.dtype.name))


def test_asarray_reads_numbers_in_the_dtype():
    assert gp.asarray([2**64 - 1, 1.0], gp.uint64).tolist() == [2**64 - 1, 1]
    assert gp.asarray(2**70, gp.float64) == 2.0**70
    with pytest.raises(OverflowError):
        gp.asarray([300], gp.int8)
    with pytest.raises(TypeError, match="mask"):
        gp.asarray(np.ma.array([1, 2], mask=[0, 1]), float)


def test_asarray_copies_only_as_asked(engine):
    resident, host = gp.arange(3), np.arange(3)
    assert gp.asarray(resident) is gp.asarray(resident, int, device=engine, copy=False) is resident
    assert not _core.aliasing(gp.asarray(resident, copy=True), resident)
    assert not _core.aliasing(gp.from_dlpack(resident, copy=True), resident)
    assert not _core.aliasing(gp.asarray(host, device="cpu"), host)
    assert _core.aliasing(gp.asarray(host, device="cpu", copy=False), host)
    for value, dtype in [
        (resident, float),
        (host, float),
        ([1], None),
        (np.zeros(1, "M8[s]"), None),
    ]:
        with pytest.raises(ValueError, match="copy=False"):
            gp.asarray(value, dtype, copy=False)


@pytest.mark.simulated
def test_asarray_stacks_device_arrays_without_a_download():
    resident = gp.arange(2)
    before = gp.stats()["bytes_to_host"]
    made = gp.asarray([[resident, [2, 3]], ([4, 5], [resident[1], 0.5])])
    assert gp.stats()["bytes_to_host"] == before
    assert_same_bits(made, np.array([[[0, 1], [2, 3]], [[4, 5], [1, 0.5]]]))


def test_like_names_the_device(engine):
    resident = gp.arange(2)
    with gp.use_device("cpu"):
        made = [
            np.ones(2, like=resident),
            np.asarray([1, 1], like=resident),
            np.array([1, 1], like=resident),
            np.ones_like(resident),
        ]
    assert [(array.device, array.tolist()) for array in made] == [(engine, [1, 1])] * 4
