import itertools
import signal

import numpy as np
import pytest
from products import assert_product
from samples import BFLOAT16, BITWISE, COMPLEX, FLOAT8, FLOATS, LAYOUTS, NUMBERS, sample
from support import assert_same_bits, device_view, run_script

import gpuprim as gp
from gpuprim import _core, _libraries

pytestmark = pytest.mark.usefixtures("route")


@pytest.fixture(
    params=["cpu", *(pytest.param(r, marks=pytest.mark.gpu) for r in ("cublas", "own"))]
)
def route(request):
    """The CPU engine, and a GPU with and without cuBLASLt."""
    if request.param == "cublas" and _libraries.cublas_path() is None:
        pytest.skip("needs cuBLASLt")
    if request.param == "own":
        _core.use_cublas(None)
    with gp.use_device("cpu" if request.param == "cpu" else "cuda:0"):
        yield request.param
    if request.param == "own":
        _core.use_cublas(_libraries.cublas_path())


def check(a, b, name="matmul"):
    a, b = np.asarray(a), np.asarray(b)
    before = a.tobytes(), b.tobytes()
    result = getattr(gp, name)(a, b)
    assert_product(result, a, b, name)
    assert isinstance(result, np.generic) or (type(result) is np.ndarray and result.ndim > 0)
    resident = getattr(gp, name)(gp.to_device(a), gp.to_device(b))
    assert resident.device == gp.get_device()
    assert_same_bits(resident, result)
    assert (a.tobytes(), b.tobytes()) == before
    return result


def pair(first, second, dtype):
    a, b = sample(first, dtype), sample(second, dtype, seed=1)
    if a.dtype == bool and a.size:  # or every result would be true
        a &= np.random.default_rng(2).random(first) < 2 / a.shape[-1]
    return a, b


def test_known_values():
    assert check([[1, 2], [3, 4]], [[5, 7], [8, 9]]).tolist() == [[21, 25], [47, 57]]
    assert check([[2**53 + 1, 2]], [[1], [1]]).tolist() == [[2**53 + 3]]
    assert check([[2**53 + 1, 2]] * 2, [[1, 1], [1, 0]]).tolist() == [[2**53 + 3, 2**53 + 1]] * 2
    odd = np.uint8([[2, 128], [0, 4]]).view(bool)
    assert gp.matmul(odd, odd).view("u1").tolist() == [[1, 1], [0, 1]]


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_every_dtype(dtype):
    sizes = [(1, 1, 1), (2, 3, 4), (15, 17, 17), (64, 64, 128), (65, 130, 129), (3, 5000, 2)]
    for rows, inner, columns in [*sizes, (40, 3000, 30), (200, 1, 70), (1, 300, 90)]:
        check(*pair((rows, inner), (inner, columns), dtype))
    check(*pair((90, 300), 300, dtype))
    check(*pair((5, 20, 33), (5, 33, 70), dtype))


@pytest.mark.parametrize("dtype", BITWISE, ids=str)
def test_large_integer_products_are_exact(dtype):
    a, b = pair((2, 650, 131), (131, 770), dtype)
    check(a, b)
    check(a[0].copy(order="F"), np.stack([b, b[::-1]]))


@pytest.mark.gpu
@pytest.mark.parametrize("route", ["own"], indirect=True)
@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "i8"])
def test_a_long_inner_axis_does_not_overflow_the_tensor_cores(dtype):
    """With every bit set, each sum of bytes is as large as can be."""
    inner, ones = 70_001, np.array(-1).astype(dtype)
    product = gp.full((768, inner), ones) @ gp.full((inner, 768), ones)
    assert_same_bits(product, np.full((768, 768), inner).astype(dtype))


SHAPES = [
    ((5,), (5,)),
    ((5,), (5, 3)),
    ((4, 5), (5,)),
    ((5,), (2, 3, 5, 4)),
    ((2, 3, 4, 5), (5,)),
    ((6, 1, 5), (5, 7)),
    ((2, 3, 4, 5), (5, 6)),
    ((4, 5), (2, 3, 5, 6)),
    ((2, 1, 4, 5), (3, 5, 6)),
    ((2, 1, 3, 1, 4, 5), (3, 1, 2, 5, 1)),
    ((4, 0), (0, 3)),
    ((0, 4), (4, 3)),
    ((0, 2, 4), (1, 4, 3)),
    ((0,), (0,)),
]


@pytest.mark.parametrize(("first", "second"), SHAPES, ids=str)
@pytest.mark.parametrize("name", ["matmul", "dot"])
def test_vectors_batches_and_broadcasting(first, second, name):
    for dtype, layout in itertools.product(["i4", "f4", "f2"], ["c", "fortran", "rolled"]):
        check(*map(LAYOUTS[layout], pair(first, second, dtype)), name)


