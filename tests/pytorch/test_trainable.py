"""gpuprim.torch's operators that have gradients, against plain PyTorch and gpuprim itself."""

import pickle

import pytest

torch = pytest.importorskip("torch")

import plain_torch  # noqa: E402
from plain_torch import assert_same_bits, normal, with_gradients  # noqa: E402

import gpuprim as gp  # noqa: E402
import gpuprim.torch as gpt  # noqa: E402

# PyTorch's compiler warns of its own deprecations.
pytestmark = pytest.mark.filterwarnings("default")

OFFSETS = [1, 3, 3, 4, 8]
# Each case is the operator, its arguments and its options. A tuple is the shape of some values.
CASES = {
    "cumsum": ("cumsum", [(3, 5, 2), 1], {}),
    "cumsum of the last": ("cumsum", [(2, 4), -1], {}),
    "recurrence": ("linear_recurrence", [(2, 5, 3), (2, 5, 3), 1], {}),
    "from values": ("linear_recurrence", [(2, 5, 3), (2, 5, 3), 1], {"initial": (2, 3)}),
    "reversed": ("linear_recurrence", [(2, 4), (2, 4)], {"initial": (2, 1), "reverse": True}),
    "broadcast": ("linear_recurrence", [(3,), (2, 5, 1), -2], {"initial": (3,)}),
    "scalars": ("linear_recurrence", [(), (6,)], {"initial": ()}),
    "numbers": ("linear_recurrence", [0.9, (2, 6)], {"initial": 0.3}),
    "one step": ("linear_recurrence", [(1, 3), (1, 3), 0], {"initial": (3,)}),
    **{op: ("segmented_reduce", [(9, 2), OFFSETS, op], {}) for op in ("add", "mean", "min")},
    "max unchecked": ("segmented_reduce", [(9,), OFFSETS, "max"], {"check": False}),
    "index_add": ("index_add", [(4, 2), [3, 0, 3, 3, 1], (5, 2)], {}),
    "few indices": ("index_add", [(12,), [7, 7], (2,)], {"check": False}),
}


def build(case, device, dtype=torch.float64):
    name, args, options = CASES[case]

    def made(value, seed):
        if isinstance(value, tuple):
            return normal(*value, dtype=dtype, device=device, seed=seed)
        return torch.tensor(value, device=device) if isinstance(value, list) else value

    options = {key: made(value, 7) for key, value in options.items()}
    return name, [made(value, seed) for seed, value in enumerate(args)], options


def assert_close(got, wanted, **tolerances):
    torch.testing.assert_close(got, wanted, equal_nan=True, **tolerances)


@pytest.mark.parametrize(
    ("case", "dtype"),
    [(case, dtype) for case in CASES for dtype in (torch.float64, torch.float32)]
    + [(case, torch.complex128) for case in CASES if not case.startswith(("min", "max"))],
    ids=str,
)
def test_results_and_gradients_are_pytorchs(engine, case, dtype):
    name, args, options = build(case, engine, dtype)
    got = with_gradients(getattr(gpt, name), *args, **options)
    wanted = with_gradients(getattr(plain_torch, name), *args, **options)
    assert_close(got, wanted)


@pytest.mark.parametrize("case", CASES)
def test_first_and_second_derivatives(engine, case):
    name, args, options = build(case, engine)
    named = {key: value for key, value in options.items() if torch.is_tensor(value)}

    def function(*given):
        tensors = dict(zip(named, given[len(args) :], strict=True))
        result = getattr(gpt, name)(*given[: len(args)], **options | tensors)
        return result[[0, 2, 3]] if name == "segmented_reduce" else result  # 1 is empty

    assert torch.autograd.gradcheck(function, (*args, *named.values()))
    assert torch.autograd.gradgradcheck(function, (*args, *named.values()), fast_mode=True)


@pytest.mark.parametrize(
    "case", ["cumsum", "reversed", "broadcast", "add", "mean", "max unchecked", "index_add"]
)
def test_opcheck(engine, case):
    name, args, options = build(case, engine, torch.float32)
    if name == "segmented_reduce":
        args[1] = args[1].unique()  # The NaN of an empty mean would not equal itself.
    torch.library.opcheck(getattr(torch.ops.gpuprim, name), tuple(args), options)


def every_operator(x, offsets, index):
    y = gpt.linear_recurrence(x[0], gpt.cumsum(x, 0), 0, initial=x[1], reverse=True)
    y = gpt.index_add(gpt.linear_recurrence(0.5, y), index, y, check=False)
    return gpt.segmented_reduce(y, offsets, "max") + gpt.segmented_reduce(y, offsets, "mean")


def operands(rows, device, dtype=torch.float32):
    offsets = torch.tensor([0, 2, rows - 3, rows], device=device)
    return (
        normal(rows, 5, dtype=dtype, device=device),
        offsets,
        torch.arange(rows, device=device) // 2,
    )


