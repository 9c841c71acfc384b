"""searchsorted."""

import bisect
import itertools
import math

import numpy as np
import pytest
from orderings import comparable, keys_like, stable_order
from samples import BITWISE, FLOATS, LAYOUTS, ORDERED, sample
from support import assert_same_bits, device_view, keep_busy, run_everywhere

import gpuprim as gp
from gpuprim._array import _times

pytestmark = pytest.mark.usefixtures("engine")

SIDES = ["left", "right"]


def exactly(array):
    """Python's numbers, which compare exactly, in pairs that put NaN last."""
    numbers = comparable(array).ravel().tolist()
    return [(True, 0) if math.isnan(x) else (False, x) for x in numbers]


def exact_places(table, values, side):
    find, numbers = getattr(bisect, f"bisect_{side}"), exactly(table)
    return np.array([find(numbers, x) for x in exactly(values)], int).reshape(values.shape)


def numpys_places(table, values, side):
    with np.errstate(invalid="ignore"):
        return np.searchsorted(comparable(table), comparable(values), side)


def check(table, values, find=numpys_places):
    table = table[stable_order(table)]
    for side in SIDES:
        wanted = find(table, values, side)
        assert_same_bits(run_everywhere(gp.searchsorted, table, values, side=side), wanted)
        assert_same_bits(gp.searchsorted(gp.to_device(table), values, side), wanted)
        assert_same_bits(gp.searchsorted(table, gp.to_device(values), side), wanted)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ORDERED, ids=str)
def test_every_dtype(dtype):
    for length in (0, 1, 2, 3, 64, 1000, 20_001):
        check(keys_like("bits", length, dtype), keys_like("bits", (30, 101), dtype))


def landmarks(dtype):
    """The values of a dtype that lie near the places where any dtype ends or starts to round."""
    powers = [0, 1, 7, 8, 11, 15, 16, 24, 31, 32, 53, 62, 63, 64]
    near = [sign * 2**power + step for power in powers for sign in (1, -1) for step in range(-3, 4)]
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        found = np.array([x for x in near if limits.min <= x <= limits.max], dtype)
    else:
        with np.errstate(all="ignore"):
            found = np.array([*near, 0.1, -0.5, 2.5, 65519, 1e-50, 1e39, -1e300], float).astype(
                dtype
            )
    return np.concatenate([found, keys_like("special", 40, dtype)])


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", BITWISE + FLOATS, ids=str)
def test_mixed_dtypes_compare_exactly(dtype):
    for other in BITWISE + FLOATS:
        check(landmarks(dtype), landmarks(other), exact_places)


@pytest.mark.parametrize("move", [np.asarray, gp.to_device])
def test_python_integers_are_never_rounded(move):
    def places(table, values, side="left"):
        return np.asarray(gp.searchsorted(move(table), values, side)).tolist()

    assert places(np.arange(2**62, 2**62 + 9, dtype="u8"), 2**62 + 5) == 5
    assert places(np.arange(2**63, 2**63 + 9, dtype="u8"), [1, 2**63 + 5]) == [0, 5]
    assert places(np.arange(2**62, 2**62 + 9), [2.0, 2**62 + 5]) == [0, 5]
    assert gp.searchsorted([1, 2**63 + 1, 2**63 + 2], 2**63 + 2) == 2
    for table in (np.int64([-(2**63), 2**63 - 1]), [-np.inf, -(2.0**70), 2.0**70, np.inf]):
        for key, side in itertools.product(
            [2**63 + 1, 2**70, 2**70 + 1, 2**70 - 1, 10**400], SIDES
        ):
            find, numbers = getattr(bisect, f"bisect_{side}"), np.asarray(table).tolist()
            assert [places(table, x, side) for x in (key, -key)] == [
                find(numbers, key),
                find(numbers, -key),
            ]
    with pytest.raises(ValueError, match=f"all of these numbers exactly.*{2**63 + 5}"):
        places([1], [-1, 2**63 + 5])


def test_python_numbers_compare_as_in_numpy():
    for table, value in [(np.float32([0.1]), 0.1), (np.uint8([5, 255]), 300), ([1, 2], 1.5)]:
        for side in SIDES:
            assert_same_bits(
                gp.searchsorted(table, value, side), np.searchsorted(table, value, side)
            )


