"""Arrays as people hold them: masks, nulls, units, categories and times are honoured or refused."""

import datetime
import operator
import warnings
from fractions import Fraction

import numpy as np
import pytest
from support import assert_same_bits, run_script

import gpuprim as gp

# The other libraries' own deprecations are not ours to fail on.
pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.filterwarnings("default")]


def library(name):
    return pytest.fixture(name=name.partition(".")[0])(lambda: pytest.importorskip(name))


_astropy, _dask, _pandas, _pint = map(library, ["astropy.units", "dask.array", "pandas", "pint"])
_polars, _pyarrow, _xarray = map(library, ["polars", "pyarrow", "xarray"])

ONES, PLACES = np.ones(3), np.arange(3)

# Every way in for an operand of three numbers.
CALLS = {
    "reduce": gp.max,
    "scan": gp.cumsum,
    "dot": lambda x: gp.dot(ONES, x),
    "matmul": lambda x: gp.matmul(np.eye(3), x),
    "astype": lambda x: gp.astype(x, "f4"),
    "to_device": gp.to_device,
    "full": lambda x: gp.full(3, x),
    "where": lambda x: gp.where(ONES > 0, x, 0),
    "select_if": lambda x: gp.select_if(x, ">", 1),
    "take": lambda x: gp.take(x, PLACES),
    "sort": gp.sort,
    "topk": lambda x: gp.topk(x, 2)[0],
    "unique": gp.unique,
    "haystack": lambda x: gp.searchsorted(x, 2.5),
    "needles": lambda x: gp.searchsorted(ONES, x),
    "histogram": lambda x: gp.histogram(x, 2)[0],
    "histogram2d": lambda x: gp.histogram2d(x, x, 2)[0],
    "digitize": lambda x: gp.digitize(x, [1, 2]),
    "edges": lambda x: gp.histogram(ONES, x)[0],
    "weights": lambda x: gp.bincount(PLACES, x),
    "segments": lambda x: gp.segmented_reduce(x, [0, 1, 3]),
    "recurrence": lambda x: gp.linear_recurrence(0.5, x),
    "in place": lambda x: operator.iadd(gp.ones(3), x),
    "assignment": lambda x: (d := gp.ones(3), d.__setitem__(..., x))[0],
    "list": lambda x: gp.sum([ONES, x]),
    "nested list": lambda x: gp.sum([(x,)]),
    "ufunc": gp.exp,
    "ufunc with where=": lambda x: gp.add(ONES, x, out=np.zeros(3), where=ONES > 0),
    "bounds": lambda x: gp.clip(ONES, x),
    "tolerance": lambda x: gp.isclose(ONES, 3, atol=x),
    "stand-ins": lambda x: gp.nan_to_num(ONES * np.nan, nan=x),
    "mean=": lambda x: gp.var(np.eye(3), 0, mean=x),
    "average": lambda x: gp.average(ONES, weights=x),
    "logsumexp": lambda x: gp.logsumexp(ONES, b=x),
    "prepend": lambda x: gp.diff(ONES, prepend=x),
    "concat": lambda x: gp.concat([ONES, x]),
    "asarray": lambda x: gp.asarray([gp.ones(3), x]),
    "linspace": lambda x: gp.linspace(0, x, 2),
    "view": gp.flip,
    "isin": lambda x: gp.isin(ONES, x),
    "join": lambda x: gp.join(ONES, x)[1],
    "einsum": lambda x: gp.einsum("i,i", ONES, x),
    "scale": lambda x: gp.random.default_rng(0).normal(0, x),
    "choice": lambda x: gp.random.default_rng(0).choice(x, 5),
}
each_call = pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)


# ---- Masks ----


@each_call
def test_a_mask_is_refused_only_if_it_hides_something(call):
    values = np.array([1.0, 2, 50])
    assert_same_bits(call(np.ma.array(values, mask=False)), call(values))
    with pytest.raises(TypeError, match="mask hides"):
        call(np.ma.array(values, mask=[0, 0, 1]))


