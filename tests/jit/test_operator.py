"""gp.Operator."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from samples import BFLOAT16, LAYOUTS, NUMBERS, SHAPES, offsets_of, sample, with_nans
from support import assert_same_bits, run_script

import gpuprim as gp

pytest.importorskip("cuda.pathfinder")

ADD = gp.Operator("a + b", identity=0)
# The low and high halves are the map x -> low * x + high, modulo 2^32. These do not commute.
COMPOSE = gp.Operator(
    "T(unsigned(a) * unsigned(b)) | T(unsigned(a >> 32) * unsigned(b) + unsigned(b >> 32)) << 32",
    identity=1,
)
PATTERNS = ["ones", "fours", "small", "giant", "power_law", "mostly_empty", "aligned"]


def composed(values, axis):
    lines = np.moveaxis(values, axis, 0)
    low, high = lines.astype("u4"), (lines >> 32).astype("u4")
    with np.errstate(over="ignore"):
        for k in range(1, len(lines)):
            high[k] += high[k - 1] * low[k]
            low[k] *= low[k - 1]
    return np.moveaxis(low | high.astype("u8") << 32, 0, axis)


@pytest.mark.parametrize(
    "dtype", ["?", "i1", "u2", "f2", BFLOAT16, "i4", "f4", "f8", "c8", "c16"], ids=str
)
def test_it_gives_the_bits_of_the_built_in(engine, dtype):
    def same(function, *arguments, **options):
        wanted = function(*arguments, "add", dtype=dtype, **options)
        assert_same_bits(function(*arguments, ADD, **options), wanted)

    for shape in [(300_001,), *SHAPES[::2]]:
        values = sample(shape, dtype)
        for axis in range(len(shape)):
            same(gp.reduce, values, axis=axis, initial=1)
            same(gp.scan, gp.to_device(values), axis=axis)
            same(gp.scan, values, axis=axis, exclusive=True, reverse=True)
        offsets = offsets_of("mostly_empty", shape[0])
        same(gp.segmented_reduce, values, offsets)
        same(gp.segmented_scan, values, offsets, exclusive=True)


@st.composite
def calls(draw):
    """A function of a dtype and an op, and a size of chunk."""
    length = draw(st.sampled_from([3, 4, 31, 32, 33, 64, 100, 1000, 2049]))
    function = draw(
        st.sampled_from(
            [gp.reduce, gp.scan, gp.segmented_reduce, gp.segmented_scan, gp.reduce_by_key]
        )
    )
    shape, seed = [length, *draw(st.sampled_from([[], [3], [2, 5]]))], draw(st.integers(0, 99))
    offsets = offsets_of(draw(st.sampled_from(PATTERNS)), length)
    layout = LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))]
    options = {}
    if function in (gp.reduce, gp.scan):
        options["axis"] = axis = draw(st.integers(0, len(shape) - 1))
        shape[0], shape[axis] = shape[axis], shape[0]
    if function in (gp.reduce, gp.scan, gp.segmented_reduce) and draw(st.booleans()):
        options["initial"] = 3
    if function in (gp.scan, gp.segmented_scan):
        options["exclusive"] = draw(st.booleans())
    if function is gp.scan:
        options["reverse"] = draw(st.booleans())

    def call(dtype, op):
        values = layout(with_nans(sample(shape, dtype, seed), 0.001))
        if function is gp.reduce_by_key:
            return function(np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)), values, op)[1]
        return function(values, *[offsets] * ("segmented" in function.__name__), op=op, **options)

    return call, draw(st.sampled_from([None, 1024, 4096]))


@given(calls(), st.sampled_from(["f2", "f4", "c16"]))
def test_any_call_gives_the_bits_of_a_sum(engine, drawn, dtype):
    call, chunk_bytes = drawn
    gp.configure(chunk_bytes=chunk_bytes)
    assert_same_bits(call(dtype, ADD), call(dtype, "add"))


@given(st.integers(3, 700), st.sampled_from(PATTERNS), st.sampled_from([None, 1024]), st.booleans())
def test_any_call_keeps_the_operands_on_their_sides(engine, length, pattern, chunk_bytes, is_wide):
    gp.configure(chunk_bytes=chunk_bytes)
    values, start = sample((length, 1 + 2 * is_wide), "u8") | 1, 5 << 32 | 3
    wanted = composed(np.insert(values, 0, start, 0), 0)
    assert_same_bits(gp.reduce(values, COMPOSE, 0, initial=start), wanted[-1])
    backward = gp.scan(values[::-1], COMPOSE, 0, exclusive=True, reverse=True, initial=start)
    assert_same_bits(backward[::-1], wanted[:-1])
    offsets = offsets_of(pattern, length)
    parts = [composed(np.insert(part, 0, 1, 0), 0) for part in np.split(values, offsets[1:-1])]
    before = np.concatenate([part[:-1] for part in parts])
    assert_same_bits(gp.segmented_scan(values, offsets, COMPOSE, exclusive=True), before)
    assert_same_bits(gp.segmented_reduce(values, offsets, COMPOSE), [part[-1] for part in parts])


@pytest.mark.parametrize("dtype", NUMBERS, ids=str)
def test_the_cpu_engine_takes_every_dtype(dtype):
    values, last = sample(70, dtype), gp.Operator("b")
    assert_same_bits(gp.scan(values, last, device="cpu"), values)
    assert_same_bits(gp.segmented_reduce(values, [0, 9, 70], last, device="cpu"), values[[8, 69]])


def test_a_fault_is_a_kernel_error_and_changes_nothing():
    checked = gp.Operator("(a + b,\n assert(b >= 0), a + b)")
    values = np.ones(5000, "i4")
    values[-1] = -1
    gp.configure(chunk_bytes=1024)
    with pytest.raises(gp.KernelError, match=r"line 2: assert\(b >= 0\)") as caught:
        gp.scan(values, checked, out=values, device="cpu")
    assert (caught.value.kind, caught.value.line, values.sum()) == ("assert", 2, 4998)
    with pytest.raises(gp.KernelError, match="b >= 0"):
        gp.segmented_reduce(values, [0, 5000], checked, device="cpu")


def test_an_endless_expression_stops_on_ctrl_c():
    code = """
        import signal
        endless = gp.Operator("[=] { volatile T x = a; while (x < 0) {} return b; }()")
        gp.reduce([1, 2], endless, device="cpu")
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        signal.setitimer(signal.ITIMER_REAL, 0.2)
        try:
            gp.reduce([-1, 2], endless, device="cpu")
        except KeyboardInterrupt:
            print(gp.reduce([1, 2], endless, device="cpu"))
    """
    assert run_script(code) == "2"


@pytest.mark.parametrize("chunk_bytes", [None, 2**12])
def test_it_need_not_commute(engine, chunk_bytes):
    gp.configure(chunk_bytes=chunk_bytes)
    for shape, axis in [((150_001,), 0), ((900, 40), 0), ((900, 40), 1)]:
        values = sample(shape, "u8") | 1
        wanted = composed(values, axis)
        assert_same_bits(gp.scan(values, COMPOSE, axis), wanted)
        assert_same_bits(gp.reduce(values, COMPOSE, axis), wanted.take(-1, axis))
    offsets = [0, 7, 7, 600, 900]
    parts = [composed(part, 0) for part in np.split(values, offsets[1:-1])]
    assert_same_bits(gp.segmented_scan(values, offsets, COMPOSE), np.concatenate(parts))
    totals = [part[-1] if len(part) else np.ones(40, "u8") for part in parts]
    assert_same_bits(gp.segmented_reduce(values, offsets, COMPOSE), totals)
    keys = np.repeat(np.arange(4), np.diff(offsets))
    assert_same_bits(gp.reduce_by_key(keys, values, COMPOSE)[1], np.delete(totals, 1, 0))


@pytest.mark.simulated
def test_a_scan_whose_tiles_shrink(engine):
    values = sample(9001, "u8") | 1
    assert_same_bits(gp.scan(values, COMPOSE), composed(values, 0))


@pytest.mark.simulated
@pytest.mark.parametrize("layout", LAYOUTS)
def test_several_axes_are_taken_in_c_order(engine, layout):
    values = sample((5, 6, 7), "u8") | 1
    assert gp.reduce(LAYOUTS[layout](values), COMPOSE) == composed(values.ravel(), 0)[-1]
    wanted = composed(values.transpose(1, 0, 2).reshape(6, -1), 1)[:, -1]
    assert_same_bits(gp.reduce(LAYOUTS[layout](values), COMPOSE, (2, 0)), wanted)


def test_identities(engine):
    largest, first = gp.Operator("a > b ? a : b", identity=-np.inf), gp.Operator("a")
    assert gp.scan(np.int8([3, 1]), largest, exclusive=True).tolist() == [-128, 3]
    assert_same_bits(gp.reduce(np.zeros((0, 2), "f2"), largest, 0), np.full(2, -np.inf, "f2"))
    assert gp.scan([4, 5], first).tolist() == [4, 4]
    assert gp.scan([4, 5], first, exclusive=True, initial=9).tolist() == [9, 9]
    with pytest.raises(ValueError, match="identity"):
        gp.segmented_reduce([4], [0, 0, 1], first)


def test_a_bad_expression(engine):
    with pytest.raises(gp.CompileError, match=r"expression\(1\)"):
        gp.scan([1.0], gp.Operator("a ^ b"))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: gp.Operator(max), TypeError, "string"),
        (lambda: gp.Operator("a", [1, 2]), TypeError, "identity"),
        (lambda: gp.scan([1], gp.Operator("a"), exclusive=True), ValueError, "identity"),
        (lambda: gp.reduce([], gp.Operator("a")), ValueError, "identity"),
        (lambda: gp.scan(np.zeros(1, "M8[s]"), ADD), TypeError, "datetime"),
    ],
)
def test_bad_arguments(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_masked_elements_are_replaced_with_the_identity(engine):
    values, mask = np.array([[3, 9, 4], [5, 6, 7]]), np.array([True, False, True])
    product = gp.Operator("a * b", identity=1)
    assert gp.reduce(values, product, 1, where=mask).tolist() == [12, 35]
    assert gp.reduce(values, product, 1, where=mask, initial=10).tolist() == [120, 350]
    with pytest.raises(ValueError, match="needs an identity"):
        gp.reduce(values, gp.Operator("a * b"), where=mask, initial=1)
