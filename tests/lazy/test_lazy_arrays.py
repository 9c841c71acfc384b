"""LazyArray: writing expressions, computing them, and what is read when."""

import copy
import gc
import pickle
import threading
import weakref

import numpy as np
import pytest
from lazies import OnDisk
from samples import sample
from support import assert_same_bits, raises_by_the_next_wait

import gpuprim as gp

X, Y = sample((300, 211), "f4"), sample((300, 211), "f4", 1)


def counted(name, call):
    before = gp.stats()[name]
    call()
    return gp.stats()[name] - before


# ---- Writing ----

OPERATORS = ["a + b", "a - b", "a * b", "a / b", "a // b", "a % b", "a ** b", "a << b", "a >> b"]
OPERATORS += ["a & b", "a | b", "a ^ b", "a < b", "a <= b", "a == b", "a != b", "a > b", "a >= b"]
OPERATORS += ["-a + +b", "abs(~a) + b", "divmod(a, b)[1]", "np.hypot(a, b)", "np.clip(a, 2, b)"]
OPERATORS += ["np.where(a > 2, a, b)", "np.round(a / b, 1)", "np.isclose(a, b)", "np.real(a + b)"]


@pytest.mark.parametrize("code", OPERATORS)
def test_operators_and_numpy_functions_stay_lazy(code):
    a, b = np.arange(1, 7, dtype="i2").reshape(2, 3), np.array([3, 1, 2], "u1")
    wanted = eval(code)
    for pair in [(gp.lazy(a), b), (a, gp.lazy(b)), (gp.to_device(a, "cpu"), gp.lazy(b))]:
        got = eval(code, {"np": np, "a": pair[0], "b": pair[1]})
        assert (type(got), got.shape, got.dtype) == (gp.LazyArray, wanted.shape, wanted.dtype)
        np.testing.assert_allclose(np.asarray(got), wanted, rtol=1e-6)


def test_python_numbers_are_weak_and_the_square_of_bools_is_int8():
    x = gp.lazy(np.ones(3, "f2"))
    assert ((x * 2.5).dtype, (x * np.float64(2)).dtype, ((x > 0) ** 2).dtype) == ("f2", "f8", "i1")


def test_methods():
    x = gp.lazy(X) * 2
    for name in [
        "sum",
        "prod",
        "mean",
        "var",
        "std",
        "min",
        "max",
        "argmin",
        "argmax",
        "any",
        "all",
    ]:
        assert_same_bits(getattr(x, name)(1), getattr(gp, name)(X * 2, 1))
    assert (len(x), x.ndim, x.size, x.T.shape) == (300, 2, X.size, (211, 300))
    assert (float(x[2, 3]), bool(x[0, 0] == x[0, 0])) == (2 * X[2, 3], True)
    assert_same_bits((x * 1j).conj().imag.compute(), (X * 2 * 1j).conj().imag)
    assert_same_bits(x.imag.compute(), X.imag)
    assert copy.copy(x) is gp.lazy(x) is x


def test_numpy_functions_that_we_lack_get_the_values():
    x = gp.lazy(X) + 1
    assert_same_bits(np.flipud(x), np.flipud(X + 1))
    assert_same_bits(np.heaviside(x, 0), np.heaviside(X + 1, 0))
    assert_same_bits(np.linalg.norm(x), np.linalg.norm(X + 1))
    assert_same_bits(np.add.reduce(x), gp.sum(X + 1, 0))


def test_numpy_cannot_write_to_one():
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(gp.lazy(X) + 1, 0)


def test_pythons_protocols():
    x = gp.lazy(X) * 2
    assert list(x[0, :3]) == list(X[0, :3] * 2)
    assert (2 * X[5, 6] in x, 99.0 in x) == (True, False)
    assert (x != None).sum() == X.size  # noqa: E711
    assert x.transpose(np.array([1, 0])).shape == x.transpose(1, 0).shape == (211, 300)