@pytest.mark.parametrize(
    "call",
    [
        lambda n: gp.roll(np.eye(3), n, (0, 1)),
        lambda n: gp.tile(ONES, n),
        lambda n: gp.pad(ONES, n),
        lambda n: gp.pad(ONES, {0: n}),
        lambda n: gp.split(ONES, n)[0],
        lambda n: gp.repeat([1, 2], n),
        lambda n: gp.random.default_rng(0).integers([n, n]),
    ],
)
def test_counts_are_input_too(call, pint):
    counts = np.array([1, 2])
    assert_same_bits(call(np.ma.array(counts)), call(counts))
    with pytest.raises(TypeError, match="mask hides"):
        call(np.ma.array(counts, mask=[0, 1]))
    with pytest.raises(TypeError, match="units"):
        call(counts * pint.get_application_registry().m)


def test_other_libraries_masks(tmp_path, dask, xarray):
    masked = pytest.importorskip("astropy.utils.masked").Masked
    hidden = np.ma.array([1, 50, 2], mask=[0, 1, 0])
    with pytest.importorskip("netCDF4").Dataset(tmp_path / "a.nc", "w") as file:
        file.createDimension("x", 4)
        variable = file.createVariable("v", "f4", ("x",))
        variable[:3] = [1, 2, 3]
        for value in [
            variable,
            masked(hidden.data, mask=hidden.mask),
            dask.from_array(hidden),
            [1, np.ma.masked],
        ]:
            with pytest.raises(TypeError, match="mask hides"):
                gp.mean(value)
        variable[3] = 6
        assert gp.mean(variable) == gp.mean(variable[:]) == 3
    assert gp.max(masked([1, 50, 2], mask=False)) == 50


def test_a_masked_target_is_left_alone():
    target = np.ma.array([1.0, 2, 3], mask=[0, 1, 0])
    for write in [lambda: gp.cumsum(ONES, out=target), lambda: gp.add_at(target, PLACES, 1)]:
        with pytest.raises(TypeError, match="mask hides"):
            write()
    assert target.data.tolist() == [1, 2, 3]
    target.mask = False
    assert gp.cumsum(ONES * 2, out=target) is target
    assert target.tolist() == [2, 4, 6]


# ---- Nulls ----


@pytest.fixture(params=["pandas", "pandas on Arrow", "Arrow", "chunked Arrow", "Polars"])
def integers(request, pandas, pyarrow, polars):
    """Makes a column of int64 from a list that may hold None."""
    return {
        "pandas": lambda items: pandas.Series(items, dtype="Int64"),
        "pandas on Arrow": lambda items: pandas.Series(items, dtype="int64[pyarrow]"),
        "Arrow": pyarrow.array,
        "chunked Arrow": lambda items: pyarrow.chunked_array([items[:1], items[1:]]),
        "Polars": polars.Series,
    }[request.param]


def test_a_nullable_column_without_nulls_is_exact(integers):
    assert_same_bits(gp.unique(integers([2**53 + 1, 2**53])), np.array([2**53, 2**53 + 1]))


def test_nulls_are_nan_where_that_is_exact(integers):
    assert gp.nansum(integers([5, None, 3])) == 8
    assert np.isnan(gp.sum(integers([5, None, 3])))
    for function in [gp.unique, gp.nanmax]:
        with pytest.raises(ValueError, match="nulls"):
            function(integers([2**53 + 1, None, 2**53]))


@pytest.mark.parametrize(
    "call",
    [
        lambda x: gp.astype(x, np.int64),
        lambda x: gp.astype([x, x], bool),
        lambda x: gp.cumsum(x, dtype=int),
        lambda x: gp.zeros(3, int).__setitem__(..., x),
        lambda x: gp.cumsum(x, out=np.zeros(3, "u4")),
        lambda x: gp.max(x, out=np.zeros((), "u4")),
        lambda x: gp.full(3, x, "u4"),
        lambda x: gp.linspace(0, x, 2, dtype=int),
        lambda x: gp.asarray(x, int),
        lambda x: gp.concat([x], out=np.zeros(3, int), casting="unsafe"),
        gp.any,
        gp.count_nonzero,
        gp.nonzero,
        lambda x: gp.arange(9)[x],
        lambda x: gp.take(np.arange(9), x),
        lambda x: gp.bincount(x),
        lambda x: gp.add_at(np.zeros(9), x, 1),
    ],
)
def test_a_null_never_becomes_an_integer(integers, call):
    with pytest.raises((TypeError, ValueError, IndexError), match="null"):
        call(integers([5, None, 3]))


