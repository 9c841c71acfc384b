"""take, take_along_axis, and indexing by arrays."""

import itertools

import numpy as np
import pytest
from samples import FLOAT8, INTEGERS, LAYOUTS, NUMBERS, TIMES, sample
from support import assert_same_bits, check, device_view, run_everywhere, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def indices(shape, bound, dtype="i8"):
    low = -bound if np.dtype(dtype).kind == "i" else 0
    return np.random.default_rng(2).integers(low, bound, shape).astype(dtype)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", NUMBERS + FLOAT8 + TIMES, ids=str)
def test_every_dtype(dtype):
    values = sample((7, 50, 33), dtype)
    for axis, shape in itertools.product([None, 0, 1, -1], [(), (1,), (0,), (9, 11)]):
        places = indices(shape, 7)
        assert_same_bits(
            run_everywhere(gp.take, values, places, axis=axis), values.take(places, axis)
        )


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
@pytest.mark.parametrize("mode", ["raise", "clip", "wrap"])
def test_modes(dtype, mode):
    places = indices(9001, 40 if mode == "raise" else 127, dtype)
    for values, axis in [(sample(40, "f4"), 0), (sample((3, 40, 2), "f4"), 1)]:
        result = run_everywhere(gp.take, values, places, axis=axis, mode=mode)
        assert_same_bits(result, values.take(places.astype(int), axis, mode=mode))


def test_extreme_indices():
    ends = [-(2**63), 2**63 - 1]
    assert gp.take([1, 2, 3], ends, mode="clip").tolist() == [1, 3]
    assert gp.take([1, 2, 3], ends, mode="wrap").tolist() == [1 + end % 3 for end in ends]


@pytest.mark.parametrize("move", [np.asarray, gp.to_device])
def test_unsigned_indices_are_never_negative(move):
    huge = [2**63, 2**63 + 1, 2**64 - 1, 1]
    for source in (np.arange(7), np.arange(7)[:, None] + [0, 0]):
        for places in (move(np.uint64(huge)), huge):
            for mode, wanted in [("clip", [6, 6, 6, 1]), ("wrap", [x % 7 for x in huge])]:
                assert_same_bits(gp.take(move(source), places, 0, mode=mode), source[wanted])


def test_broadcast_arrays_are_never_expanded():
    row = np.arange(2**20)
    source = np.broadcast_to(row, (2, 2**20, 2**20))
    assert gp.take_along_axis(source[:, :, :3], [[[2]]], 1).tolist() == [[[0, 1, 2]]] * 2
    assert_same_bits(
        gp.take_along_axis(source, [[[5]], [[-1]]]), source[..., [5, -1]][[0, 1], :, [0, 1], None]
    )
    assert_same_bits(
        gp.take_along_axis(row[None, None], np.full((2, 2**20, 1), 7)), source[..., 7:8]
    )
    assert_same_bits(gp.take(source, 9, 2), source[..., 9])
    assert gp.take(source, [2**40 + 3, -2]).tolist() == [3, 2**20 - 2]
    assert gp.take_along_axis(source, [2**40 + 3], None).tolist() == [3]
    everywhere = np.broadcast_to(0, 2**42)
    for call in (gp.take, gp.take_along_axis):
        with pytest.raises(gp.OutOfMemoryError):
            call([1], everywhere)
        with pytest.raises(IndexError, match="index 1 is"):
            call([1], np.broadcast_to(1, 2**42))
    assert gp.take(np.empty((1, 0)), everywhere, 0).shape == (2**42, 0)
    assert gp.take(np.empty((0, 2**40)), [5], 1).shape == (0, 1)
    assert gp.take_along_axis(np.empty((2**40, 0, 3)), [[[2]]]).shape == (2**40, 0, 1)


