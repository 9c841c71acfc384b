"""exp, log, sin and the rest, against long double over their whole range."""

import itertools
import warnings

import ml_dtypes
import numpy as np
import pytest
from reference import ULPS
from samples import BFLOAT16
from support import assert_same_bits

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

UNARY = [name for name in ULPS if getattr(np, name).nin == 1]
COMPLEX = [*(name for name in UNARY if name != "cbrt"), "sqrt", "absolute", "sign"]
# From C's Annex G: the result if this part is 0 and the other is NaN.
BESIDE_A_NAN = {
    "arcsin": ("real", complex(0, np.nan)),
    "arcsinh": ("imag", complex(np.nan, 0)),
    "arccosh": ("real", complex(np.nan, np.pi / 2)),
}


def ours(name, *arrays):
    return getattr(np, name)(*map(gp.to_device, arrays)).to_numpy()


def exact(name, *arrays):
    with warnings.catch_warnings(action="ignore"):
        wide = (a.astype("G" if a.dtype.kind == "c" else "f8") for a in arrays)
        return getattr(np, name)(*(a.astype(np.promote_types(a.dtype, "g")) for a in wide))


def special_values(dtype):
    info = ml_dtypes.finfo(dtype)
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1, 2, 3, 4, 5, info.max, np.inf, np.nan]
    return np.concatenate([np.array(sizes, dtype), -np.array(sizes, dtype)])


