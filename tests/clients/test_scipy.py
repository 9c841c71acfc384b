"""SciPy, unchanged, on DeviceArrays. conftest.py sets SCIPY_ARRAY_API before it is imported."""

import numpy as np
import pytest
from clients import compare

pytest.importorskip("scipy")

from scipy import integrate, special, stats
from scipy.cluster import vq
from scipy.spatial.transform import Rotation

pytestmark = pytest.mark.usefixtures("engine")

_rng = np.random.default_rng(0)
VALUES = _rng.normal(size=(60, 5))
GAPPED = np.where(_rng.random(VALUES.shape) < 0.1, np.nan, VALUES)
TIES = _rng.integers(0, 9, (60, 5))

CALLS = {
    "zscore": stats.zscore,
    "skew": stats.skew,
    "skew of all": lambda x: stats.skew(x, None, bias=False),
    "kurtosis": lambda x: stats.kurtosis(x, 1),
    "rankdata": lambda x: stats.rankdata(x, axis=0),
    "logsumexp": special.logsumexp,
    "weighted logsumexp": lambda x: special.logsumexp(x, 0, x, return_sign=True),
    "complex logsumexp": lambda x: special.logsumexp(x * (1 + 1j), 1),
    "softmax": lambda x: special.softmax(x, 1),
    "describe": lambda x: stats.describe(x)[1:],
    "gmean": lambda x: stats.gmean(abs(x)),
    "trimmed": lambda x: (stats.tvar(x, (-1, 1)), stats.trim_mean(x, 0.1)),
    "quantile": lambda x: (stats.quantile(x, 0.3), stats.iqr(x)),
    "circmean": stats.circmean,
    "pearsonr": lambda x: stats.pearsonr(x[:, 0], x[:, 1]).statistic,
    "trapezoid": integrate.cumulative_trapezoid,
    "whiten": vq.whiten,
    "rotations": lambda x: Rotation.from_rotvec(x[:, :3]).as_matrix(),
}


@pytest.mark.parametrize("name", CALLS)
def test_call(name):
    compare(CALLS[name], VALUES)


@pytest.mark.parametrize("name", ["zscore", "skew", "logsumexp"])
def test_float32(name):
    compare(CALLS[name], VALUES.astype("f4"))


@pytest.mark.parametrize("method", ["average", "min", "max", "dense", "ordinal"])
def test_ranks_of_ties(method):
    compare(lambda x: (stats.rankdata(x, method), stats.rankdata(x, method, axis=1)), TIES)


def test_nans():
    compare(lambda x: stats.zscore(x, nan_policy="omit"), GAPPED)
    compare(lambda x: stats.rankdata(x, axis=0, nan_policy="omit"), GAPPED)
    compare(lambda x: stats.skew(x, 1), GAPPED)