def test_repr():
    x, y = gp.lazy(X), gp.lazy(gp.to_device(Y, "cpu"))
    assert repr(x) == "LazyArray(x0, shape=(300, 211), dtype=float32)"
    assert repr(gp.where(~(x > -1), (x - (y - 2)) ** -2, (x * y).astype("f8"))[0]) == (
        "LazyArray(where(~(x0 > -1), (x0 - (x1 - 2)) ** (-2), float64(x0 * x1)), shape=(211,), "
        "dtype=float64, device='cpu')"
    )


@pytest.mark.parametrize(
    ("write", "error", "message"),
    [
        (lambda x: x + np.ones(5), ValueError, r"\(300, 211\) and \(5,\) do not broadcast"),
        (lambda x: x & x, TypeError, "bitwise_and"),
        (lambda x: x.astype("u1") + 300, OverflowError, "300"),
        (lambda x: x.astype("i4") ** -1, ValueError, "negative integer power"),
        (lambda x: x.astype("U3"), TypeError, "U3"),
        (lambda x: x[300], IndexError, "out of bounds"),
        (lambda x: x[0, 0, 0], IndexError, "too many"),
        (lambda x: x[x > 0], IndexError, "gp.compress"),
        (lambda x: x[[1, 2]], IndexError, "only integers, slices"),
        (lambda x: x.transpose(0), ValueError, "do not match"),
        (lambda x: bool(x > 0), ValueError, "not one value"),
        (lambda x: x + "1", TypeError, "unsupported operand"),
        (lambda x: np.add(1, 2, out=x), TypeError, "cannot be written"),
        (lambda x: np.modf(X, out=(X.copy(), x)), TypeError, "cannot be written"),
        (lambda x: pickle.dumps(x), TypeError, "cannot be pickled"),
        (lambda x: gp.LazyArray(x), TypeError, "gp.lazy"),
        (lambda x: x[..., None] + np.broadcast_to(0, 2**41), ValueError, r"2\*\*55 bytes"),
        (lambda x: x + np.ma.masked_less(Y, 0), TypeError, "mask"),
    ],
)
def test_mistakes_raise_as_they_are_written(write, error, message):
    unreadable = OnDisk(X)
    x = gp.lazy(unreadable)
    unreadable.values = None
    with pytest.raises(error, match=message):
        write(x)


def test_nulls_do_not_become_integers():
    pd = pytest.importorskip("pandas")
    x = gp.lazy(pd.array([1, None, 3], "Int64"))
    assert gp.nansum(x * 2) == 8
    for call in (lambda: x[1:].astype(int), lambda: gp.sum(x, dtype=int)):
        with pytest.raises(ValueError, match="nulls"):
            call()


def test_sources_are_read_when_the_result_is_computed(engine):
    values, scale = np.zeros(9), gp.to_device(np.array(1.0))
    expression = gp.lazy(values)[2:] * scale + gp.lazy(values[0, ...])
    values[:], scale[...] = 3, 5
    assert expression.compute().tolist() == [18] * 7


def test_an_expression_keeps_its_sources_and_then_lets_them_go():
    source = OnDisk(X)
    expression, alive = gp.lazy(source) + 1, weakref.ref(source)
    del source
    assert_same_bits(expression.sum(), gp.sum(X + 1))
    del expression
    gc.collect()
    assert alive() is None


# ---- Long and wide expressions ----


def test_a_chain_of_thousands_of_steps(engine):
    lazy, eager = gp.lazy(X[:20]), X[:20]
    for k in range(3000):
        lazy, eager = (1 - x * 0.999 if k % 2 else abs(x) for x in (lazy, eager))
    assert_same_bits(lazy[3:, ::2].compute(), eager[3:, ::2])
    assert_same_bits(lazy.var(), gp.var(eager))
    assert len(repr(lazy)) < 500
    # Freeing it must not recurse either.
    threading.stack_size(2**18)
    holder = [lazy]
    del lazy
    thread = threading.Thread(target=holder.clear)
    thread.start()
    thread.join()
    threading.stack_size(0)


