"""The public elementwise functions: their names and keywords, and those composed of ufuncs."""

import itertools
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import mutually_broadcastable_shapes
from samples import BFLOAT16, LAYOUTS, NUMBERS, sample
from support import assert_same_bits, device_view, quietly, run_everywhere

import gpuprim as gp
from gpuprim import _core
from gpuprim._array import _formulas

pytestmark = pytest.mark.usefixtures("engine")

NUMPYS = [dtype for dtype in NUMBERS if dtype != BFLOAT16]
SPECIAL = [0.0, -0.0, 0.5, 2.5, -1.25, np.nan, np.inf, -np.inf, 1234.5678, 1e-9]


def values(dtype, count=50):
    a = sample(count, dtype)
    if a.dtype.kind == "f":
        a[: len(SPECIAL)] = SPECIAL
    elif a.dtype.kind == "c":
        a.real[: len(SPECIAL)], a.imag[5 : 5 + len(SPECIAL)] = SPECIAL, SPECIAL
    return a


def assert_equal(got, expected):
    """The same dtype, shape and values, whatever the bits of a NaN."""
    np.testing.assert_array_equal(np.asarray(got), expected, strict=True)


def compare_with_numpy(name, *arrays, **options):
    expected = quietly(getattr(np, name), *arrays, **options)
    if expected is None:
        with pytest.raises(TypeError):
            getattr(gp, name)(*arrays, **options)
        return
    assert_equal(run_everywhere(getattr(gp, name), *arrays, **options), expected)
    assert_equal(getattr(np, name)(*map(gp.to_device, arrays), **options), expected)


def test_every_row_has_all_of_numpys_names():
    ufuncs = {name: u for name, u in vars(np).items() if isinstance(u, np.ufunc)}
    ours = {name: u for name, u in ufuncs.items() if u.__name__ in _core.ufunc_names}
    assert {u.__name__ for u in ours.values()} == set(_core.ufunc_names) - {"where", "clip"}
    for name, ufunc in ours.items():
        function = getattr(gp, name)
        assert name in gp.__all__
        assert function.__name__ == ufunc.__name__
        assert function.__code__.co_posonlyargcount == ufunc.nin
        assert pickle.loads(pickle.dumps(function)) is function


def test_host_in_and_host_out():
    a = np.arange(6).reshape(2, 3)
    assert_same_bits(run_everywhere(gp.subtract, a, a[0]), a - a[0])
    assert type(gp.add(1, 2)) is np.int64
    out = np.zeros((2, 3))
    assert gp.negative(a, out) is gp.add(out, 1, out=(out,)) is out
    assert_same_bits(out, 1.0 - a)


@pytest.mark.parametrize("name", ["add", "divide", "sqrt", "absolute", "less", "left_shift"])
def test_dtype(name):
    ufunc = getattr(np, name)
    for source, dtype in itertools.product(NUMPYS, repeat=2):
        if source.kind == "c" and name in ("less", "absolute"):
            continue
        a = np.array([1, 4, 64]).astype(source)
        # NumPy 2.0 lets a Python number be cast to a lower kind.
        weak = [[a, 2], [2.0, a]] if np.lib.NumpyVersion(np.__version__) >= "2.1.0" else []
        for operands in [[a]] if ufunc.nin == 1 else [[a, a], *weak]:
            expected = quietly(ufunc, *operands, dtype=dtype)
            got = quietly(getattr(gp, name), *operands, dtype=dtype)
            assert (got is None) == (expected is None), (operands, dtype)
            if got is not None:
                assert_equal(got, expected)
    assert np.add(gp.full(1, 200, "u1"), 100, dtype="i2").item() == 300


