"""logsumexp, softmax and log_softmax."""

import hashlib
import itertools

import ml_dtypes
import numpy as np
import pytest
from samples import FLOATS, LAYOUTS, edge_lengths, sample
from support import assert_same_bits, run_everywhere

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

NAMES = ["logsumexp", "softmax", "log_softmax"]
SPECIAL = [-np.inf, np.inf, np.nan, 0.0, 1.0, -800.0]


@pytest.fixture
def special():
    return pytest.importorskip("scipy.special")


def check(name, values, axis=None):
    """Within the bounds of docs/numerics.md, of the textbook formula in long doubles."""
    result = run_everywhere(getattr(gp, name), values, axis=axis)
    assert result.dtype == values.dtype.newbyteorder("=") or result.dtype == values.dtype
    wide = values.astype(float).astype(np.longdouble)
    top = wide.max(axis, keepdims=True)
    log = np.log(np.exp(wide - top).sum(axis, keepdims=True))
    stored = ml_dtypes.finfo(result.dtype)
    eps = min(float(stored.eps), float(np.finfo("f4").eps))
    if name == "logsumexp":
        wanted = (top + log).squeeze(axis)
        tolerance = (16 + abs(wanted)) * eps
    elif name == "log_softmax":
        wanted = wide - top - log
        tolerance = (16 + abs(wanted)) * eps
    else:
        wanted = np.exp(wide - top - log)
        tolerance = (16 + top - wide) * eps * wanted
    tolerance += float(stored.eps) / 2 * abs(wanted) + float(stored.smallest_subnormal)
    gp.testing.assert_matches(result, wanted, rtol=0, atol=tolerance)
    return result


def logits(shape, dtype, seed=0):
    return (sample(shape, "f8", seed) * 5).astype(dtype)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_every_length(name, dtype):
    for length in edge_lengths(dtype):
        check(name, logits((2, length), dtype), 1)
    for length in 1, 2, 3, 512, 513:
        check(name, logits((length, 35), dtype), 0)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