def whole_range(dtype, count, seed=0):
    """Any bits, moderate sizes, and the neighbours of the places where a method changes."""
    rng, info = np.random.default_rng(seed), np.finfo(dtype)
    words = f"i{info.bits // 8}"
    limits = np.array([info.max, info.tiny, info.smallest_subnormal], "f8")
    edges = [1, 0.5, 2**0.5, 2**-0.5, 2**0.5 - 1, np.log(2) / 2, 20, 2**17, 2**25, 2**40, 2**54]
    edges += [*np.log(limits), *np.log2(limits), np.log(limits[0]) + np.log(2), info.eps]
    right_angles = (
        np.floor(2 ** rng.uniform(0, 45, count)) * np.longdouble(2) * np.arctan(np.longdouble(1))
    )
    near = rng.choice(np.array(edges, dtype), count).view(words)
    steps = (rng.normal(size=count) * 2 ** rng.uniform(0, info.nmant - 5, count)).astype(words)
    parts = [rng.uniform(0, 2, count), 2 ** rng.uniform(-12, 10, count), right_angles]
    values = np.concatenate([*(part.astype(dtype) for part in parts), (near + steps).view(dtype)])
    values *= rng.choice(np.array([-1, 1], dtype), len(values))
    anything = np.frombuffer(rng.bytes(count * info.bits // 8), dtype)
    return np.concatenate([values, anything, special_values(dtype)])


def ulps(got, truth, size=None):
    """Infinity counts as the next power of two, and a wrong NaN or sign as infinitely far."""
    info = ml_dtypes.finfo(got.dtype)
    with warnings.catch_warnings(action="ignore"):
        top = np.ldexp(np.longdouble(1), info.maxexp)
        got, truth = (np.clip(x, -top, top) for x in (got.astype("f8").astype("g"), truth))
        size = np.clip(abs(truth) if size is None else size, float(info.tiny), float(info.max))
        errors = abs(got - truth) / np.ldexp(np.longdouble(1), np.frexp(size)[1] - 1 - info.nmant)
    errors[np.isnan(errors) | ((truth == 0) & (np.signbit(got) != np.signbit(truth)))] = np.inf
    return np.where(np.isnan(got) & np.isnan(truth), 0, errors)


def assert_within(limit, name, *arrays):
    got = ours(name, *arrays)
    errors = ulps(got, exact(name, *arrays))
    worst = errors.argmax()
    assert errors[worst] <= limit, ([a[worst] for a in arrays], got[worst])
    assert_same_on_the_cpu(got, name, *arrays)


def assert_same_on_the_cpu(got, name, *arrays):
    if gp.get_device() != "cpu":
        assert_same_bits(got, getattr(np, name)(*(gp.to_device(a, "cpu") for a in arrays)))


def pairs(values):
    return np.array(list(itertools.product(values, repeat=2)), values.dtype).T


@pytest.mark.parametrize("name", UNARY)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_whole_range(name, dtype):
    assert_within(ULPS[name], name, whole_range(dtype, 20_000))


@pytest.mark.parametrize("name", UNARY)
@pytest.mark.parametrize("dtype", [np.dtype("f2"), BFLOAT16], ids=str)
def test_every_16_bit_float(name, dtype):
    assert_within(0.501, name, np.arange(2**16, dtype="u2").view(dtype))


@pytest.mark.parametrize("name", ["hypot", "power", "arctan2"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_functions_of_two_numbers(name, dtype):
    a, b = whole_range(dtype, 10_000), whole_range(dtype, 10_000, seed=1)
    assert_within(ULPS[name], name, a, b)
    assert_within(ULPS[name], name, *pairs(special_values(dtype)))
    with warnings.catch_warnings(action="ignore"):
        alike = a * np.random.default_rng(0).uniform(-2, 2, len(a)).astype(dtype)
    assert_within(ULPS[name], name, a, alike)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_powers_of_every_size_are_within_one_ulp(dtype):
    x, reach = abs(whole_range(dtype, 10_000)), 1.2 * np.log(np.finfo(dtype).max)
    with warnings.catch_warnings(action="ignore"):
        y = np.random.default_rng(0).uniform(-reach, reach, len(x)).astype(dtype) / np.log(x)
    assert_within(1, "power", x, y)
    assert_within(1, "power", -x, np.rint(y))


@pytest.mark.parametrize("exponent", [2, 3, 4, 5, -1, 1])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_an_exponent_gives_the_same_bits_however_it_is_held(exponent, dtype):
    x = whole_range(dtype, 2000)
    mixed = np.where(np.arange(len(x)) % 100, exponent, 1.5).astype(dtype)
    assert_within(1, "power", x, mixed)
    same = mixed == exponent
    assert_same_bits((gp.to_device(x) ** exponent).to_numpy()[same], ours("power", x, mixed)[same])


@pytest.mark.simulated
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_angles_that_are_nearest_to_a_right_angles_multiple(name):
    assert_within(2, name, np.array([6381956970095103 * 2.0**797, 6411027962775774 * 2.0**-47]))
    assert_within(2, name, np.array([16367173 * 2.0**72, 252.89820861816406], "f4"))


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_huge_angle_does_not_change_its_neighbours(name, dtype):
    x = np.random.default_rng(0).uniform(-1000, 1000, 500).astype(dtype)
    assert_same_bits(ours(name, np.append(x, np.array(1e30, dtype)))[:-1], ours(name, x))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_results_that_are_whole_numbers_are_exact(dtype):
    info, whole = np.finfo(dtype), np.arange(-200, 200).astype(dtype)
    k = np.arange(info.minexp - info.nmant, info.maxexp)
    assert_same_bits(ours("exp2", k.astype(dtype)), np.ldexp(np.ones((), dtype), k))
    assert_same_bits(ours("log2", np.ldexp(np.ones((), dtype), k)), k.astype(dtype))
    k = np.arange(-37, 39)
    assert_same_bits(ours("log10", np.array([f"1e{n}" for n in k], dtype)), k.astype(dtype))
    assert_same_bits(ours("cbrt", whole * whole * whole), whole)
    assert_same_bits(ours("hypot", 3 * whole, 4 * whole), abs(5 * whole))
    assert_same_bits(
        ours("power", np.full(11, 10, dtype), whole[200:211]), (10 ** np.arange(11)).astype(dtype)
    )


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_logaddexp(dtype):
    random = whole_range(dtype, 10_000), whole_range(dtype, 10_000, seed=1)
    for a, b in (random, pairs(special_values(dtype))):
        got, truth = ours("logaddexp", a, b), exact("logaddexp", a, b)
        with warnings.catch_warnings(action="ignore"):
            size = np.maximum(abs(truth), abs(np.maximum(a, b)))
        assert ulps(got, truth, size).max() <= 4
        assert_same_on_the_cpu(got, "logaddexp", a, b)


def as_complex(re, im):
    return np.stack([re, im], -1).view(np.promote_types(re.dtype, "c8"))[:, 0]


def exact_complex(name, z):
    """NumPy's expm1 and log1p lose digits near 0, and overflow or give NaN too soon."""
    with warnings.catch_warnings(action="ignore"):
        z, truth = z.astype("G"), exact(name, z)
        if name == "log1p":
            small = np.log1p(z.real * (2 + z.real) + z.imag**2) / 2
            truth.real = np.where(abs(z) < 0.5, small, truth.real)
        elif name == "expm1":
            truth = np.where(abs(z.real) < 1, truth, np.exp(z) - 1)
    return truth


@pytest.mark.parametrize("name", COMPLEX)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_complex_functions(name, dtype):
    rng = np.random.default_rng(0)
    re, im = whole_range(dtype, 1000), whole_range(dtype, 1000, seed=1)
    unit = np.exp(1j * rng.uniform(-4, 4, 1000)).astype(np.promote_types(dtype, "c8"))
    z = np.concatenate([as_complex(re, im), as_complex(re, rng.permutation(im)), unit])
    z = z[np.isfinite(z) & ((abs(z.imag) < 3) | (name != "exp2"))]
    got, truth = ours(name, z), exact_complex(name, z)
    size = np.maximum(abs(truth.real), abs(truth.imag))
    for part in ("real", "imag"):
        errors = ulps(getattr(got, part), getattr(truth, part), size)
        errors[(getattr(got, part) == 0) & (getattr(truth, part) == 0)] = 0
        assert errors.max() <= 8, (z[errors.argmax()], got[errors.argmax()])
    assert_same_on_the_cpu(got, name, z)


@pytest.mark.simulated
@pytest.mark.parametrize("name", COMPLEX)
def test_complex_special_values_and_branch_cuts(name):
    sizes = np.array([0, 0.5, 1, 2, 4, np.inf])
    z = as_complex(*pairs(np.array([*sizes, *-sizes, np.nan])))
    got, truth = ours(name, z), exact_complex(name, z).astype("D")
    assert_same_on_the_cpu(got, name, z)
    # NumPy gives what its C library does, and older ones lose a part that a zero decides.
    if name in BESIDE_A_NAN:
        part, value = BESIDE_A_NAN[name]
        truth[np.isnan(z) & (getattr(z, part) == 0)] = value
    open_signs = {
        "sin": ("imag", ~np.isfinite(z.real)),
        "arcsin": ("imag", np.isnan(z.imag)),
        "arcsinh": ("real", np.isnan(z.real)),
    }
    if name in open_signs:  # which C does not specify
        part, where = open_signs[name]
        for values in (getattr(got, part), getattr(truth, part)):
            values[where] = abs(values[where])
    for part in ("real", "imag"):
        np.testing.assert_allclose(getattr(got, part), getattr(truth, part), 1e-14)
    # C leaves some signs open where a part is not finite.
    finite = np.isfinite(z) & np.isfinite(truth)
    wrong = (np.signbit(got.real) != np.signbit(truth.real)) | (
        np.signbit(got.imag) != np.signbit(truth.imag)
    )
    assert z[finite & wrong].tolist() == []