def test_tables_of_nullable_columns(pandas, polars, pyarrow):
    columns = {"mask": [1, 2**53 + 1], "units": [3, 4]}
    for table in [
        pandas.DataFrame(columns, dtype="Int64"),
        polars.DataFrame(columns),
        pyarrow.table(columns),
    ]:
        assert gp.sum(table, axis=0).tolist() == [2**53 + 2, 7]
    assert gp.sum(pandas.Series([True, False, True], dtype="boolean")) == 2
    with pytest.raises(TypeError, match="bools with nulls"):
        gp.sum(pandas.Series([True, None], dtype="boolean"))
    assert np.isnan(gp.sum(pandas.Series([1, np.nan])))


def test_mixed_dtypes_merge_no_ids(pandas, polars, pyarrow):
    ids = np.array([2**60 + 1, 2**60], "u8")
    for table in [pandas.DataFrame, polars.DataFrame, pyarrow.table]:
        assert gp.reduce_by_key(table({"id": ids, "b": [1, 1]}), [1, 2])[1].tolist() == [1, 2]
        with pytest.raises(ValueError, match=f"would round {2**60 + 1}"):
            gp.unique(table({"id": ids, "b": [0.5, np.nan]}))
    assert gp.unique([2**63 + 1, 2**63, 1]).tolist() == [1, 2**63, 2**63 + 1]
    assert_same_bits(gp.sort([2**60, 0.5, np.inf]), np.array([0.5, 2**60, np.inf]))


# ---- Units and categories ----


@each_call
def test_units_are_refused(call, astropy, pint):
    for metres in [astropy.m, pint.get_application_registry().m]:
        with pytest.raises(TypeError, match="units"):
            call(np.array([1.0, 2, 3]) * metres)


def test_units_elsewhere(astropy, xarray, pint):
    wrapped = xarray.DataArray(ONES * pint.get_application_registry().m)
    for call in [
        lambda: gp.searchsorted([1, 2, 3], 1500 * astropy.m),
        lambda: gp.select_if(ONES, ">", 2 * astropy.km),
        lambda: gp.sum([1 * astropy.m, 1 * astropy.km]),
        lambda: gp.reduce(ONES, "add", initial=1 * astropy.km),
        lambda: gp.histogram(ONES, 2, (0 * astropy.m, 1 * astropy.km)),
        lambda: gp.cumsum(ONES, out=np.ones(3) * astropy.m),
        lambda: gp.arange(3 * astropy.m),
        lambda: gp.sum(wrapped),
    ]:
        with pytest.raises(TypeError, match="units"):
            call()
    assert gp.sum(ONES * astropy.dimensionless_unscaled) == 3
    assert gp.sum(xarray.DataArray(ONES, attrs={"units": "m"})) == 3


def test_categories(pandas):
    def column(categories, ordered):
        return pandas.Series(pandas.Categorical([10, 20, 30], categories, ordered))

    with pytest.raises(TypeError, match="ordered categories"):
        gp.max(column([30, 20, 10], True))
    assert gp.max(column([10, 20, 30], True)) == gp.max(column([30, 20, 10], False)) == 30
    with pytest.raises(TypeError, match=r"\.cat\.codes"):
        gp.unique(pandas.Series(["a", "b"], dtype="category"))


# ---- Times and other scalars ----

COMPARISONS = [operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge]
DAYS = np.array(["2020-01-04", "2020-01-05", "NaT", "2020-01-06"], "M8[D]")