@pytest.mark.parametrize("dtype", ["i2", "f4", "f8"])
def test_more_than_65535_batches(dtype):
    assert (check(np.ones((65537, 2, 3), dtype), np.ones((65537, 3, 1), dtype)) == 3).all()
    check(*pair((65537, 2, 3), (65537, 3, 2), dtype))


@pytest.mark.parametrize("dtype", ["i8", "f2", "f4", "c8"])
def test_any_layout(dtype):
    a, b = pair((2, 37, 24), (2, 24, 41), dtype)
    for first, second in itertools.product(LAYOUTS.values(), repeat=2):
        assert_product(gp.matmul(first(a), second(b)), a, b)
        assert_product(device_view(first(a)) @ device_view(second(b)), a, b)
    repeated = np.broadcast_to(a[:1, :1], a.shape)
    assert_product(gp.matmul(repeated, b), repeated, b)


@pytest.mark.gpu
@pytest.mark.parametrize("route", ["cublas", "own"], indirect=True)
@pytest.mark.parametrize("dtype", ["i4", "f4"])
def test_pitched_and_transposed_views_are_not_copied(dtype, route):
    host = sample((2, 90, 100), dtype)
    a, out = gp.to_device(host), gp.zeros((2, 60, 50), dtype)
    launches = gp.stats()["kernel_launches"]
    gp.matmul(a[:, 3:43, 5:55], a[0, :30, 1:51].T, out=out[:, 2:42, :30])
    assert gp.stats()["kernel_launches"] - launches == (route == "own" or dtype == "i4")
    assert_product(out[:, 2:42, :30], host[:, 3:43, 5:55], host[0, :30, 1:51].T)
    assert not gp.any(out[:, :, 30:])


def test_a_repeated_matrix_is_not_expanded():
    a, b = (np.broadcast_to(m, (500, *m.shape)) for m in pair((2, 64), (64, 64), "f2"))
    before = gp.stats()["bytes_to_device"]
    assert_product(gp.matmul(a, b), a, b)
    assert gp.stats()["bytes_to_device"] - before < 2 * b[0].nbytes


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["i4", "f2"])
def test_batches_that_broadcast_on_both_sides_take_one_product(dtype, route):
    a, b = pair((5, 1, 3, 7, 9), (1, 6, 1, 9, 4), dtype)
    for first, second in [(a, b), (a[::-1], np.ascontiguousarray(b.mT).mT), (a[..., :1, :], b)]:
        moved = device_view(first), device_view(second)
        launches = gp.stats()["kernel_launches"]
        result = gp.matmul(*moved)
        assert gp.stats()["kernel_launches"] - launches <= 4
        assert_product(result, first, second)


def test_mixed_dtypes_are_promoted():
    for first, second in itertools.permutations(["?", "i1", "u1", "i8", "u8", "f2", "f4", "c8"], 2):
        check(sample((3, 4), first), sample((4, 5), second, seed=1))


def test_float32_uses_tf32_only_if_asked(route):
    a, b = np.full((128, 128), 4097, "f4"), np.eye(128, dtype="f4")
    assert (check(a, b) == 4097).all()
    assert (gp.matmul(a, b, precision="tf32") == (4096 if route == "cublas" else 4097)).all()


@pytest.mark.gpu
@pytest.mark.parametrize("route", ["cublas"], indirect=True)
def test_nvidias_variable_does_not_turn_tf32_on():
    code = """
        for dtype in ("f4", "c8"):
            for size in (128, 1024):
                a, b = np.full((size, size), 4097, dtype), np.eye(size, dtype=dtype)
                print((gp.matmul(a, b, device="cuda") == 4097).all())
    """
    assert run_script(code, NVIDIA_TF32_OVERRIDE="1").split() == ["True"] * 4


@pytest.mark.parametrize("route", ["cpu"], indirect=True)
@pytest.mark.parametrize("error", [OSError, RuntimeError])
def test_a_cublas_that_does_not_load_counts_as_missing(error, monkeypatch):
    def load(name):
        raise error(f"Failed to dlopen {name}")

    monkeypatch.setattr(pytest.importorskip("cuda.pathfinder"), "load_nvidia_dynamic_lib", load)
    assert _libraries.cublas_path() is None


@pytest.mark.gpu
@pytest.mark.parametrize("route", ["own"], indirect=True)
@pytest.mark.parametrize("path", ["/dev/null", "libm.so.6"])
def test_our_kernels_take_over_from_a_broken_cublas(path):
    code = f"""
        gp._libraries.cublas_path = lambda: {path!r}
        print(gp.matmul(np.ones((9, 5), "f4"), np.ones((5, 2), "f4"), device="cuda").sum())
    """
    assert run_script(code) == "90.0"


@pytest.mark.parametrize("dtype", ["f2", BFLOAT16], ids=str)
def test_16_bit_floats_are_rounded_once(dtype):
    a = np.full((8, 2**17), 1 / 16, dtype)
    assert (check(a, a.T) == 512).all()