def test_shared_steps_are_not_repeated(engine):
    """As trees, these would have 2**60 nodes."""
    doubled, smoothed, wanted = gp.lazy(X[0]), gp.lazy(X[0]), X[0]
    for _ in range(60):
        doubled = doubled + doubled
        smoothed, wanted = (x[1:] + x[:-1] for x in (smoothed, wanted))
    assert_same_bits(doubled.compute(), X[0] * np.float32(2**60))
    assert_same_bits(smoothed.compute(), wanted)


def test_an_element_that_is_fed_back():
    lazy, eager = gp.lazy(X[0]), X[0]
    for _ in range(1000):
        lazy, eager = (y - y[1] * 0.5 for y in (lazy, eager))
    assert_same_bits(lazy.compute(), eager)


def test_hundreds_of_sources(engine):
    lazy = eager = 0
    for row in X:
        lazy, eager = gp.lazy(row) * 2 + lazy, row * 2 + eager
    assert_same_bits(lazy.compute(), eager)


# ---- out= ----

OVERLAPS = {
    "itself": lambda x, lazy: lazy(x) * 2 + 1,
    "reversed": lambda x, lazy: lazy(x)[::-1] + x,
    "transposed": lambda x, lazy: lazy(x).T - 1,
    "a row of it": lambda x, lazy: lazy(x) - x[0],
    "a step on a column": lambda x, lazy: lazy(x) / (lazy(x)[:, 5:6] + 9),
}


