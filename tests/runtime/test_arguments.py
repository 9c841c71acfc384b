"""What counts as an array, `out=`, and the errors for everything else."""

import array
import mmap

import numpy as np
import pytest
from samples import FLOAT8, LAYOUTS, sample
from support import assert_same_bits

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

AxisError = np.exceptions.AxisError
GRID = np.ones((2, 3))
DAYS = np.array([1, 2], "M8[D]")


class Column:
    def __array__(self, dtype=None, copy=None):
        return np.array([1, 2, 3])


@pytest.mark.parametrize(
    "values",
    [
        b"\1\2\3",
        bytearray(b"\1\2\3"),
        memoryview(b"\1\0\2\0\3")[::2],
        array.array("h", [1, 2, 3]),
        [[1], [2], [3]],
        (1, 2, 3),
        range(1, 4),
        Column(),
        np.array([1, 2, 3], np.longlong),
    ],
    ids=lambda values: type(values).__name__,
)
def test_kinds_of_input(values):
    assert gp.cumsum(values).tolist() == [1, 3, 6]


def test_bytes_are_uint8():
    assert_same_bits(gp.max(b"\x80a"), np.uint8(128))
    with mmap.mmap(-1, 10) as memory:
        assert_same_bits(gp.max(memory), np.uint8(0))


def test_mapped_files(tmp_path):
    values = sample(300_000, "f4")
    values.tofile(tmp_path / "in")
    mapped = np.memmap(tmp_path / "in", "f4", "r")
    out = np.memmap(tmp_path / "out", "f4", "w+", shape=values.shape)
    assert type(gp.cumsum(mapped)) is np.ndarray
    assert gp.cumsum(mapped, out=out) is out
    assert_same_bits(out, gp.cumsum(values))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("chunk_bytes", [None, 5000])