@pytest.mark.parametrize("dtype", [*FLOATS, *COMPLEX], ids=str)
def test_nan_and_infinity_spread_with_no_warning(dtype):
    a, out = np.ones((20, 30), dtype), np.full((20, 20), np.nan, dtype)
    a[3, 4] = np.inf
    gp.matmul(a, np.zeros((30, 20), dtype), out=out)
    assert (np.isnan(out) == (np.arange(20) == 3)[:, None]).all()


@pytest.mark.parametrize("dtype", ["i4", "f2", "f4"])
def test_out(dtype):
    a, b = pair((3, 20, 30), (30, 25), dtype)
    wanted = gp.matmul(a, b)
    for layout, move in itertools.product(LAYOUTS.values(), [np.asarray, device_view]):
        out = move(layout(np.zeros_like(wanted)))
        assert gp.matmul(a, b, out=out) is out
        assert_product(np.asarray(out).astype(dtype), a, b)
    assert_same_bits(gp.matmul(a, b, np.empty(wanted.shape, "f8")), wanted.astype("f8"))
    assert_same_bits(gp.matmul(gp.to_device(a), b, np.empty_like(wanted)), wanted)


@pytest.mark.parametrize("dtype", ["i4", "f4"])
def test_out_may_be_an_operand(dtype):
    a, b = pair((200, 200), (200, 200), dtype)
    for move in (np.copy, gp.to_device):
        x, y = move(a), move(b)
        assert_product(gp.matmul(x, y, out=y), a, b)
    x @= b
    assert_product(x, a, b)


def test_the_operator_and_numpys_functions_stay_on_the_device():
    a, b = pair((3, 4), (4, 5), "i4")
    x, y = gp.to_device(a), gp.to_device(b)
    for result in (x @ y, x @ b, a @ y, a.tolist() @ y, np.matmul(x, y), np.dot(x, y), x.dot(y)):
        assert result.device == gp.get_device()
        assert_same_bits(result.astype("i4"), a @ b)
    with pytest.raises(TypeError, match="unsupported operand"):
        x @ None


def test_long_products_are_cut_into_slabs():
    gp.configure(threads=1)
    check(*pair((2, 700, 600), (2, 600, 600), "i2"))
    check(*pair((130, 2000), (2000, 2000), "i1"))
    check(*pair((2100, 1500), (1500, 1500), "f4"))


@pytest.mark.parametrize("route", ["cpu"], indirect=True)
@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f4", "c16"])
def test_a_long_inner_axis_is_cut_into_stretches(dtype):
    inner = 2**19 + 5 if np.dtype(dtype).kind in "fc" else 2**16 + 5
    a, b = pair((2, 3, inner), (2, inner, 2), dtype)
    check(a, b)
    out = np.zeros((2, 2, 3), dtype).transpose(0, 2, 1)
    assert_product(gp.matmul(a, b[0], out=out), a, b[0])


@pytest.mark.parametrize("route", ["cpu"], indirect=True)
def test_ctrl_c_stops_an_endless_inner_axis():
    a = np.broadcast_to(np.int32(1), (2, 2**50))
    before = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.2)
    try:
        with pytest.raises(KeyboardInterrupt):
            gp.matmul(a, a.T)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, before)


ONES = np.ones((2, 3), "f4")


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gp.matmul(ONES, np.ones((4, 5))), ValueError, r"\(2, 3\) and \(4, 5\)"),
        (lambda: gp.dot(ONES, ONES), ValueError, r"\(2, 3\) and \(2, 3\)"),
        (lambda: gp.matmul(ONES[:, :1], ONES), ValueError, "differ in length"),
        (lambda: gp.matmul([ONES] * 2, [ONES.T] * 3), ValueError, "broadcast"),
        (lambda: gp.matmul(ONES, 2), ValueError, "scalars"),
        (lambda: gp.dot(*[np.ones((1,) * 40)] * 2), ValueError, "dimensions"),
        (lambda: gp.matmul(ONES, ONES.T, precision="low"), ValueError, "precision"),
        (lambda: gp.matmul(ONES, ONES.T, out=np.ones((3, 3))), ValueError, "shape"),
        (lambda: gp.matmul(ONES, ONES.T, out=np.ones((2, 2), int)), TypeError, "int64"),
        (lambda: gp.dot(ONES, ONES.T, out=np.ones((2, 2))), ValueError, "float64"),
        (lambda: gp.matmul(*[np.eye(2).astype(FLOAT8[0])] * 2), TypeError, "float8"),
        (lambda: gp.matmul(*[np.zeros((2, 2), "m8[s]")] * 2), TypeError, "timedelta"),
        (lambda: np.matmul(gp.ones(2), gp.ones(2), dtype="f4"), TypeError, "dtype"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()