@pytest.mark.parametrize("name", OVERLAPS)
@pytest.mark.parametrize("place", [np.copy, gp.to_device])
def test_out_may_overlap_a_source(name, place, engine):
    gp.configure(chunk_bytes=2**12)
    square = X[:211]
    wanted = OVERLAPS[name](square, np.asarray)
    for write, expected in [
        (lambda e, out: e.compute(out), wanted),
        (lambda e, out: gp.add(e, 0.5, out=out), wanted + 0.5),
        (lambda e, out: gp.cumsum(e, 0, out=out), gp.cumsum(wanted, 0)),
        (lambda e, out: gp.divmod(e, 3, out=(out, None))[0], wanted // 3),
    ]:
        out = place(square)
        assert write(OVERLAPS[name](out, gp.lazy), out) is out
        assert_same_bits(out, expected)


def test_out_may_be_a_second_mapping_of_a_source(tmp_path):
    gp.configure(chunk_bytes=2**12)
    np.save(path := tmp_path / "x.npy", X)
    out = np.load(path, mmap_mode="r+")
    assert (gp.lazy(np.load(path, mmap_mode="r"))[::-1] * 2).compute(out) is out
    assert_same_bits(np.load(path), X[::-1] * 2)


def test_out_is_checked_and_converted():
    expression = gp.lazy(X) * 2
    assert_same_bits(expression.compute(np.empty(X.shape, ">f8", "F")), (X * 2).astype(">f8"))
    with pytest.raises(ValueError, match="out has shape"):
        expression.compute(np.empty(5, "f4"))
    with pytest.raises(TypeError, match="cannot hold"):
        expression.compute(np.empty(X.shape, int))
    with pytest.raises(ValueError, match="read-only"):
        expression.compute(np.broadcast_to(X[0], X.shape))


@pytest.mark.simulated
def test_a_negative_exponent_is_found_as_it_is_met(engine):
    gp.configure(chunk_bytes=2**12)
    bases, exponents = np.full(9000, 2), np.ones(9000, int)
    exponents[-1] = 0
    power = gp.lazy(bases) ** (gp.lazy(exponents) * 3 - 1)
    for call in (power.sum, lambda: power.compute(bases), lambda: gp.power(2, -power, out=bases)):
        with pytest.raises(ValueError, match="negative integer power"):
            call()
        assert (bases == 2).all()


# ---- On a GPU ----


@pytest.mark.gpu
@pytest.mark.simulated
def test_a_negative_exponent_on_a_gpu():
    with raises_by_the_next_wait(ValueError, "negative integer power"):
        (2 ** (gp.lazy(gp.arange(9, device="cuda")) - 1)).compute()


@pytest.mark.gpu
@pytest.mark.simulated
def test_each_source_crosses_once():
    x, y, row = gp.lazy(X), gp.lazy(Y), gp.lazy(Y[0])
    gp.configure(chunk_bytes=2**15)
    for call, size in [
        (lambda: gp.sum((x - y) ** 2 + x * gp.lazy(Y)), 2 * X.nbytes),
        (lambda: gp.mean(X, where=(y > 0.5) & (x < 3)), 2 * X.nbytes),
        (lambda: gp.max(x - row), X.nbytes + Y[0].nbytes),
    ]:
        with gp.use_device("cuda"):
            assert counted("bytes_to_device", call) == size


@pytest.mark.gpu
@pytest.mark.simulated
def test_device_arrays_take_one_kernel():
    x, y = (gp.lazy(gp.to_device(a, "cuda")) for a in (X, Y))
    assert counted("kernel_launches", (gp.exp(x - y) * 2 + (x > y)).compute) == 1
    # The second adds up the tiles' totals.
    assert counted("kernel_launches", lambda: gp.mean((x - y) ** 2, where=x < y)) == 2


FOLDED = {
    "sum": ["?", "i4", "i8", "f2", "bfloat16", "f4", "f8"],
    **{name: ["f4", "f8"] for name in ["max", "argmin", "minmax", "nanmean", "var", "vecdot"]},
    **{f"{name} where": ["f4", "f8"] for name in ["mean", "max", "var"]},
}


@pytest.mark.gpu
@pytest.mark.simulated
@pytest.mark.parametrize(("name", "dtype"), [(n, t) for n in FOLDED for t in FOLDED[n]])
def test_each_fold_of_the_fused_kernel(name, dtype):
    def work(x, y, axis):
        values = x > y if dtype == "?" else (x * 99 - y).astype(dtype)
        function = getattr(gp, name.removesuffix(" where"))
        options = {"where": y > 0, "axis": axis} if "where" in name else {"axis": axis}
        if name == "vecdot":
            return function(values, y, axis=axis or 0)
        return function(values, **options, **{"initial": -9} if name == "max where" else {})

    wide = "f8" if dtype in ("i8", "f8") else "f4"
    arrays = [gp.to_device(a[:70, :131].astype(wide), "cuda") for a in (X, Y)]
    for axis in (None, 0, 1):
        assert_same_bits(work(*map(gp.lazy, arrays), axis), work(*arrays, axis))


@pytest.mark.gpu
@pytest.mark.simulated
def test_more_leaves_than_slots():
    rows = list(gp.to_device(X[:8], "cuda"))
    total = sum(gp.lazy(row) * k for k, row in enumerate(rows))
    assert counted("kernel_launches", total.compute) == 1
    assert_same_bits(total.compute(), sum(row * k for k, row in enumerate(rows)))


@pytest.mark.gpu
@pytest.mark.simulated
def test_a_source_is_ordered_after_its_stream():
    values = gp.zeros(50_000, device="cuda")
    expression = gp.lazy(values) + 1
    with gp.Stream():
        values += 2
    with gp.Stream():
        total = expression.sum()
    values[...] = 0
    assert total.item() == 150_000


@pytest.mark.gpu
def test_a_tensor_is_borrowed_for_each_use():
    torch = pytest.importorskip("torch")
    tensor = torch.zeros(2**24, device="cuda")
    expression = gp.lazy(tensor)[1:] + 1
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.current_stream().wait_stream(torch.cuda.default_stream())
        torch.cuda._sleep(10**8)
        tensor += 2
        assert expression.min().item() == 3
    tensor.resize_(5)
    with pytest.raises(ValueError, match="changed its size"):
        expression.min()
