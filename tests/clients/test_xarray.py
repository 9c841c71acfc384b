"""xarray, unchanged, on DeviceArrays."""

import numpy as np
import pytest
from clients import compare, no_downloads

import gpuprim as gp

pd = pytest.importorskip("pandas")
xr = pytest.importorskip("xarray")

pytestmark = pytest.mark.usefixtures("engine")

_rng = np.random.default_rng(0)
FULL = _rng.normal(size=(60, 5))
GAPPED = np.where(_rng.random(FULL.shape) < 0.2, np.nan, FULL)
WEIGHTS = _rng.random(60)
DATES = np.datetime64("2020-01-01", "ns") + _rng.integers(0, 10**6, 60).astype("m8[s]")
DATES[3] = "NaT"
COORDINATES = {
    "time": pd.date_range("2020", periods=60, freq="3D"),
    "group": ("time", _rng.integers(0, 3, 60)),
    "site": np.arange(5),
}


def assigned(x, w):
    x[{"time": [1, 2]}] = 0
    x.loc[{"site": 2}] = w
    return x


# Each is a function of a table `x`, with gaps or without, and of a column `w`.
CALLS = {
    "arithmetic": lambda x, w: abs(-x) ** 0.5 * 2 + w,
    "ufuncs": lambda x, w: np.exp(x) / np.hypot(x, w),
    "logic": lambda x, w: ((x > 0) & (w < 0.5)).any("site"),
    "round and clip": lambda x, w: x.round(1).clip(-1, 1).astype("f4"),
    "aligned": lambda x, w: x[:40] + w[20:],
    "sum": lambda x, w: x.sum("time", min_count=48),
    "prod": lambda x, w: x.prod("site"),
    "mean": lambda x, w: x.mean(),
    "std": lambda x, w: x.std("time", ddof=1),
    "min": lambda x, w: x.min("site"),
    "median": lambda x, w: x.median("time"),
    "quantile": lambda x, w: x.quantile([0.1, 0.9], "time"),
    "quantile of everything": lambda x, w: x.quantile(0.3, method="nearest", skipna=False),
    "rolling median": lambda x, w: x.rolling(time=5, min_periods=1).median(),
    "monthly medians": lambda x, w: x.groupby("time.month").median(),
    "argmax": lambda x, w: x.argmax("time"),
    "count": lambda x, w: x.count("time"),
    "cumsum": lambda x, w: x.cumsum("time"),
    "dot": lambda x, w: x @ w,
    "corr": lambda x, w: xr.corr(x, w, "time"),
    "where": lambda x, w: x.where(w > 0.5),
    "xr.where": lambda x, w: xr.where(x > 0, x, w),
    "fillna": lambda x, w: x.fillna(w),
    "isel": lambda x, w: x.isel(time=slice(2, 30, 3), site=-1),
    "isel of lists": lambda x, w: x.isel(time=[1, 5, 2], site=[0, 3]),
    "sel": lambda x, w: x.sel(time="2020-02", site=[4, 1]),
    "assignment": assigned,
    "reindex": lambda x, w: x.reindex(site=[1, 7, 2]),
    "concat": lambda x, w: xr.concat([x, x * w], "time"),
    "concat on a new dimension": lambda x, w: xr.concat([x, x * w], "run"),
    "stack": lambda x, w: x.stack(cell=("time", "site"))[3:].unstack(),
    "groupby": lambda x, w: x.groupby("time.month").max(),
    "anomalies": lambda x, w: x.groupby("group") - x.groupby("group").mean(),
    "resample": lambda x, w: x.resample(time="MS").mean(),
    "rolling": lambda x, w: x.rolling(time=4, min_periods=1, center=True).mean(),
    "coarsen": lambda x, w: x.coarsen(time=7, boundary="pad").sum(),
    "weighted": lambda x, w: x.weighted(w).std("time"),
    "shift": lambda x, w: x.shift(time=2).roll(site=1).diff("time"),
    "a Dataset": lambda x, w: xr.Dataset({"x": x, "w": w}).mean("time").x,
}
CALLS_ON_DATES = {
    "hours": lambda t: t.diff("time") / np.timedelta64(1, "h"),
    "where": lambda t: t.where(t > t[5]).shift(time=1).fillna(t[0]),
    "total": lambda t: (t - t[0])[4:].sum(),
}


def labelled(values):
    dims = ("time", "site")[: values.ndim]
    names = ["group", *dims]
    return xr.DataArray(values, {name: COORDINATES[name] for name in names}, dims)


@pytest.mark.parametrize("name", CALLS)
def test_numbers(name):
    for table in (FULL, GAPPED):
        compare(lambda x, w: CALLS[name](labelled(x), labelled(w)).data, table, WEIGHTS)


@pytest.mark.parametrize("name", CALLS_ON_DATES)
def test_dates(name):
    compare(lambda dates: CALLS_ON_DATES[name](labelled(dates)).data, DATES)


@pytest.mark.parametrize("download", [lambda x: x.values, lambda x: x.data.tolist(), repr])
def test_the_guard_sees_a_download(download):
    x = labelled(gp.to_device(FULL))
    with pytest.raises(AssertionError, match="downloaded"), no_downloads():
        download(x)
    with pytest.raises(TypeError):
        memoryview(x.data)