@pytest.mark.parametrize("compare", COMPARISONS)
@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_times_compare_elementwise(pandas, compare, unit):
    dates = DAYS.astype(f"M8[{unit}]")
    spans = dates - DAYS[0]
    for values, theirs, same in [
        (dates, pandas.Timestamp("2020-01-05"), "2020-01-05"),
        (dates, pandas.Timestamp("2020-01-05 00:00:00.000000001"), "2020-01-05 00:00:00.000000001"),
        (dates, datetime.datetime(2020, 1, 5, 12), "2020-01-05T12"),
        (dates, datetime.date(2020, 1, 5), "2020-01-05"),
        (spans, pandas.Timedelta(days=1), np.timedelta64(1, "D")),
        (spans, datetime.timedelta(hours=25), np.timedelta64(25, "h")),
    ]:
        same = np.datetime64(same) if isinstance(same, str) else same
        assert_same_bits(compare(gp.to_device(values), theirs), compare(values, same))
        assert_same_bits(compare(theirs, gp.to_device(values)), compare(same, values))


def test_a_time_beyond_the_units_range_compares_rightly():
    dates = gp.to_device(DAYS.astype("M8[ns]"))
    assert (dates < datetime.date(9999, 1, 1)).to_numpy().tolist() == [True, True, False, True]
    assert not (dates <= datetime.date(1, 1, 1)).any()


def test_a_far_date_never_wraps_around(pandas):
    near, far = np.array(["2020", "2021"], "M8[ns]"), np.datetime64("9999-12-31", "s")
    for call in [
        lambda: gp.reduce(near, "min", initial=datetime.datetime.max),
        lambda: gp.scan(near, "min", initial=far),
        lambda: gp.to_device(near).__setitem__(..., [datetime.date(9999, 1, 1)] * 2),
        lambda: gp.to_device(near).__setitem__(0, "9999-01-01"),
        lambda: gp.searchsorted(near, [far, near[0]]),
        lambda: gp.max(pandas.DataFrame({"a": np.array([far]), "b": near[:1]})),
    ]:
        with pytest.raises(OverflowError):
            call()
    with pytest.raises(ValueError, match="finer unit"):
        gp.reduce(np.array([5], "m8[s]"), "min", initial=np.timedelta64(500, "ms"))
    assert gp.reduce(near, "max", initial="2022") == gp.max([near[0], np.datetime64("2022")])


@pytest.mark.parametrize("dtype", ["i8", "f8", "M8[D]"])
def test_a_duration_is_no_number_and_no_date(dtype):
    with pytest.raises(TypeError, match="does not convert"):
        gp.zeros(2, dtype)[0] = datetime.timedelta(1)


def test_time_zones_are_refused(pandas, pyarrow):
    aware = pandas.Series(pandas.date_range("2020", periods=3, tz="UTC"))
    for call in [
        lambda: gp.max(aware),
        lambda: gp.max(pyarrow.array(aware)),
        lambda: gp.to_device(DAYS) == aware[0],
    ]:
        with pytest.raises(TypeError, match="time zone"):
            call()
    assert gp.searchsorted(DAYS[:2], pandas.Timestamp("2020-01-05")) == 1


@pytest.mark.parametrize("compare", COMPARISONS)
def test_fractions_compare_exactly(compare):
    values = np.array([0.25, 1 / 3, 0.5])
    for fraction in [Fraction(1, 3), Fraction(1, 2)]:
        assert_same_bits(compare(gp.to_device(values), fraction), compare(values, fraction))


def test_nothing_equals_none_or_text():
    for other in [None, "x"]:
        assert_same_bits(gp.ones((2, 1)) == other, np.zeros((2, 1), bool))
        assert_same_bits(gp.ones((2, 1)) != other, np.ones((2, 1), bool))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: (k for k in range(3)), "generator: make a list"),
        (lambda: {1, 2}, "set: make a list"),
        (lambda: pytest.importorskip("scipy.sparse").eye_array(2), "sparse.*toarray"),
        (lambda: [Fraction(1, 2)], "holds a fractions.Fraction"),
        (lambda: [2**70], "beyond 64 bits"),
    ],
)
def test_a_refusal_names_the_type_and_the_fix(make, message):
    with pytest.raises(TypeError, match=message):
        gp.sum(make())