def test_every_kernel(dtype):
    long = 33_000 // np.dtype(dtype).itemsize + 1
    for shape, axis in [(long, 0), ((3, 203), 1), ((150, 2), 1), ((70, 5), 0), ((3, 300), 0)]:
        check("softmax", logits(shape, dtype), axis)
    check("log_softmax", logits((9, 40), dtype), 1)
    check("logsumexp", logits(long, dtype))
    values = logits(long // 2, dtype)
    weighted = run_everywhere(
        lambda a, b, **rest: gp.logsumexp(a, b=b, **rest), values, abs(values)
    )
    gp.testing.assert_matches(weighted, np.log(np.exp(values.astype("g")) @ abs(values)))


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", ["f2", "f8"])
def test_tiny_and_middling_lines(dtype):
    for shape in [
        (70, 1, 33),
        (2, 2, 515),
        (70, 3, 1),
        (9, 4, 70),
        (3, 7, 90),
        (2, 8400 // np.dtype(dtype).itemsize, 3),
    ]:
        check("log_softmax", logits(shape, dtype), 1)


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", FLOATS, ids=str)
def test_padding_changes_no_bit(dtype):
    """Kernels pad tiny lines and contiguous ones with -inf, and the CPU engine pads none."""
    for shape in [
        (600, 2, 1),
        (6, 3, 40),
        (40, 9, 3),
        (7, 189, 1),
        (6, 1, 1),
        (6, 70, 5),
        (1, 17_001, 1),
    ]:
        values = logits(shape, dtype)
        values[0, shape[1] // 2 :] = values[1:2] = -np.inf
        values[2:3, -1], values[3:4, -1], values[4:5] = np.nan, np.inf, ml_dtypes.finfo(dtype).min
        backward = gp.to_device(values[:, ::-1].copy())[:, ::-1]
        for function in (gp.softmax, gp.log_softmax):
            assert_same_bits(function(backward, 1), run_everywhere(function, values, axis=1))


@pytest.mark.parametrize(
    "shape",
    [
        (32_768, 1),
        (32_769, 1),
        (16_384, 2),
        (2**21, 1),
        (2**21 + 1, 1),
        (2**17, 3),
        (8192, 16),
        (70_001, 2),
    ],
)
def test_the_longest_middling_lines(shape):
    check("softmax", logits(shape, "f4"), 0)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_axes_and_chunks(layout):
    values = LAYOUTS[layout](logits((3, 530, 19), "f4"))
    for name, axis in itertools.product(NAMES, [None, 0, 1, -1, (0, 2), (1, 2), ()]):
        gp.configure(chunk_bytes=None)
        result = check(name, values, axis)
        gp.configure(chunk_bytes=2048)
        assert_same_bits(getattr(gp, name)(values, axis), result)


@pytest.mark.parametrize("name", NAMES)
def test_a_line_has_the_same_bits_in_any_array(name):
    values, function = logits((40, 1000), "f4"), getattr(gp, name)
    rows = function(values, 1)
    assert_same_bits(function(values.T.copy(), 0).T, rows)
    assert_same_bits(function(values[7]), rows[7])


def test_a_long_rising_line_stays_accurate():
    for name in NAMES:
        check(name, np.linspace(-30, 30, 2**18, dtype="f4"))
        check(name, np.full(2**18 + 1, -1e30, "f4") if name == "softmax" else np.zeros(2**18, "f4"))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_small_terms_are_kept(dtype):
    values, small = np.array([0, -40], dtype), np.exp(np.longdouble(-40))
    for weights in None, np.ones(2, dtype):
        gp.testing.assert_matches(gp.logsumexp(values, b=weights), small)
    gp.testing.assert_matches(gp.log_softmax(values)[0], -small)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_exponential_is_that_of_exp(dtype):
    gaps = -np.linspace(40, 800, 5001).astype(dtype)
    shares = gp.softmax(np.stack([np.zeros_like(gaps), gaps]), 0)[1]
    assert_same_bits(shares, np.exp(gp.to_device(gaps)))


@pytest.mark.parametrize("name", NAMES)
def test_special_values(name, special):
    for length in 1, 2, 3:
        rows = np.array(list(itertools.product(SPECIAL, repeat=length)))
        with np.errstate(all="ignore"):
            wanted = getattr(special, name)(rows, axis=1)
        gp.testing.assert_matches(run_everywhere(getattr(gp, name), rows, axis=1), wanted)


def signed(values, weights, **options):
    def part(k):
        return lambda a, b, **rest: gp.logsumexp(a, b=b, return_sign=True, **rest)[k]

    return [run_everywhere(part(k), values, weights, **options) for k in range(2)]


def test_weights_with_special_values(special):
    cases = itertools.product(SPECIAL[:5], SPECIAL[:5], *[[0, 1, -1, 3, np.nan]] * 2)
    values, weights = np.hsplit(np.array(list(cases)), 2)
    with np.errstate(all="ignore"):
        # SciPy means a zero weight to hide its term, but lets it spoil a result that is not finite.
        hidden = np.where(weights == 0, 0, values)
        pair = special.logsumexp(hidden, 1, weights, return_sign=True)
        unsigned = special.logsumexp(hidden, 1, weights)
        unweighted = special.logsumexp(values, 1, return_sign=True)
    for got, wanted in zip(signed(values, weights, axis=1), pair, strict=True):
        gp.testing.assert_matches(got, wanted)
    gp.testing.assert_matches(gp.logsumexp(values, 1, weights), unsigned)
    for got, wanted in zip(gp.logsumexp(values, 1, return_sign=True), unweighted, strict=True):
        gp.testing.assert_matches(got, wanted)


def test_random_weights():
    rng = np.random.default_rng(0)
    gp.configure(chunk_bytes=4096)
    for seed in range(40):
        shape = rng.choice([1, 3, 40], 3)
        sides = [np.where(rng.random(3) < 0.7, shape, 1) for _ in range(2)]
        dtype = ["f4", "f8"][seed % 2]
        values, weights = logits(sides[0], dtype, seed), sample(sides[1], dtype, seed + 1)
        options = {"axis": [None, 1, (0, 2)][seed % 3], "keepdims": seed % 5 == 0}
        log, sign = signed(values, weights, **options)
        assert log.dtype == sign.dtype == dtype
        terms = weights * np.exp(values.astype("g"))
        error = abs(sign * np.exp(log.astype("g")) - terms.sum(**options))
        assert (error <= (32 + abs(log)) * np.finfo(dtype).eps * abs(terms).sum(**options)).all()


def test_dtypes_and_shapes_are_scipys(special):
    for name, dtype in itertools.product(NAMES, ["i1", "i2", "i4", "i8", "f2", "f4"]):
        for values in np.array([[1, 2], [3, 3]], dtype), np.array(2, dtype):
            got, wanted = getattr(gp, name)(values), getattr(special, name)(values)
            assert (type(got), got.dtype, got.shape) == (type(wanted), wanted.dtype, wanted.shape)
    assert gp.logsumexp(np.ones(2, "f4"), b=2).dtype == "f4"
    assert gp.logsumexp(np.ones(2, "f4"), b=[2, 1]).dtype == "f8"


def test_empty_arrays():
    assert_same_bits(gp.logsumexp(np.zeros((2, 0), "f4"), 1), np.full(2, -np.inf, "f4"))
    assert gp.logsumexp([], b=2.0, return_sign=True) == (-np.inf, -1)
    assert gp.softmax(np.zeros((0, 3)), 1).shape == (0, 3)
    with pytest.raises(ValueError, match="at least one element"):
        gp.softmax(np.zeros((0, 3)), 0)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("dtype", "tolerance"), [("c8", 1e-4), (">c16", 1e-12)])
def test_complex_numbers(name, dtype, tolerance, special):
    values = (3 * sample((4, 9), "c16") + 1000).astype(dtype)
    values[0, 1] = -np.inf
    weights = sample((4, 9), "f4", 1) * (np.arange(36).reshape(4, 9) % 5 > 0)
    more = [{"b": weights}, {"b": 1j, "return_sign": True, "keepdims": True}]
    for axis, options in itertools.product([None, 0, 1], [{}, *more * (name == "logsumexp")]):
        wanted = getattr(special, name)(values, axis=axis, **options)
        for given in values, gp.to_device(values):
            got = getattr(gp, name)(given, axis=axis, **options)
            pairs = zip(got, wanted, strict=True) if "return_sign" in options else [(got, wanted)]
            for ours, theirs in pairs:
                assert isinstance(ours, gp.DeviceArray) == (given is not values)
                np.testing.assert_allclose(np.asarray(ours), theirs, tolerance, strict=True)


@pytest.mark.parametrize("name", NAMES)
def test_bad_arguments(name):
    with pytest.raises(TypeError, match="timedelta"):
        getattr(gp, name)(np.ones(1, "m8[s]"))
    with pytest.raises(np.exceptions.AxisError):
        getattr(gp, name)([1.0], 1)


@pytest.mark.simulated
def test_committed_digest():
    counter = np.arange(1, 3 * 3001 + 1, dtype="u8")
    values = (counter * counter * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(11)) * 2.0**-49
    digest = hashlib.sha256()
    for name, dtype, axis in itertools.product(NAMES, ["f4", "f8"], [None, 1]):
        digest.update(getattr(gp, name)(values.reshape(3, -1).astype(dtype), axis).tobytes())
    assert digest.hexdigest()[:16] == "81f45d686a2c51b8"
