"""rankdata."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from orderings import PATTERNS, batches_of, comparable, keys_like, leave_room
from samples import LAYOUTS, ORDERED, is_inexact
from support import assert_same_bits, device_view, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")
METHODS = ["average", "min", "max", "dense", "ordinal"]


def ranks_of_line(line, method, nan_policy):
    ordered = np.sort(line)
    lowest, highest = np.searchsorted(ordered, line) + 1, np.searchsorted(ordered, line, "right")
    ranks = {
        "average": (lowest + highest) / 2,
        "min": lowest,
        "max": highest,
        "dense": np.searchsorted(np.unique(line), line) + 1,
        "ordinal": np.argsort(np.argsort(line, kind="stable")) + 1,
    }[method]
    if not is_inexact(line.dtype) and line.dtype.kind not in "mM":
        return ranks
    nans = line != line
    return np.where(nans if nan_policy == "omit" else nans.any(), np.nan, ranks)


def ranks_of(values, method, axis=None, nan_policy="propagate"):
    values = comparable(values.ravel() if axis is None else values)
    with np.errstate(invalid="ignore"):
        return np.apply_along_axis(ranks_of_line, axis or 0, values, method, nan_policy)


@given(
    st.sampled_from(PATTERNS),
    st.sampled_from(ORDERED),
    st.lists(st.integers(1, 12), min_size=2, max_size=3),
    st.sampled_from(METHODS),
    st.sampled_from([None, 0, 1, -1]),
    st.sampled_from(["propagate", "omit"]),
    st.sampled_from([0, 30]),
)
def test_ranks(pattern, dtype, shape, method, axis, nan_policy, batch):
    values, options = keys_like(pattern, shape, dtype), {"axis": axis, "nan_policy": nan_policy}
    with batches_of(batch):
        found = run_everywhere(gp.rankdata, values, method=method, **options)
    assert_same_bits(found, ranks_of(values, method, **options))


@pytest.mark.parametrize("method", METHODS)
def test_they_are_scipys(method):
    stats = pytest.importorskip("scipy.stats")
    floats = keys_like("few", (3, 40_001), "f4")
    floats[1, ::7] = np.nan
    for values, axis, nan_policy in [
        (floats, 1, "propagate"),
        (floats, 0, "omit"),
        (floats, None, "omit"),
        (keys_like("bits", 70_000, "i2"), None, "raise"),
        (np.zeros((0, 3), int), 1, "raise"),
        (np.array(7), None, "raise"),
    ]:
        options = {"method": method, "axis": axis, "nan_policy": nan_policy}
        # Newer versions of SciPy give the input's own float type, whatever the method.
        wanted = stats.rankdata(values.astype("f8"), **options)
        dtype = "f8" if method == "average" or values.dtype.kind == "f" else "i8"
        assert_same_bits(run_everywhere(gp.rankdata, values, **options), wanted.astype(dtype))


@pytest.mark.simulated
def test_a_few_short_lines():
    values = keys_like("special", (20, 5), "f4")
    found = run_everywhere(gp.rankdata, values, axis=0, nan_policy="omit")
    assert_same_bits(found, ranks_of(values, "average", 0, "omit"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(layout):
    values = keys_like("few", (4, 9, 5), "f4")
    host = LAYOUTS[layout](values)
    for axis, array in itertools.product([0, 2, None], [host, device_view(host)]):
        assert_same_bits(gp.rankdata(array, axis=axis), ranks_of(values, "average", axis))


@pytest.mark.gpu
@pytest.mark.parametrize("engine", ["cuda:0"], indirect=True)
def test_only_a_line_must_fit():
    values = keys_like("few", (64, 2**15), "f4")
    leave_room(values.nbytes // 2)
    assert_same_bits(gp.rankdata(values, axis=1), ranks_of(values, "average", 1))


def test_errors():
    with pytest.raises(ValueError, match="unknown method"):
        gp.rankdata([1], "first")
    with pytest.raises(ValueError, match="nan_policy"):
        gp.rankdata([1], nan_policy="skip")
    with pytest.raises(np.exceptions.AxisError):
        gp.rankdata([1], axis=1)
    with pytest.raises(TypeError, match="complex"):
        gp.rankdata([1j])
    for move in (np.asarray, gp.to_device):
        with pytest.raises(ValueError, match="contains nan"):
            gp.rankdata(move([[1, 2], [np.nan, 3]]), axis=1, nan_policy="raise")
        assert_same_bits(gp.rankdata(move([2.0, 1.0]), "min", nan_policy="raise"), [2.0, 1.0])