def test_scalars_and_empty_values():
    check(np.arange(9), np.array(4))
    check(np.arange(9), np.zeros((3, 0)))


def test_values_stream():
    gp.configure(chunk_bytes=2**14)
    table, values = np.sort(sample(70_000, "f8")), sample(50_001, "f4")
    keep_busy()
    assert_same_bits(gp.searchsorted(table, values), np.searchsorted(table, values))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    table, values = (LAYOUTS[layout](x) for x in (np.sort(sample(99, "i4")), sample((7, 40), "i4")))
    for move in (np.asarray, device_view):
        assert_same_bits(gp.searchsorted(move(table), move(values)), np.searchsorted(table, values))


@pytest.mark.parametrize("unit", ["M", "D", "s", "ns"])
def test_a_single_time_may_have_another_unit(unit):
    table = np.array(["1960-03-01", "1960-03-02", "2001-05-01", "2001-05-02", "NaT"], "M8[D]")
    for text, side in itertools.product(
        ["1960-03-01T12", "2001-05-01", "2001-05-01T01", "NaT"], SIDES
    ):
        time = np.array(text, "M8[s]").astype(f"M8[{unit}]")
        assert gp.searchsorted(table, time, side) == np.searchsorted(table, time, side)


def test_arrays_of_times_may_have_other_units():
    times = np.array(["1960-03-01T12", "2001-05-01", "2001-05-01T01", "2001-06-02", "NaT"], "M8[s]")
    for first, second in itertools.permutations(["M8[Y]", "M8[M]", "M8[D]", "M8[ms]"], 2):
        check(times.astype(first), times.astype(second))
    check(np.array([1, 2, 3], "m8[s]"), np.int16([2, 9]))
    assert gp.searchsorted(np.array([1, 2, 3], "m8[s]"), 2) == 1
    assert_same_bits(gp.searchsorted(times, []), np.zeros(0, int))


@pytest.mark.parametrize("move", [np.asarray, gp.to_device])
def test_times_that_the_other_unit_cannot_hold(move):
    recent = np.array(["1970", "2020-01-01T00:00:00.000000001", "2262", "NaT"], "M8[ns]")
    for unit, side in itertools.product(["Y", "M", "D", "s", "us"], SIDES):
        far = np.array(["0001", "2020", "9999"], f"M8[{unit}]")
        assert_same_bits(gp.searchsorted(move(recent), move(far), side), [0, 1, 3])
        assert int(gp.searchsorted(move(recent), far[-1], side)) == 3
        assert_same_bits(gp.searchsorted(move(far), move(recent), side), [1, 2, 2, 3])
    ends = np.int64([1 - 2**63, 2**63 - 1])
    for first, second in [("m8[ns]", "m8[W]"), ("M8[ns]", "M8[1000Y]"), ("M8[M]", "M8[Y]")]:
        fine, coarse = move(ends.view(first)), move(ends.view(second))
        assert_same_bits(gp.searchsorted(fine, coarse), [0, 2])
        assert_same_bits(gp.searchsorted(coarse, fine, "right"), [1, 1])
    with pytest.raises(OverflowError):
        gp.searchsorted(move(np.zeros(1, "m8[as]")), np.ones(1, "m8[D]"))


@pytest.mark.parametrize("unit", ["M", "5M", "Y", "3Y"])
def test_every_month_of_several_eras(unit):
    months = np.arange(-6000, 6000).astype(f"M8[{unit}]")
    starts = months.astype("M8[h]")
    hours = np.concatenate([starts + np.timedelta64(step, "h") for step in (-24, -1, 0, 1, 24)])
    for other in (hours, hours.astype("M8[W]"), hours.astype("M8[7h]")):
        for table, values in itertools.permutations([months, other]):
            check(
                table, values, lambda *x: np.searchsorted(*(a.astype("M8[h]") for a in x[:2]), x[2])
            )


def test_a_strided_table_is_searched_where_it_lies():
    assert gp.searchsorted(np.broadcast_to(1, 2**40), 1, "right") == 2**40
    with pytest.raises(gp.OutOfMemoryError):
        gp.searchsorted([1], np.broadcast_to(1.5, 2**42))