def test_out_in_any_layout_and_dtype(layout, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    values = sample((6, 67, 36), "f4") * 50
    calls = [
        (lambda **out: gp.sum(values, 1, "f4", **out), ["f4", "f8", "i2"]),
        (lambda **out: gp.argmax(values, 0, keepdims=True, **out), ["i8", "i2"]),
        (lambda **out: gp.cumsum(values, 1, "f4", **out), ["f4", "f8"]),
        (lambda **out: gp.cumsum(values.T, dtype="i1", **out), ["i1", "f4"]),
        (lambda **out: gp.vecdot(values, values, **out), ["f4", "c8"]),
        (lambda **out: gp.astype(values, "i2", **out), ["i2"]),
        (lambda **out: gp.prod(values[:0], 0, **out), ["f4", "i8"]),
    ]
    for call, dtypes in calls:
        expected = call()
        for dtype in dtypes:
            out = LAYOUTS[layout](np.zeros(expected.shape, dtype))
            for target in (out, gp.to_device(out)):
                assert call(out=target) is target
                assert_same_bits(np.asarray(target).astype(dtype), expected.astype(dtype))


def test_nothing_beside_out_is_written():
    room = np.full((50, 2000), -1, "f4")
    gp.cumsum(np.ones((46, 997), "f4"), axis=1, out=room[2:-2, 3:-3:2])
    assert np.count_nonzero(room != -1) == 46 * 997


def test_out_only_widens_the_accumulator():
    assert gp.sum(np.float32([2**24, 1]), out=np.empty((), "f8")) == 2**24 + 1
    assert gp.sum([0.5, 0.5], out=np.empty((), "i4")) == 1


@pytest.mark.parametrize("move", [np.array, gp.to_device])
def test_out_may_be_the_input(move):
    gp.configure(chunk_bytes=2**16)
    values = sample((500, 500), "f4")
    for options in [{"axis": 0}, {"axis": 1, "exclusive": True, "reverse": True}]:
        same = move(values)
        assert_same_bits(gp.scan(same, out=same, **options), gp.scan(values, **options))
        same = move(values)
        assert_same_bits(gp.scan(same, out=same.T, **options), gp.scan(values, **options))


def test_out_may_be_part_of_the_input():
    gp.configure(chunk_bytes=2**12)
    values = sample((500, 500), "f4")
    totals, narrow = gp.sum(values, axis=1), gp.astype(values, "f2")
    assert_same_bits(gp.sum(same := values.copy(), axis=1, out=same[-1]), totals)
    assert_same_bits(gp.astype(values, "f2", out=values.view("f2")[::-1, :500]), narrow)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gp.sum(["a"]), TypeError, "U1"),
        (lambda: gp.sum([None]), TypeError, "list that holds None"),
        (lambda: gp.sum(np.ones(2, np.longdouble)), TypeError, "float128"),
        (lambda: gp.sum(np.zeros(2, "i4,f4")), TypeError, "f0"),
        (lambda: gp.sum(np.ma.array([1, 2], mask=[0, 1])), TypeError, "MaskedArray"),
        (lambda: gp.sum(np.ones(2, FLOAT8[0])), TypeError, "float8_e4m3fn"),
        (lambda: gp.sum(DAYS), TypeError, "datetime64"),
        (lambda: gp.max(DAYS, out=np.empty((), "M8[s]")), TypeError, "does not convert"),
        (lambda: gp.reduce(DAYS, "max", dtype="M8[s]"), TypeError, "does not convert"),
        (lambda: gp.astype([1j], DAYS.dtype), TypeError, "does not convert"),
        (lambda: gp.astype(GRID, str), TypeError, "U0"),
        (lambda: gp.max([1j]), TypeError, "complex128"),
        (lambda: gp.argmin([1j]), TypeError, "complex128"),
        (lambda: gp.scan([1j], "min"), TypeError, "complex128"),
        (lambda: gp.reduce(GRID, "xor"), TypeError, "float64"),
        (lambda: gp.var(GRID, dtype=int), TypeError, "int64"),
        (lambda: gp.nanmean(GRID, dtype=int), TypeError, "int64"),
        (lambda: gp.var(GRID, ddof="1"), TypeError, "str"),
        (lambda: gp.sum(GRID, where=GRID), TypeError, "where"),
        (lambda: gp.reduce(GRID, "median"), ValueError, "op must be"),
        (lambda: gp.scan(GRID, np.subtract), ValueError, "subtract"),
        (lambda: gp.scan(GRID, max), TypeError, "op must be"),
        (lambda: gp.sum(GRID, axis=2), AxisError, "axis 2"),
        (lambda: gp.cumsum(GRID, axis=-3), AxisError, "axis -3"),
        (lambda: gp.mean(1.0, axis=0), AxisError, "axis 0"),
        (lambda: gp.sum(GRID, axis=(0, -2)), ValueError, "twice"),
        (lambda: gp.sum(GRID, axis=[0]), TypeError, "integer"),
        (lambda: gp.sum(GRID, axis=True), TypeError, "integer"),
        (lambda: gp.argmax(GRID, axis=(0,)), TypeError, "integer"),
        (lambda: gp.argmax([]), ValueError, "empty"),
        (lambda: gp.reduce(np.int8([1]), "max", initial=300), OverflowError, "300"),
        (lambda: gp.scan(GRID, initial=[1, 2]), (TypeError, ValueError), "sequence|list"),
        (lambda: gp.sum(GRID, 0, out=np.empty(2)), ValueError, r"\(2,\).*\(3,\)"),
        (lambda: gp.sum(GRID, out=[0]), TypeError, "list"),
        (lambda: gp.sum(GRID, 0, out=np.broadcast_to(0.0, 3)), ValueError, "read-only"),
        (lambda: gp.argmax(GRID, out=np.empty(())), TypeError, "float64"),
        (lambda: gp.astype(GRID, "f4", out=GRID.copy()), TypeError, "float64.*float32"),
        (lambda: gp.astype(gp.to_device(GRID), ">f4"), TypeError, "byte order"),
        (lambda: gp.dot([1, 2], [1, 2, 3]), ValueError, r"\(2,\) and \(3,\)"),
        (lambda: gp.dot([1], [1, 2, 3]), ValueError, "length"),
        (lambda: gp.dot([1.0], [1.0], out=np.empty((), "f4")), ValueError, "float32"),
        (lambda: gp.dot([1], np.ones(1, FLOAT8[0])), TypeError, "(?i)float8"),
        (lambda: gp.dot(np.int8([1]), np.ones(1, "m8[s]")), TypeError, "timedelta64"),
        (lambda: gp.vecdot(GRID, np.ones((4, 3))), ValueError, "broadcast"),
        (lambda: gp.vecdot(GRID, 1), ValueError, "scalars"),
        (lambda: gp.vecdot(GRID, GRID, out=np.empty(2, int)), TypeError, "int64"),
        (lambda: gp.cumsum(np.broadcast_to(1.0, 2**50)), gp.OutOfMemoryError, "9007199254740992"),
        (lambda: gp.cumsum(np.broadcast_to(True, 2**62)), gp.OutOfMemoryError, "2..63 bytes"),
    ],
)
def test_errors_name_their_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()
    assert gp.sum(GRID) == 6


def test_out_is_unchanged_after_an_error():
    out = np.full(3, 7.0)
    for options in [{"axis": 1}, {"axis": 0, "initial": "x"}, {"axis": 0, "device": "tpu"}]:
        with pytest.raises(ValueError, match=r"shape|float|tpu"):
            gp.reduce(GRID, "add", out=out, **options)
    assert out.tolist() == [7, 7, 7]