def test_one_compilation_serves_every_size(engine):
    # Inductor's code for the CPU takes a C++ compiler and half a minute.
    backend = "aot_eager" if engine == "cpu" else "inductor"
    compiled = torch.compile(every_operator, fullgraph=True, dynamic=True, backend=backend)
    for rows in (8, 11):
        with torch._dynamo.config.patch(error_on_recompile=rows > 8):
            got = with_gradients(compiled, *operands(rows, engine))
        assert_close(got, with_gradients(every_operator, *operands(rows, engine)))


def test_a_pytorch_without_dlpacks_c_functions(engine, monkeypatch):
    wanted = with_gradients(every_operator, *operands(9, engine))
    monkeypatch.setattr(torch.Tensor, "__dlpack_c_exchange_api__", None, raising=False)
    assert_same_bits(with_gradients(every_operator, *operands(9, engine)), wanted)


def test_the_bits_are_those_of_the_cpu_engine_in_any_layout(engine):
    x = normal(40, 3000, dtype=torch.float32).detach().T
    a, rng = x.sigmoid(), torch.Generator().manual_seed(0)
    offsets, index = torch.tensor([0, 0, 5, 2000, 3000]), torch.randint(9, (3000,), generator=rng)
    total = x[:9].clone()
    gp.add_at(total.numpy(), index, x, device="cpu")
    wanted = [
        gp.cumsum(x, 0, device="cpu"),
        gp.linear_recurrence(a, x, 0, device="cpu"),
        gp.linear_recurrence(0.99, x, 0, initial=0.1, device="cpu"),
        *(gp.segmented_reduce(x, offsets, op, device="cpu") for op in ("add", "mean", "min")),
    ]
    x, a, offsets, index = (t.to(engine) for t in (x, a, offsets, index))
    got = [
        gpt.cumsum(x, 0),
        gpt.linear_recurrence(a, x, 0),
        gpt.linear_recurrence(0.99, x, 0, initial=0.1),
        *(gpt.segmented_reduce(x, offsets.int(), op) for op in ("sum", "mean", "min")),
        gpt.index_add(x[:9], index.int(), x),
    ]
    assert_same_bits(got, [*map(torch.from_numpy, wanted), total])


@pytest.mark.gpu
def test_gradients_have_the_same_bits_on_both_devices():
    def function(x, offsets, index):
        return every_operator(x / 8, offsets, index // 100)

    on_cpu, on_gpu = (with_gradients(function, *operands(5000, d)) for d in ("cpu", "cuda"))
    assert_same_bits(on_gpu, on_cpu)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=str)
@pytest.mark.parametrize("case", CASES)
def test_16_bit_floats_with_and_without_autocast(engine, case, dtype):
    name, args, options = build(case, engine, dtype)
    function = getattr(gpt, name)

    def widened(value):
        return value.float() if getattr(value, "dtype", None) == dtype else value

    def in_float32(*args, **options):
        return function(*map(widened, args), **{k: widened(v) for k, v in options.items()})

    narrow = with_gradients(function, *args, **options)
    assert {x.dtype for x in narrow} == {dtype}
    wanted = with_gradients(lambda *a, **k: in_float32(*a, **k).to(dtype), *args, **options)
    assert_close(narrow, wanted, rtol=4 * torch.finfo(dtype).eps, atol=4 * torch.finfo(dtype).eps)
    if name == "index_add":
        args[2] = args[2].detach().float().requires_grad_()
    autocast = torch.autocast(torch.device(engine).type, dtype)
    got = with_gradients(autocast(function), *args, **options)
    assert_same_bits(got, with_gradients(in_float32, *args, **options))