@pytest.mark.parametrize("ndim", [33, 64])
def test_many_dimensions(ndim):
    shape = (2, *[1] * (ndim - 2), 3)
    values, places = np.arange(6).reshape(shape), np.array([2, 0, 1, 1, 1, 0]).reshape(shape)
    assert run_everywhere(gp.take_along_axis, values, places).ravel().tolist() == [2, 0, 1, 4, 4, 3]
    assert run_everywhere(gp.take, values, places).ravel().tolist() == [2, 0, 1, 1, 1, 0]
    with pytest.raises(ValueError, match="dimensions"):
        gp.take(values, places, -1)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_sources_of_four_dimensions(layout):
    values = sample((11, 40, 6, 30), "i4")
    for host in (
        LAYOUTS[layout](values),
        np.broadcast_to(LAYOUTS[layout](values)[:, :1], values.shape),
    ):
        for source in (host, device_view(host) if host.flags.writeable else host):
            for axis, shape in enumerate(
                [(3, 40, 1, 30), (1, 2, 6, 1), (11, 1, 2, 30), (1, 40, 6, 4)]
            ):
                places, plain = indices(shape, 6), host.astype("i4")
                assert_same_bits(
                    gp.take_along_axis(source, places, axis),
                    np.take_along_axis(plain, places, axis),
                )
                assert_same_bits(gp.take(source, places[0].T, axis), plain.take(places[0].T, axis))
            for mode, dtype in itertools.product(["raise", "clip", "wrap"], ["i1", "i8", "u4"]):
                bound = 100 if dtype == "i1" else values.size * (1 if mode == "raise" else 2)
                places = indices((5, 9), bound, dtype)
                assert_same_bits(gp.take(source, places, mode=mode), plain.take(places, mode=mode))
            assert_same_bits(gp.take(source, -7), plain.take(-7))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_out_of_any_layout_and_a_wider_dtype(layout):
    gp.configure(chunk_bytes=5000)
    values, places = sample((40, 70), "f4"), indices((9, 5), 40)
    for move, move_out in itertools.product([np.asarray, gp.to_device], [np.asarray, device_view]):
        out = move_out(LAYOUTS[layout](np.zeros((9, 5, 70))))
        assert gp.take(move(values), places, 0, out) is out
        assert_same_bits(np.asarray(out).astype("f8"), values[places].astype("f8"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_and_chunks(layout):
    gp.configure(chunk_bytes=5000)
    values, places = (
        LAYOUTS[layout](a) for a in (sample((40, 70), "c8"), indices((40, 70), 40, "i4"))
    )
    for a, i in itertools.product([values, device_view(values)], [places, device_view(places)]):
        for axis in (0, 1):
            assert_same_bits(gp.take(a, i[0], axis), values.astype("c8").take(places[0], axis))
            assert_same_bits(
                gp.take_along_axis(a, i, axis),
                np.take_along_axis(values.astype("c8"), places, axis),
            )


@pytest.mark.parametrize(
    ("shape", "index_shape", "axis"),
    [
        ((70_000, 5), (70_000, 2), -1),
        ((5, 300), (1, 9), 1),
        ((1, 5), (6, 3), 1),
        ((2, 1, 5, 3), (1, 4, 7, 3), 2),
        ((5, 2, 3), (4, 1, 3), 0),
        ((2, 5), (7,), None),
        ((0, 5), (1, 2), 1),
    ],
    ids=str,
)
def test_take_along_axis(shape, index_shape, axis):
    check("take_along_axis", sample(shape, "i2"), indices(index_shape, 5), axis=axis)


def test_modes_along_an_axis():
    values, places = sample((30, 7), "f4"), indices((30, 11), 20, "i1")
    for mode, inside in [("clip", places.clip(0, 6)), ("wrap", places % 7)]:
        result = run_everywhere(gp.take_along_axis, values, places, mode=mode)
        assert_same_bits(result, np.take_along_axis(values, inside, -1))


def test_a_few_elements_of_a_large_host_array_upload_nothing():
    before = gp.stats()["bytes_to_device"]
    assert gp.take(np.arange(2**20), [5, -1]).tolist() == [5, 2**20 - 1]
    assert gp.stats()["bytes_to_device"] == before


@pytest.mark.parametrize("move", [np.asarray, gp.to_device])
def test_ix(move):
    lines = [np.array([2, 0]), np.array([True, False, True]), np.zeros(0, "u1")]
    for got, wanted in zip(gp.ix_(*map(move, lines), []), np.ix_(*lines, []), strict=True):
        assert_same_bits(got, wanted)
    with pytest.raises(ValueError, match="1-d"):
        gp.ix_(move([[0]]))


@pytest.mark.parametrize("move", [np.array, gp.to_device])
def test_out_and_bad_indices(move):
    values = move(np.arange(5.0))
    assert gp.take(values, move([4, 3, 2, 1, 0]), out=values) is values
    for bad in ([0, 1, 2, 3, 5], [0, -6, 0, 0, 0], np.uint64([2**64 - 1] * 5)):
        with pytest.raises(IndexError, match="out of bounds for axis 0 with size 5"):
            gp.take(values, move(bad), out=values)
        with pytest.raises(IndexError, match="out of bounds"):
            gp.take_along_axis(values, move(bad))
    assert_same_bits(values, np.arange(5.0)[::-1])


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gp.take([1], [0.0]), TypeError, "float64"),
        (lambda: gp.take([1], [0], mode="fold"), ValueError, "mode"),
        (lambda: gp.take([], [0], mode="wrap"), IndexError, "empty"),
        (lambda: gp.take([1.5], [0], out=np.empty(1, int)), TypeError, "int64"),
        (lambda: gp.take([1], [0], out=np.empty(2, int)), ValueError, "shape"),
        (lambda: gp.take_along_axis([[1]], [0]), ValueError, "rank"),
        (lambda: gp.take_along_axis([1], [True]), IndexError, "bool"),
        (
            lambda: gp.take_along_axis(np.ones((2, 2)), np.zeros((3, 1), int)),
            IndexError,
            "do not fit",
        ),
        (lambda: gp.ones(3)[[3]], IndexError, "out of bounds"),
        (lambda: gp.ones(3)[[0.5]], IndexError, "float64"),
        (lambda: gp.ones(3)[[True, False]], IndexError, "mask"),
        (lambda: gp.take_along_axis([1], [0], mode="fold"), ValueError, "mode"),
    ],
)
def test_errors(call, error, message):
    with pytest.raises(error, match=message):
        call()


