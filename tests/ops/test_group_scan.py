"""group_scan, against NumPy on each group alone, and against pandas."""

import numpy as np
import pytest
from groups import everywhere, keys_that_collide, rows_by_group, scattered, values_like
from orderings import batches_of, leave_room
from samples import BFLOAT16, LAYOUTS, sample, with_nans
from support import assert_same_bits, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


def check(keys, values, op="add", exclusive=False):
    """`gp.scan` has been held to NumPy. Only sums and products of floats may round otherwise."""
    got = everywhere(gp.group_scan, keys, values, op=op, exclusive=exclusive)
    wanted = np.empty(values.shape, gp.scan(values[:1], op, 0, device="cpu").dtype)
    for rows in rows_by_group(*(keys if isinstance(keys, tuple) else [keys])):
        wanted[rows] = gp.scan(values[rows], op, 0, exclusive=exclusive, device="cpu")
    if op in ("add", "mul") and wanted.dtype.kind in "fcV":
        assert got.dtype == wanted.dtype
        close = 2e-2 if wanted.itemsize == 2 else 1e-4
        np.testing.assert_allclose(got.astype("c16"), wanted.astype("c16"), close, close)
    else:
        assert_same_bits(got, wanted)
    return got


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize(
    "dtype", [simulated("f8"), simulated("i2"), *"?BlLefFD", BFLOAT16], ids=str
)
def test_sums_of_each_dtype(dtype, exclusive):
    keys, values = scattered(200, 9), values_like(200, dtype)
    check(keys, values, "add", exclusive)
    with batches_of(70):
        check(keys, values, "add", exclusive)


def test_random_calls(pytestconfig):
    rng = np.random.default_rng(20)
    for seed in range(pytestconfig.getoption("examples") // 2):
        rows = int(rng.integers(1, 300))
        keys = tuple(
            values_like(20, rng.choice([*"?bled", "M8[D]"]), seed)[rng.integers(0, 20, rows)]
            for _ in range(rng.integers(1, 3))
        )
        op = str(rng.choice(["add", "mul", "min", "max", "and", "or", "xor"]))
        dtype = rng.choice([*"?biL"] if op in ("and", "or", "xor") else [*"?bifd"])
        values = values_like((rows, *rng.integers(1, 4, rng.integers(0, 3))), dtype, seed)
        with batches_of(int(rng.choice([0, 17, 100]))):
            check(keys, values, op, bool(rng.integers(2)))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout(layout):
    keys, values = LAYOUTS[layout](scattered(60, 5)), LAYOUTS[layout](sample((60, 2, 3), "f8"))
    assert_same_bits(check(keys, values), check(keys.copy(), np.array(values, "f8", order="C")))


def test_against_pandas():
    pd = pytest.importorskip("pandas")
    frame = pd.DataFrame({"key": with_nans(sample(3000, "u1") / 1.0, 0.1), "x": sample(3000, "f8")})
    grouped = frame.groupby("key", dropna=False)["x"]
    np.testing.assert_allclose(
        gp.group_scan(frame["key"], frame["x"], "sum"), grouped.cumsum(), 0, 1e-12
    )
    assert_same_bits(
        gp.group_scan(frame["key"], frame["x"], np.maximum), grouped.cummax().to_numpy()
    )
    counts = gp.group_scan(frame["key"], np.ones(3000, bool), exclusive=True)
    assert_same_bits(counts, grouped.cumcount().to_numpy())


@pytest.mark.parametrize("groups", [3, 300_000])
def test_more_rows_than_a_block(groups, engine):
    """Threads give codes in any order, and chunks have any size, but the bits stay."""
    rows = 2**22 + 70_001
    keys, values = scattered(rows, groups), sample(rows, "f4")
    got = everywhere(gp.group_scan, keys, values)
    for key in keys[[0, -1]]:
        exact = np.cumsum(values[keys == key], dtype="f8")
        np.testing.assert_allclose(got[keys == key], exact, 0, 1e-5 * abs(exact).max())
    gp.configure(threads=3, chunk_bytes=2**20)
    if engine != "cpu":
        leave_room(2**25)
    assert_same_bits(gp.group_scan(keys, values), got)


def test_an_operator_that_does_not_commute():
    pytest.importorskip("cuda.pathfinder")
    latest = gp.Operator("b != 0 ? b : a", identity=0)
    values = (sample(200, "u1") % 7 * (np.arange(200) % 3 == 0)).astype("i4")
    with batches_of(64):
        check(scattered(200, 5), values, latest)


@pytest.mark.simulated
def test_keys_made_to_collide():
    with keys_that_collide(200) as keys:
        check(np.tile(keys, 2), np.arange(400))


@pytest.mark.parametrize("shape", [(0,), (0, 2), (3, 0)], ids=str)
def test_nothing(shape):
    got = everywhere(gp.group_scan, np.zeros(shape[0]), np.ones(shape, "i1"))
    assert_same_bits(got, np.empty(shape, "i8"))


@pytest.mark.parametrize(
    ("keys", "values", "op", "error", "message"),
    [
        ([1, 2], [1, 2, 3], "add", ValueError, "one row for each key"),
        (([1], ["a"]), [1], "add", TypeError, r"cannot compare rows by keys\[1\]"),
        ([1], [1], "mean", ValueError, "op must be one of"),
        ([1], [1.5], "xor", TypeError, "xor"),
    ],
)
def test_bad_input(keys, values, op, error, message):
    with pytest.raises(error, match=message):
        gp.group_scan(keys, values, op)
