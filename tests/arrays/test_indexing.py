"""Reading and assigning through every kind of NumPy index."""

import collections
import itertools
import math

import numpy as np
import pytest
from samples import FLOAT8, INTEGERS, LAYOUTS, NUMBERS, TIMES, sample
from support import assert_same_bits, device_view, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

on_a_gpu = pytest.mark.parametrize(
    "engine", [pytest.param("cuda:0", marks=pytest.mark.gpu)], indirect=True
)
DEVICE_LAYOUTS = [name for name in LAYOUTS if "swapped" not in name]


class Cases:
    """Seeded random arrays, indices and values, of which some are mistakes."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)

    def pick(self, choices):
        return choices[self.rng.integers(len(choices))]

    def happens(self, chance):
        return self.rng.random() < chance

    def array(self):
        shape = [self.pick([1, 2, 3, 4, 5, 8]) for _ in range(self.pick([0, 1, 2, 2, 3, 3, 4, 6]))]
        shape = [0 if self.happens(0.02) else size for size in shape]
        values = sample(shape, self.pick(["u1", "i2", "f4", "i8", "c16"]), self.rng.integers(99))
        return LAYOUTS[self.pick(DEVICE_LAYOUTS)](np.asarray(values))

    def broadcastable(self, shape):
        shape = shape[self.pick([0, 0, self.rng.integers(len(shape) + 1)]) :]
        return [1 if self.happens(0.25) else size + self.happens(0.02) for size in shape]

    def integers(self, length, shape):
        dtype, bound = self.pick(INTEGERS), max(length, 1) + self.happens(0.04)
        places = self.rng.integers(-bound * (dtype.kind == "i"), bound, self.broadcastable(shape))
        return np.asarray(places).astype(dtype)

    def mask(self, shape, count):
        shape = [size + self.happens(0.02) for size in shape]
        return (self.rng.permutation(math.prod(shape)) < count).reshape(shape)

    def index(self, shape):
        count = self.pick([0, 1, 2, 2, 3, 3, 5])
        common = [*(self.pick([1, 2, 3]) for _ in range(self.pick([0, 0, 1, 2]))), count]
        parts, left, has_ellipsis = [], [*shape, *[2] * self.happens(0.02)], False
        keys = self.pick([0.3, 0.6, 0.95])
        while not self.happens(0.1 if left else 0.7):
            if not left or self.happens(0.1):
                parts.append(self.pick([None, None, None, True, True, np.array(True), False]))
            elif self.happens(0.01 if has_ellipsis else 0.1):
                parts.append(...)
                left, has_ellipsis = left[self.rng.integers(len(left) + 1) :], True
            elif not self.happens(keys):
                whole = self.rng.integers(-left[0], left.pop(0) + 1)
                parts.append(self.pick([int(whole), np.s_[:], np.s_[1:], np.s_[::-2]]))
            elif self.happens(0.3):
                rank = self.rng.integers(1, min(len(left), 3) + 1)
                parts.append(self.mask(left[:rank], count))
                left = left[rank:]
            else:
                parts.append(self.integers(left.pop(0), common))
        return tuple(parts)

    def value(self, shape, dtype):
        if self.happens(0.25):
            return self.pick([7, 2.0, True, 300])
        shape = [*[1] * self.happens(0.1), *self.broadcastable(list(shape))]
        return np.asarray(self.rng.integers(0, 200, shape)).astype(self.pick([dtype, dtype, "u2"]))

    def disguised(self, part):
        """The same part in any layout, on the host or the device, or as a list."""
        if not isinstance(part, np.ndarray):
            return part
        if part.size > 0 and part.ndim > 0 and part.dtype.kind != "c" and self.happens(0.15):
            return part.tolist()
        return self.pick([np.asarray, device_view])(LAYOUTS[self.pick(list(LAYOUTS))](part))


def outcome(work, *arguments):
    try:
        return work(*arguments)
    except (IndexError, ValueError, TypeError, OverflowError, DeprecationWarning) as error:
        # Before 2.3, NumPy only warns of a bad index if the result is empty.
        return IndexError if isinstance(error, DeprecationWarning) else type(error)


def assign_in_order(array, index, value):
    """NumPy itself may visit repeated indices in the order of their memory, and not in C order."""
    array.copy()[index] = value
    places = np.asarray(np.arange(array.size).reshape(array.shape)[index])
    spread = np.empty(places.shape, array.dtype)
    spread[...] = value
    np.put(array, places.ravel(), spread.ravel())


@pytest.mark.filterwarnings("error::DeprecationWarning")
@pytest.mark.parametrize(("seed", "count"), [simulated(0, 150), (1, 1000), (2, 1000)])
def test_random_indices(seed, count):
    cases, seen = Cases(seed), collections.Counter()
    if seed == 2:
        gp.configure(chunk_bytes=1024)
    for _ in range(count):
        theirs = cases.array()
        ours, index = device_view(theirs), cases.index(theirs.shape)
        given = tuple(map(cases.disguised, index))
        if len(index) == 1 and cases.happens(0.5):
            index, given = index[0], given[0]
        note = f"{theirs.dtype}{theirs.shape} with strides {theirs.strides} at {index}"
        wanted, got = outcome(theirs.__getitem__, index), outcome(ours.__getitem__, given)
        if isinstance(wanted, type):
            assert got is wanted, note
            assert outcome(ours.__setitem__, given, 1) is wanted, note
        else:
            assert not isinstance(got, type), note
            assert_same_bits(got, wanted)
            if np.ndim(wanted) > 0 and not np.may_share_memory(wanted, theirs) and wanted.size > 0:
                value = cases.value(wanted.shape, theirs.dtype)
                wanted = outcome(assign_in_order, theirs, index, value)
                assert outcome(ours.__setitem__, given, cases.disguised(value)) is wanted, note
        seen[wanted if wanted is None or isinstance(wanted, type) else "read"] += 1
        assert_same_bits(ours, theirs)
    assert min(seen[None], seen[IndexError]) > count // 20


@pytest.mark.parametrize("dtype", NUMBERS + FLOAT8 + TIMES, ids=str)
def test_every_dtype(dtype):
    theirs, values = sample((9, 7), dtype), sample((3, 7), dtype, 1)
    ours = gp.to_device(theirs)
    for index, value in [([8, 0, 8], values), (([1, 2], [3, -1]), values[0, 0])]:
        ours[index] = theirs[index] = value
        assert_same_bits(ours[index], theirs[index])
        assert_same_bits(ours, theirs)


@pytest.mark.parametrize(
    "index",
    [
        range(3, 0, -1),
        (range(2), (4, 0)),
        [(0, 1), (1, 1)],
        [],
        ([], []),
        ([9], []),
        np.zeros(0, bool),
        np.ix_([3, 0], [True, False, True, True, False], [5]),
        (np.True_, 1, np.False_),
        (slice(None), [1], ..., [2]),
        [np.int8(1), np.array(2)],
    ],
    ids=repr,
)
def test_sequences_and_odd_indices(index):
    theirs = sample((4, 5, 6), "i4")
    ours = gp.to_device(theirs)
    assert_same_bits(ours[index], theirs[index])
    ours[index] += 1
    theirs[index] += 1
    assert_same_bits(ours, theirs)


@pytest.mark.parametrize(
    ("index", "value", "error", "message"),
    [
        ((1, None, [0, 5]), 0, IndexError, "index 5 is out of bounds for axis 1 with size 4"),
        (([0, 1], [0, 1, 2]), 0, IndexError, r"\(2,\) and \(3,\) do not broadcast"),
        ((..., [True] * 3), 0, IndexError, "mask has size 3 along axis 1, which has size 4"),
        (([0], [0], [0]), 0, IndexError, "too many"),
        ([0.0], 0, IndexError, "float64"),
        (np.zeros(0), 0, IndexError, "float64"),
        (["a"], 0, IndexError, "list"),
        ([None], 0, IndexError, "list"),
        ([2**70], 0, IndexError, "list"),
        ({}, 0, IndexError, "dict"),
        (np.zeros([1] * 64, int), 0, IndexError, "65 dimensions"),
        ([[0], [0, 1]], 0, ValueError, "."),
        ([0, 1], np.ones((3, 4)), ValueError, r"\(3, 4\) do not broadcast"),
        (np.eye(3, 4, dtype=bool), [1, 2], ValueError, "broadcast"),
        (np.eye(3, 4, dtype=bool), [[1, 2, 3]], TypeError, "1-d"),
        ([0, 1], [1, 2, 3, 300], OverflowError, "300"),
        ([0, 1], np.nan, ValueError, "NaN"),
    ],
    ids=lambda part: getattr(part, "__name__", ""),
)
def test_a_mistake_is_named_and_changes_nothing(index, value, error, message):
    theirs = sample((3, 4), "u1")
    ours = gp.to_device(theirs)
    with pytest.raises(error):
        theirs.copy()[index] = value
    with pytest.raises(error, match=message):
        ours[index] = value
    assert_same_bits(ours, theirs)


def test_a_scalar_result_must_fit():
    target = gp.ones(3, "i1")
    with pytest.raises(OverflowError):
        target[[0, 2]] = gp.to_device([100, 28]).sum()
    target[[0]] = gp.to_device([100, 27]).sum()
    assert target.to_numpy().tolist() == [127, 1, 1]


def test_times_may_be_given_as_text():
    ours = gp.to_device(np.zeros(3, "M8[s]"))
    ours[[0]], ours[[2, 1]] = "2020-01-02", [np.datetime64(1, "D"), "NaT"]
    assert_same_bits(ours, np.array(["2020-01-02", "NaT", "1970-01-02"], "M8[s]"))


def test_times_change_their_unit():
    ours, days = gp.to_device(np.zeros(3, "M8[s]")), np.array([1, 2], "M8[D]")
    ours[[0, 1]], ours[[2]] = gp.to_device(days), days[:1]
    assert_same_bits(ours, days[[0, 1, 0]].astype("M8[s]"))


def test_a_read_only_view_refuses():
    view = gp.broadcast_to(gp.arange(3), (2, 3))
    for index in ([0], view > 0, ([0], [1]), True):
        with pytest.raises(ValueError, match="read-only"):
            view[index] = 0
    for put in (lambda: gp.put(view, [0], 1), lambda: gp.put_along_axis(view, [[0]], 1, 1)):
        with pytest.raises(ValueError, match="read-only"):
            put()


@pytest.mark.parametrize("size", [simulated(3000), 300_000])
def test_indices_and_values_may_overlap_the_target(size):
    gp.configure(chunk_bytes=size)
    theirs = np.random.default_rng(0).permutation(size)
    ours = gp.to_device(theirs)
    ours[ours] = ours[::-1]
    theirs[theirs.copy()] = theirs[::-1].copy()
    assert_same_bits(ours, theirs)
    flags = ours > 9
    flags[flags] = flags[: size - 10]
    assert int(flags.sum()) == (theirs > 9)[: size - 10].sum()


@pytest.mark.parametrize(
    ("count", "length"), [simulated(4000, 1), simulated(4000, 1500), (2**21 + 5, 9), (2**21, 2**20)]
)
def test_the_last_of_repeated_indices_wins(count, length):
    places = np.random.default_rng(0).integers(0, length, count)
    last = np.full(length, -1, "i4")
    np.maximum.at(last, places, np.arange(count, dtype="i4"))
    resident, numbers = gp.to_device(places - length * (places % 2)), gp.arange(count, dtype="i4")
    line, rows = gp.full(length, -1, "i4")[::-1], gp.full((length, 4), -1, "i4")
    columns = gp.full((2, length), -1, "i4")
    line[resident] = columns[:, resident] = numbers
    rows[resident] = gp.repeat(numbers[:, None], 4, 1)
    for got in (line, rows[:, 0], rows[:, 3], columns[1]):
        assert_same_bits(got, last)


@pytest.mark.simulated
@pytest.mark.parametrize("move", [np.asarray, gp.to_device])
def test_many_indices_and_dimensions(move):
    theirs = sample([2] * 14, "i2").transpose(np.random.default_rng(0).permutation(14))
    ours = device_view(theirs)
    lines = [np.array([0, -1, k % 2], "i1") for k in range(14)]
    for index in (lines[:1], lines[:6], lines, np.ix_(*[[1, 0]] * 7), [np.array(True)] * 9):
        given, index = tuple(map(move, index)), tuple(index)
        assert_same_bits(ours[given], theirs[index])
        ours[given] *= 3
        theirs[index] *= 3
        assert_same_bits(ours, theirs)
    with pytest.raises(IndexError, match="axis 5"):
        ours[(*map(move, lines[:5]), move(np.array([2])))]


def test_long_rows_of_any_alignment():
    memory = sample(3 * 150_016 + 16, "u1")
    for skipped, width in itertools.product([0, 1, 8], [150_016, 150_001]):
        ours, theirs = (
            a[skipped:][: 3 * 150_016].reshape(3, -1)[:, :width]
            for a in (gp.to_device(memory), memory.copy())
        )
        for a in (ours, theirs):
            a[[2, 0, 2]] = a[[0, 1, 1]]
        assert_same_bits(ours, theirs)


@pytest.mark.parametrize("layout", DEVICE_LAYOUTS)
def test_rows_of_any_layout(layout):
    theirs = LAYOUTS[layout](sample((5, 4, 3, 2000), "i2"))
    ours, index = device_view(theirs), ([[4], [0], [-1]], [1, 3])
    for value in (7, np.arange(2000), sample((3, 2, 1, 1), "i2")):
        assert_same_bits(ours[index], theirs[index])
        ours[index] = value
        assign_in_order(theirs, index, value)
    assert_same_bits(ours, theirs)


@on_a_gpu
@pytest.mark.simulated
def test_a_few_indices_take_little_memory_and_a_view_is_not_copied():
    whole = gp.empty((2048, 2048), "u1")
    for view in (whole, whole.T, whole[1:-1, 1:-1]):
        gp.configure(device_memory_limit=gp.stats()["device_bytes"] + 2**17)
        rows = gp.to_device([5, 700, 5])
        view[rows] = gp.to_device(np.uint8([[1], [2], [3]]))
        assert view[rows].to_numpy().sum() == 8 * len(view)
        gp.put(view, rows, [4, 5, 6])
        assert gp.take(view, rows).to_numpy().tolist() == [6, 5, 6]


@on_a_gpu
@pytest.mark.simulated
def test_only_a_scalar_may_be_on_another_device():
    target, elsewhere = gp.zeros(3, int, device="cuda"), gp.arange(2, device="cpu")
    target[[0, 1]] = elsewhere[1]
    gp.put(target, elsewhere[1], 5)
    assert target[elsewhere[1] > 0].tolist() == [[1, 5, 0]]
    with pytest.raises(ValueError, match="both"):
        target[elsewhere] = 0