VALUES = sample((4, 5, 6), "i4")
ROWS, GRID = np.array([3, 0, -1]), np.array([[0, 1], [2, 0]])


@pytest.mark.parametrize(
    "index",
    [
        ROWS,
        [1, 0],
        [],
        GRID,
        np.array(2),
        VALUES > 0,
        VALUES[..., 0] > 0,
        VALUES[:, 0, 0] > 0,
        True,
        np.s_[:, ROWS],
        np.s_[..., GRID],
        np.s_[None, 1:, VALUES[0] > 0],
        np.s_[..., VALUES[0, :, 0] > 0, ::2],
        np.s_[1, ROWS],
        np.s_[1, :, GRID],
        np.s_[:, ROWS, None, 2],
        np.s_[:, ROWS, 2],
    ],
    ids=lambda index: type(index).__name__,
)
def test_indexing(index):
    parts = index if isinstance(index, tuple) else (index,)
    resident = tuple(gp.to_device(part) if isinstance(part, np.ndarray) else part for part in parts)
    for key in (index, resident):
        assert_same_bits(gp.to_device(VALUES)[key].to_numpy(), VALUES[index])
    if any(np.asarray(part).dtype == bool for part in parts):
        host, target = VALUES.copy(), gp.to_device(VALUES)
        host[index] = target[resident] = 7.5
        assert_same_bits(target, host)


@pytest.mark.parametrize("flat", [True, False])
def test_a_take_into_its_own_source_is_finished_before_it_stops(flat):
    def stop(done, total):
        if (values != original).any():
            raise ZeroDivisionError

    original, indices = np.arange(9000.0), np.arange(9000)[::-1]
    values = original.copy()
    source = values if flat else values.reshape(90, 100).T
    wanted = source.take(indices)
    gp.configure(chunk_bytes=4096, progress=stop)
    with pytest.raises(ZeroDivisionError, match="finished updating") as caught:
        gp.take(source, indices, out=values)
    assert caught.value.result is values
    assert_same_bits(values, wanted)