@given(
    mutually_broadcastable_shapes(num_shapes=3, max_dims=3, min_side=0, max_side=9),
    st.sampled_from(list(LAYOUTS)),
    st.sampled_from([None, 200]),
)
def test_formulas_broadcast_and_stream(shapes, layout, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    a, b, mask = (
        LAYOUTS[layout](np.asarray(sample(shape, dtype, seed)))
        for seed, (shape, dtype) in enumerate(
            zip(shapes.input_shapes, ["f4", "f8", "?"], strict=True)
        )
    )
    expected = np.full(shapes.result_shape, 7, "f4")
    outs = [expected.copy(), gp.to_device(expected), gp.to_device(expected)]
    np.subtract(a, b, out=expected, where=mask)
    assert gp.subtract(a, b, outs[0], where=mask) is outs[0]
    assert gp.subtract(a, b, outs[1], where=mask) is outs[1]
    assert np.subtract(device_view(a), b, out=outs[2], where=device_view(mask)) is outs[2]
    for out in outs:
        assert_same_bits(out, expected)
    for x in (a, device_view(a)):
        assert_same_bits(gp.isclose(x, b, 0.5, mask), np.isclose(a, b, 0.5, mask))
        assert gp.allclose(x, b, 3, mask) == np.allclose(a, b, 3, mask)
        assert_same_bits(gp.round(x, 1), np.round(a, 1).astype("f4"))


@pytest.mark.parametrize("move", [np.copy, gp.to_device], ids=["host", "device"])
def test_where_in_place(move):
    gp.configure(chunk_bytes=160)
    expected = np.arange(100) - 30
    x = move(expected)
    for module, a in [(np, expected), (gp, x)]:
        module.add(a[1:], a[:-1], out=a[1:], where=a[1:] % 3 == 0)
        module.power(2, a % 7 - 3, out=a, where=a % 7 >= 3)
        module.divmod(a, 5, out=(a, a[::-1].copy()), where=a > 0)
    assert_same_bits(x, expected)


def test_an_interrupted_update_is_finished(monkeypatch):
    gp.configure(chunk_bytes=160)
    calls, converted = itertools.count(), _formulas.converted

    def interrupted(*arguments):
        if next(calls) == 4:
            raise KeyboardInterrupt
        return converted(*arguments)

    monkeypatch.setattr(_formulas, "converted", interrupted)
    x = np.arange(100)
    with pytest.raises(KeyboardInterrupt) as caught:
        gp.add(x, 1, out=x, where=x >= 0)
    assert_same_bits(x, np.arange(1, 101))
    assert np.shares_memory(caught.value.result, x)


@pytest.mark.parametrize("dtype", NUMPYS, ids=str)
def test_composed_functions(dtype):
    a = values(dtype)
    for decimals in (0, 1, -1):
        if dtype.kind not in "iu" or decimals >= 0:
            compare_with_numpy("round", a, decimals=decimals)
    compare_with_numpy("nan_to_num", a)
    compare_with_numpy("nan_to_num", a, nan=np.inf, neginf=np.float64(-3))
    compare_with_numpy("isposinf", a)
    compare_with_numpy("isneginf", a)
    near = quietly(np.multiply, a, np.resize([1, 1 + 1e-6, 1.1], a.shape))
    for b, equal_nan in itertools.product([a, near, a[::-1]], [False, True]):
        compare_with_numpy("isclose", a, b, equal_nan=equal_nan)
    assert_equal(gp.isclose(a, 1, 0.5), quietly(np.isclose, a, 1, 0.5))
    assert_equal(gp.isclose(1, a, 0.5), quietly(np.isclose, 1, a, 0.5))
    for deg in (False, True):
        got, expected = run_everywhere(gp.angle, a, deg=deg), np.angle(a, deg)
        assert got.dtype == expected.dtype
        np.testing.assert_allclose(got, expected, 6 * np.finfo(got.dtype).eps)


@pytest.mark.simulated
def test_round():
    compare_with_numpy("around", np.arange(-1500, 1500, 25, dtype="i2"), decimals=-2)
    assert_same_bits(gp.round(2.675, 2), np.round(2.675, 2))
    x = gp.to_device([0.125, 0.375])
    assert np.round(x, 2, out=x) is x
    assert x.to_numpy().tolist() == [0.12, 0.38]
    assert x[0].round(1).item() == 0.1
    assert (x * 1j).conj().imag.clip(max=-0.2).conj().tolist() == [-0.2, -0.38]


@pytest.mark.parametrize("move", [np.copy, gp.to_device], ids=["host", "device"])
def test_nan_to_num_in_place(move):
    x = move(values("c8"))
    assert gp.nan_to_num(x, copy=False, posinf=5) is x
    assert_same_bits(x, np.nan_to_num(values("c8"), posinf=5))
    assert gp.nan_to_num(move(np.array([np.nan]))[0], copy=False) == 0
    assert gp.nan_to_num(move(np.array([np.inf], BFLOAT16))).item() == gp.finfo(BFLOAT16).max


@pytest.mark.parametrize("dtype", [dtype for dtype in NUMPYS if dtype.kind in "iuf"], ids=str)
def test_clip(dtype):
    a = values(dtype)
    bounds = [None, 1, 40, 2.5, np.nan, np.int16(7), a[::-1]]
    for low, high in itertools.product(bounds, repeat=2):
        expected = np.positive(a) if low is None and high is None else np.clip(a, low, high)
        assert_equal(gp.clip(a, low, high), expected)
        assert_equal(gp.clip(gp.to_device(a), min=low, max=high), expected)
    if dtype.kind != "f":
        assert_same_bits(np.clip(gp.to_device(a), -(10**30), 10**30), a)


def test_methods_of_ufuncs():
    a = np.where(sample((5, 7), "?"), sample((5, 7), "f4").round(), np.nan)
    d = gp.to_device(a)
    for ufunc in (np.logical_and, np.logical_or, np.logical_xor, np.fmin, np.fmax):
        assert_equal(ufunc.reduce(d), ufunc.reduce(a))
        assert_equal(ufunc.reduce(d, None, keepdims=True), ufunc.reduce(a, None, keepdims=True))
        assert_equal(ufunc.accumulate(d, 1), ufunc.accumulate(a, 1))
    assert_equal(np.subtract.outer(d, [1, 2]), np.subtract.outer(a, [1, 2]))
    assert_equal(np.less.outer(0, d), np.less.outer(0, a))


@pytest.mark.parametrize("move", [np.copy, gp.to_device], ids=["host", "device"])
@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: gp.add(x, 1, where=x > 0), TypeError, "needs out="),
        (lambda x: gp.add(x, 1, x, where=x), TypeError, "bool"),
        (lambda x: gp.add(x, 0.5, x, where=x > 0), TypeError, "same_kind"),
        (lambda x: gp.add(x, 1, x, where=[True, False]), ValueError, "broadcast"),
        (lambda x: gp.add(x, np.ones((2, 3), int), x, where=x > 0), ValueError, "out has shape"),
        (lambda x: gp.power(x, [2, 2, -1], x, where=x > 0), ValueError, "negative"),
        (lambda x: gp.add(x, 0.5, dtype=int), TypeError, "same_kind"),
        (lambda x: gp.sqrt(x, dtype=int), TypeError, "int64"),
        (lambda x: gp.add(x, 1, casting="unsafe"), TypeError, "casting"),
        (lambda x: gp.divmod(x, 2, (x, x[:2])), ValueError, "broadcast"),
        (lambda x: gp.round(x / 2, 1, x), TypeError, "cannot hold"),
        (lambda x: gp.round(x, 1.5), TypeError, "integer"),
        (lambda x: gp.clip(x, 1, 2, a_min=0), ValueError, "once"),
        (lambda x: gp.clip(x * 1j, 1, 2), TypeError, "complex"),
        (lambda x: gp.clip(x.astype("u1"), 300, None), OverflowError, "300"),
        (lambda x: gp.nan_to_num(x / 2, nan=np.ones((2, 3))), ValueError, "do not fit"),
        (lambda x: gp.isclose(x, np.ma.array([1, 2, 3], mask=[0, 1, 0])), TypeError, "mask"),
    ],
)
def test_errors_change_nothing(move, call, error, message):
    gp.configure(chunk_bytes=16)
    x = move(np.arange(1, 4))
    with pytest.raises(error, match=message):  # noqa: PT012
        call(x)
        gp.synchronize()
    if "negative" not in message or type(x) is np.ndarray or x.device == "cpu":
        assert np.asarray(x).tolist() == [1, 2, 3]


@pytest.mark.simulated
@pytest.mark.parametrize("name", ["logical_and", "logical_or", "logical_xor"])
def test_logical_functions_of_bytes(name):
    """They are read as they are, and any but 0 is true."""
    a = np.resize(np.array([0, 1, 2, -128, -1], "i1"), 4100)
    b = np.resize(np.array([0, 1, 2, 128], "u1"), 4100)
    for second in (b, b[:3, None]):
        assert_same_bits(run_everywhere(getattr(gp, name), a, second), getattr(np, name)(a, second))
    assert_same_bits(run_everywhere(gp.logical_not, a), a == 0)
