"""NumPy's functions on a DeviceArray, and pickling."""

import copy
import inspect
import pickle

import numpy as np
import pytest
from samples import FLOAT8, NUMBERS, TIMES, sample, with_nans
from support import DATA, assert_same_bits

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

TWINS = "sum prod mean nansum nanmean var std min max nanmin nanmax any all"
TWINS += " argmin argmax count_nonzero cumsum cumprod"
VALUES = np.arange(1, 13).reshape(3, 4)


@pytest.mark.parametrize("name", TWINS.split())
def test_twins_run_on_the_device(name, engine):
    resident = gp.to_device(VALUES)
    result = getattr(np, name)(resident, axis=1)
    assert result.device == engine
    assert_same_bits(result, getattr(gp, name)(VALUES, axis=1))
    if hasattr(VALUES, name):
        assert_same_bits(getattr(resident, name)(1), result)


@pytest.mark.parametrize(
    "call",
    [
        lambda a: np.amax(a),
        lambda a: np.dot(a[0], VALUES[1]),
        lambda a: np.vecdot(VALUES, a, axis=0),
        lambda a: np.astype(a, "f2"),
        lambda a: np.bincount(a[1], a[0]),
        lambda a: np.histogram(a, bins=5)[0],
        lambda a: np.histogram2d(a[0], a[1], 3)[0],
        lambda a: np.histogramdd(a.T, 2)[0],
        lambda a: np.digitize(a, [5, 2]),
        lambda a: np.add.at(copy := a.copy(), [0, 0], a[1]) or copy,
        lambda a: np.add.reduce(a),
        lambda a: np.maximum.reduce(a, 1, keepdims=True, initial=6),
        lambda a: np.bitwise_xor.accumulate(a, axis=1),
    ],
)
def test_other_spellings(call):
    assert_same_bits(call(gp.to_device(VALUES)).to_numpy(), call(VALUES))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f4", "c8", FLOAT8[0], TIMES[0]], ids=str)
def test_only_the_verdict_of_a_comparison_is_downloaded(dtype):
    values = with_nans(sample(1000, dtype))
    resident = gp.to_device(values)
    before = gp.stats()["bytes_to_host"]
    assert np.array_equal(resident, values, equal_nan=True)
    assert not np.array_equal(resident, resident)
    assert not any(np.array_equal(resident, other) for other in (np.zeros(1000), None, "text"))
    assert gp.stats()["bytes_to_host"] - before < 32


def test_comparing():
    resident = gp.to_device(VALUES)
    assert np.allclose(resident, b=resident + 1e-9)
    assert (np.array_equal(VALUES, resident), np.array_equal(resident, VALUES.T)) == (True, False)
    for check in ("assert_array_equal", "assert_allclose", "assert_equal", "assert_almost_equal"):
        getattr(np.testing, check)(resident, VALUES)
        with pytest.raises(AssertionError):
            getattr(np.testing, check)(resident, VALUES + 1)
    assert (np.shape(resident), np.result_type(resident, "f4")) == ((3, 4), "f8")


@pytest.mark.parametrize(
    "call",
    [
        np.corrcoef,
        np.spacing,
        np.linalg.norm,
        np.subtract.reduce,
        lambda a: np.linalg.trace(a),
        lambda a: np.kron(a, a),
        lambda a: np.subtract.reduceat(a, [0]),
        lambda a: np.add(VALUES, a, out=VALUES.copy()),
    ],
)
def test_nothing_else_downloads(call):
    with pytest.raises(TypeError, match=r"\.to_numpy\(\)"):
        call(gp.to_device(VALUES))


@pytest.mark.parametrize("dtype", NUMBERS + FLOAT8 + TIMES, ids=str)
def test_pickling(dtype, engine):
    values = sample((5, 6), dtype)
    with gp.use_device("cpu"):
        loaded = pickle.loads(pickle.dumps(gp.to_device(values, engine)[::-2].T))
    assert loaded.device == engine
    assert_same_bits(loaded, values[::-2].T)


def test_a_stored_pickle_from_a_missing_gpu_opens_on_the_default_device(engine):
    loaded = pickle.loads((DATA / "array_on_cuda63.pickle").read_bytes())
    assert loaded.device == engine
    assert_same_bits(loaded, np.float32([[1, 2.5], [np.nan, -0.0]]))


def test_copying_stays_on_the_device():
    resident = gp.arange(3)
    before = gp.stats()["bytes_to_host"]
    copies = [copy.copy(resident), copy.deepcopy([resident])[0]]
    assert gp.stats()["bytes_to_host"] == before
    resident += 1
    assert np.array(copies).tolist() == [[0, 1, 2]] * 2


@pytest.mark.parametrize(
    "function", [np.sum, np.max, np.mean, np.var, np.any, np.argmin, np.nanstd, np.ptp, np.diff]
)
def test_numpys_own_defaults_may_be_passed(function):
    host = np.arange(6.0).reshape(2, 3)
    bound = inspect.signature(function).bind(gp.to_device(host))
    bound.apply_defaults()
    assert_same_bits(function(*bound.args, **bound.kwargs), function(host))
    assert_same_bits(function(**bound.arguments), function(host))
