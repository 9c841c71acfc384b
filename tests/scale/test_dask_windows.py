"""gpuprim.dask.rolling has gp.rolling's bits for any chunks."""

import numpy as np
import pytest
from chunked import check, computed, cut, da, gpd, in_this_thread, resident, unknown  # noqa: F401
from samples import offsets_of, sample, with_nans
from support import assert_same_bits
from windows import OPERATIONS

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine", "in_this_thread")

LINE = with_nans(sample(3001, "f4"))
TIMES = np.sort(sample(3001, "u2"))


@pytest.mark.parametrize("op", OPERATIONS)
@pytest.mark.parametrize("window", [1, 9, 100, 2500, 5000])
def test_any_chunks(op, window):
    offsets = offsets_of("power_law", 2990) + 5
    for options in [
        {},
        {"center": True},
        {"times": TIMES},
        {"center": True, "offsets": offsets},
        {"times": TIMES, "offsets": offsets},
    ]:
        check("rolling", LINE, cut(LINE, 12), window, op, min_count=1, **options)


def test_chunks_much_shorter_than_the_window():
    check("rolling", LINE[:200], da.from_array(LINE[:200], 3), 90, "std", min_count=2, center=True)


@pytest.mark.parametrize("axis", [0, -1])
def test_tables(axis):
    table = sample((150, 170), "i4")
    for lazy in (cut(table, 3), resident(cut(table, 3))):
        check("rolling", table, lazy, 80, "sum", axis)
        check("rolling", table, lazy, 5, "max", axis, fill_value=0)


def test_lazy_times():
    got = gpd.rolling(cut(LINE), 999, times=cut(TIMES))
    assert_same_bits(computed(got), gp.rolling(LINE, 999, times=TIMES))


def test_errors_come_at_once():
    with pytest.raises(ValueError, match="compute_chunk_sizes"):
        gpd.rolling(unknown(cut(LINE), 0), 3)
    with pytest.raises(ValueError, match="must be sorted"):
        gpd.rolling(cut(LINE), 3, times=TIMES[::-1])
    with pytest.raises(ValueError, match="at least 1"):
        gpd.rolling(np.ones(3), 0)