def test_dtypes(engine):
    small = torch.tensor([200, 100, 1], dtype=torch.uint8, device=engine)
    offsets = torch.tensor([0, 2, 3], device=engine)
    for got, wanted in [
        (gpt.cumsum(small, 0), torch.tensor([200, 300, 301])),
        (gpt.cumsum(small > 1, 0), torch.tensor([1, 2, 2])),
        (gpt.cumsum(small[0], -1), torch.tensor(200)),
        (gpt.segmented_reduce(small, offsets), torch.tensor([300, 1])),
        (gpt.segmented_reduce(small, offsets, "min"), small[1:]),
        (gpt.segmented_reduce(small, offsets, "mean"), torch.tensor([150.0, 1.0]).double()),
        (gpt.index_add(offsets, small // 100, offsets), torch.tensor([3, 4, 3])),
        (gpt.linear_recurrence(2, offsets), torch.tensor([0.0, 2.0, 7.0])),
        (gpt.linear_recurrence(1j, offsets.float()), torch.tensor([0, 2, 3 + 2j])),
    ]:
        assert_same_bits([got], [wanted])
    # The factor is not rounded to bfloat16, in which it would be 1.
    decayed = gpt.linear_recurrence(0.999, torch.zeros(1000, device=engine).bfloat16(), initial=1)
    assert float(decayed[-1]) == pytest.approx(0.999**1000, rel=2**-8)


def test_real_operands_of_a_complex_result(engine):
    a, b = normal(4, device=engine), normal(4, dtype=torch.complex128, device=engine)
    assert torch.autograd.gradcheck(gpt.linear_recurrence, (a, b))
    assert torch.autograd.gradcheck(gpt.linear_recurrence, (b, a))
    index = torch.tensor([0, 0, 1, 3], device=engine)
    assert torch.autograd.gradcheck(gpt.index_add, (b, index, a))


@pytest.mark.parametrize("shape", [(0, 3), (3, 0)])
def test_empty_tensors(engine, shape):
    x, none = normal(*shape, device=engine), torch.zeros(shape[0], dtype=torch.int64, device=engine)
    offsets = torch.tensor([0, 0, shape[0]], device=engine)
    for function in [
        lambda x: gpt.cumsum(x, 0),
        lambda x: gpt.linear_recurrence(x, x, 0),
        lambda x: gpt.index_add(x, none, x),
        *(lambda x, op=op: gpt.segmented_reduce(x, offsets, op) for op in ("add", "mean", "max")),
    ]:
        result, gradient = with_gradients(function, x)
        assert (result.shape[1], gradient.shape) == (shape[1], shape)


def test_equal_extremes_and_nans_share_the_gradient(engine):
    x = torch.tensor([0, 2, 1, 2, torch.nan, 5, torch.nan, 0], device=engine, requires_grad=True)
    gpt.segmented_reduce(x, torch.tensor([1, 4, 7], device=engine), "max").sum().backward()
    assert x.grad.tolist() == [0, 0.5, 0, 0.5, 0.5, 0, 0.5, 0]


def test_a_zero_factor_cuts_the_gradient_off(engine):
    a = torch.tensor([2.0, 0.0, 3.0], device=engine, requires_grad=True)
    b = torch.ones(3, device=engine, requires_grad=True)
    gpt.linear_recurrence(a, b, initial=5)[-1].backward()
    assert (a.grad.tolist(), b.grad.tolist()) == ([0, 33, 1], [0, 3, 1])


@pytest.mark.parametrize("op", ["add", "mean", "max"])
def test_bad_offsets_raise_or_are_ignored(engine, op):
    x = normal(6, 2, device=engine)
    bad, good = torch.tensor([[1, 3, 99, 2, 5, -4], [1, 3, 3, 3, 5, 5]], device=engine)
    with pytest.raises(ValueError, match="offsets must"):
        gpt.segmented_reduce(x, bad, op)
    got = with_gradients(gpt.segmented_reduce, x, bad, op, check=False)
    assert_close(got, with_gradients(plain_torch.segmented_reduce, x, good, op))


@pytest.mark.parametrize("dtype", [torch.int64, torch.int32, torch.int8], ids=str)
@pytest.mark.parametrize("rows", [3, 40])
def test_bad_indices_raise_or_are_ignored(engine, rows, dtype):
    x, source = normal(rows, 2, device=engine), normal(4, 2, device=engine, seed=1)
    index = torch.tensor([2, -1, rows, 2], dtype=dtype, device=engine)
    with pytest.raises(IndexError, match=rf"index\[1\] is -1, but x has {rows} rows"):
        gpt.index_add(x, index, source)
    wanted = with_gradients(lambda x, s: x.index_add(0, index[::3].long(), s[::3]), x, source)
    assert_close(with_gradients(gpt.index_add, x, index, source, check=False), wanted)


def test_refusals(engine):
    x, index = torch.ones(3, 2, device=engine), torch.arange(3, device=engine)
    for call, error, message in [
        (lambda: gpt.cumsum(x, 2), IndexError, "axis 2"),
        (lambda: gpt.linear_recurrence(x.T, x), RuntimeError, "must match"),
        (lambda: gpt.linear_recurrence(x, x, initial=x), ValueError, "initial has shape"),
        (lambda: gpt.linear_recurrence(x, 1.0), TypeError, "b must be a tensor"),
        (lambda: gpt.segmented_reduce(x, index, "mul"), ValueError, "op must be one of"),
        (lambda: gpt.segmented_reduce(x, x[0]), TypeError, "offsets must be integers"),
        (lambda: gpt.segmented_reduce(x, index[:0]), ValueError, "must not be empty"),
        (lambda: gpt.segmented_reduce(x[0, 0], index), ValueError, "a scalar"),
        (lambda: gpt.index_add(x, index[None], x), ValueError, "index must be 1-d"),
        (lambda: gpt.index_add(x, index, x[:2]), ValueError, r"makes \(3, 2\)"),
        (lambda: gpt.index_add(x.long(), index, x), TypeError, "cannot take float32"),
    ]:
        with pytest.raises(error, match=message):
            call()


@pytest.mark.parametrize("case", ["cumsum", "recurrence", "add", "index_add"])
def test_forward_mode_is_refused_and_not_zero(case):
    name, (x, *rest), _ = build(case, "cpu")
    with pytest.raises(NotImplementedError, match=f"{name} has no forward-mode"):
        torch.func.jvp(lambda x: getattr(gpt, name)(x, *rest), (x,), (x,))


def test_the_hook_keeps_its_pickled_names():
    for stored in (gpt.ThresholdHookState, gpt.threshold_hook):
        assert f"cgpuprim.torch\n{stored.__name__}\n".encode() in pickle.dumps(stored, 0)