def test_an_unsorted_table_gives_places_within_it():
    places = gp.searchsorted(sample(999, "f4"), sample(5000, "f4", seed=1))
    assert 0 <= places.min() <= places.max() <= 999


def test_errors():
    with pytest.raises(ValueError, match="middle"):
        gp.searchsorted([1], 1, "middle")
    with pytest.raises(ValueError, match=r"\(1, 1\)"):
        gp.searchsorted([[1]], 1)
    with pytest.raises(TypeError, match="complex"):
        gp.searchsorted([1], 1j)
    with pytest.raises(TypeError, match="DateTime64"):
        gp.searchsorted(np.zeros(1, "M8[D]"), [0.5])


def test_one_time_changes_its_unit_as_an_array_of_keys_does():
    units = ["3Y", "Y", "5M", "M", "W", "D", "7h", "s", "ns"]
    ticks = np.int64([1 - 2**63, -(10**12), -4801, -1, 0, 1, 31, 59, 146097, 10**12, 2**63 - 1])
    for source, target in itertools.permutations(units, 2):
        for key in ticks.view(f"M8[{source}]"):
            near, sign = _times.in_unit(key, np.dtype(f"M8[{target}]"), True)
            table = np.int64([near]).view(f"M8[{target}]")
            places = [int(gp.searchsorted(table, key, side)) for side in SIDES]
            assert places == {-1: [0, 0], 0: [0, 1], 1: [1, 1]}[sign], (key, target)


def test_dates_do_not_compare_with_durations():
    for table, values in itertools.permutations([np.ones(1, "M8[s]"), np.ones(1, "m8[s]")]):
        with pytest.raises(TypeError):
            gp.searchsorted(table, values)


def test_sorter():
    table, keys = gp.to_device([30, 10, 20]), [15, 30]
    assert np.searchsorted(table, keys, "right", gp.argsort(table)).tolist() == [1, 3]
    for error, sorter in [(ValueError, [0, 1]), (ValueError, [0, -1, 2]), (TypeError, [0.0, 1, 2])]:
        with pytest.raises(error, match="sorter"):
            gp.searchsorted(table, keys, sorter=sorter)


@pytest.mark.simulated
def test_many_keys_in_a_long_table_go_through_a_copy_of_its_top_levels():
    rng = np.random.default_rng(0)
    table, keys = np.sort(rng.random(2**18 + 77, "f4")), rng.random(1024, "f4")
    keys[:3] = np.nan, -1, table[-1]
    repeated = gp.broadcast_to(gp.to_device(keys), (1024, 1024))
    assert (
        np.asarray(gp.searchsorted(gp.to_device(table), repeated)) == table.searchsorted(keys)
    ).all()


@pytest.mark.simulated
def test_views_of_keys_are_searched_in_place():
    table, keys = np.arange(0, 900, 7), np.arange(7 * 9 * 11).reshape(7, 9, 11)
    resident = gp.to_device(table)
    for view in keys.transpose(2, 0, 1), keys[1:-1, ::-2, 1:], np.broadcast_to(keys[0], keys.shape):
        moved, launches = device_view(view), gp.stats()["kernel_launches"]
        places = gp.searchsorted(resident, moved)
        assert gp.stats()["kernel_launches"] - launches <= 1
        assert_same_bits(places, np.searchsorted(table, view))


@pytest.mark.simulated
def test_a_few_keys_upload_no_long_host_table():
    before = gp.stats()["bytes_to_device"]
    assert gp.searchsorted(np.arange(2**20), 77) == 77
    assert gp.stats()["bytes_to_device"] == before


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["i1", "u4", "i8", "f4", "f8"])
def test_keys_that_are_close_together_share_their_search(dtype):
    table = np.random.default_rng(1).integers(0, 120, 500).astype(dtype)
    keys = np.repeat(np.arange(0, 127, 3), 11).astype(dtype)
    check(table, keys)
    for side in SIDES:  # even in a table that is not sorted, each key goes its own way
        alone = [gp.searchsorted(table, key, side, device="cpu") for key in keys[::11]]
        assert_same_bits(gp.searchsorted(table, keys, side), np.repeat(alone, 11))