@pytest.mark.parametrize(
    "call",
    [
        lambda column: gp.take([1, 2, 3], column),
        lambda column: gp.take_along_axis([1, 2, 3], column),
        lambda column: gp.compress(column, [1, 2, 3]),
        lambda column: gp.compress(column, gp.ones((3, 2)), 0),
        lambda column: gp.add_at(np.zeros(3), column, 1),
        lambda column: gp.add_at(np.zeros(3, int), [0, 1, 2], column),
        lambda column: gp.segmented_reduce([1, 2], column),
        lambda column: gp.segmented_scan([1, 2], column),
        gp.bincount,
        gp.packbits,
        gp.unpackbits,
    ],
)
def test_a_null_among_integers_is_named(call):
    pd = pytest.importorskip("pandas")
    with pytest.raises(ValueError, match="nulls"):
        call(pd.Series([0, None, 2], dtype="UInt8"))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["i4", "i8", "i2"])
@pytest.mark.parametrize("count", [1, 1024, 5000, 33_000])
def test_a_bad_index_in_any_block_is_raised_at_once(dtype, count):
    x = gp.to_device(np.arange(100, dtype="f4"))
    good = (np.arange(count) % 200 - 100).astype(dtype)
    for place, bad in [(0, 100), (count // 2, -101), (count - 1, np.iinfo(dtype).min)]:
        indices = good.copy()
        indices[place] = bad
        with pytest.raises(IndexError, match=f"index {bad} is out of bounds"):
            x[gp.to_device(indices)]
        np.testing.assert_array_equal(np.asarray(x[gp.to_device(good)]), good % 100)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["i8", "i2"])
def test_indices_of_long_rows_are_checked_ahead_of_the_copy(dtype):
    x = np.arange(2**18 + 4).reshape(2, -1)
    resident, indices = gp.to_device(x), np.array([1, 0, -1, -2, 1, 1, 0, 1], dtype)
    np.testing.assert_array_equal(np.asarray(resident[gp.to_device(indices)]), x[indices])
    with pytest.raises(IndexError, match="index 2 is out of bounds"):
        resident[gp.to_device(indices + 1)]


@pytest.mark.parametrize(("width", "step"), [(1, -1), simulated(1, 0), (3, -1), (3, 0), (17, 0)])
def test_more_indices_than_are_checked_first(width, step):
    """A GPU checks the last 2^21 units' indices ahead, and the others as it uses them."""
    x, some = sample((100, width), "u1"), indices(2**21 + 2500, 100, "i4")
    resident = gp.to_device(x)
    if width > 1:
        assert_same_bits(resident[gp.to_device(some)], x[some])
    first_ahead = (-(-len(some) * width // 1024) - 2048) * 1024 // width
    some[first_ahead + step] = 100
    with pytest.raises(IndexError, match="index 100 is out of bounds"):
        resident[gp.to_device(some)]


@pytest.mark.simulated
def test_a_bad_index_in_a_broadcast_view_of_five_dimensions():
    x, some = sample((3, 4, 5, 6, 7), "i2"), indices((7, 2, 1, 4, 3), 6)
    for bad in (False, True):
        some[-1, -1, -1, -1, -1] = 6 if bad else 5
        view = np.broadcast_to(some.T, (3, 4, 5, 2, 7))
        arrays = device_view(x[::-1, :, ::-1]), device_view(view)
        if bad:
            with pytest.raises(IndexError, match="index 6 is out of bounds"):
                gp.take_along_axis(*arrays, 3)
        else:
            wanted = np.take_along_axis(x[::-1, :, ::-1], view, 3)
            assert_same_bits(gp.take_along_axis(*arrays, 3), wanted)


def test_a_gather_follows_the_work_that_writes_its_operands():
    """Its launches may start early, and the second does not wait for the first."""
    x, places = gp.zeros(2**20, "i8"), gp.zeros(100_000, "i8")
    taken = []
    for _ in range(30):
        places += 1
        gp.add_at(x, places, 1)
        taken.append(x[places])
        x[...] = 0
    for got in taken:
        assert (got.to_numpy() == len(places)).all()