def test_the_door_imports_no_library():
    code = """
        import datetime, sys
        gp.sum([np.ma.ones(2)]), gp.to_device(np.zeros(2, "M8[D]")) == datetime.date.today()
        print({"pandas", "pyarrow", "torch", "astropy", "pint", "dask"} & set(sys.modules))
    """
    assert run_script(code) == "set()"


def test_a_warning_points_at_the_callers_line():
    for call in [lambda: gp.mean([]), lambda: gp.ones(0).mean(), lambda: np.mean(gp.ones(0))]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            call()
        assert [(w.filename, w.lineno) for w in caught] == [
            (__file__, call.__code__.co_firstlineno)
        ]


# ---- A DeviceArray among other libraries ----


def test_another_librarys_operand_has_its_turn(astropy, pint, dask, xarray, pandas):
    ours, values = gp.ones(3), np.arange(3.0)
    for metres in [astropy.m, pint.get_application_registry().m]:
        assert str((ours * metres).sum()) == str(3.0 * metres)
        for product in [ours * (values * metres), np.multiply(values * metres, ours)]:
            assert str(product.sum()) == str(3.0 * metres)
        with pytest.raises(Exception, match="dimension"):
            ours + values * metres
    lazy = ours + dask.from_array(values, 2)
    assert isinstance(lazy, dask.Array)
    assert_same_bits(lazy.compute(), values + 1)
    labelled = xarray.DataArray(values, dims="x")
    assert (ours + labelled).dims == np.add(ours, labelled).dims == ("x",)
    assert isinstance(np.where(ours > 0, dask.from_array(values), 0), dask.Array)
    assert (ours + pandas.Series(values, list("abc"))).to_dict() == {"a": 1, "b": 2, "c": 3}
    assert (ours + np.ma.array(values, mask=[0, 1, 0])).tolist() == [1, None, 3]


def test_pandas_takes_it_for_an_array(pandas):
    values = np.array([3.0, -1, 2])
    ours, frame = gp.to_device(values), pandas.DataFrame({"a": [1, 2, 3]})
    frame["c"] = ours
    assert frame["c"].tolist() == pandas.Series(ours).tolist() == values.tolist()
    assert frame["c"].dtype == float
    assert frame[ours > 0]["a"].tolist() == [1, 3]
    assert frame.loc[ours > 0, "a"].tolist() == frame["a"][ours > 0].tolist() == [1, 3]
    assert frame.iloc[gp.argsort(ours)]["a"].tolist() == [2, 3, 1]
    assert pandas.DataFrame({"x": ours}).shape == (3, 1)
    assert pandas.DataFrame(gp.ones((2, 4))).shape == (2, 4)
    frame["total"] = ours.sum()
    assert_same_bits(frame["total"], np.full(3, 4.0))


def test_arrow_and_polars_take_it_for_an_array(pyarrow, polars):
    ours = gp.arange(6, dtype="i2")[::-2]
    assert pyarrow.array(ours).equals(pyarrow.array([5, 3, 1], "int16"))
    assert (ours * polars.Series([1, 2, 3])).to_list() == [5, 6, 3]
    assert polars.Series(ours).equals(polars.Series([5, 3, 1], dtype=polars.Int16))


def test_numpys_assertions_fail_when_they_should():
    total, testing = gp.to_device([1, np.nan]).sum(), np.testing
    for assertion in [testing.assert_almost_equal, testing.assert_equal, testing.assert_allclose]:
        with pytest.raises(AssertionError):
            assertion(total, 2.0)
        with pytest.raises(AssertionError):
            assertion(gp.arange(3.0), gp.ones(3))
        assertion(gp.ones(2).sum(), 2.0)
        assertion(gp.arange(3.0), gp.arange(3))
