import itertools

import numpy as np
import pytest
import twins
from hypothesis import given
from hypothesis import strategies as st
from samples import BFLOAT16, LAYOUTS, sample
from support import assert_same_bits, device_view, simulated
from twins import arrays, check_twin

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")


@st.composite
def parts_and_axis(draw):
    """Mostly parts that fit together, and mostly of one dtype."""
    shape, axis = draw(twins.shapes), draw(st.integers(-3, 2))
    dtypes = draw(st.lists(st.sampled_from(twins.PLAIN), min_size=1, max_size=2))
    along = axis % max(len(shape), 1)
    fitting = st.integers(0, 9).map(lambda n: (*shape[:along], n, *shape[along + 1 :]))
    shapes = st.one_of(fitting, fitting, st.just(shape))
    return draw(st.lists(arrays(shapes, dtypes), min_size=1, max_size=4)), axis


@given(parts_and_axis(), st.booleans())
def test_concat(case, flattens):
    parts, axis = case
    check_twin(lambda xp, *a: xp.concatenate(a, None if flattens else axis), *parts)


@given(
    twins.shapes.flatmap(lambda s: st.lists(arrays(st.just(s)), min_size=1, max_size=3)), twins.axis
)
def test_stack(parts, axis):
    check_twin(lambda xp, *a: xp.stack(a, axis), *parts)
    for name in ("hstack", "vstack", "column_stack"):
        check_twin(lambda xp, *a, name=name: getattr(xp, name)(a), *parts)
    check_twin(lambda xp, a, b: xp.append(a, b), parts[0], parts[-1])


def check_on_device(parts, axis):
    assert_same_bits(gp.concat([gp.to_device(p) for p in parts], axis), np.concatenate(parts, axis))


@pytest.mark.parametrize("dtype", [simulated(code) for code in ("u1", "u2", "f4", "f8", "c16")])
def test_rows_of_any_width(dtype):
    """Tiles that lie within one part, span parts, and span rows."""
    for rows, widths in [
        (1, (4101, 3, 999)),
        (3, (1201, 700)),
        (2, (5, 8201)),
        (1500, (1, 2, 1)),
        (7, (16, 48)),
    ]:
        check_on_device([sample((rows, width), dtype, width) for width in widths], 1)


@pytest.mark.simulated
@pytest.mark.parametrize("rows", [1, 3])
def test_many_parts_take_few_launches(rows):
    whole = sample((rows, 900), "i2")
    cuts = np.sort(np.random.default_rng(0).integers(0, 900, 299))
    parts = gp.split(gp.to_device(whole), cuts, 1)[::-1]
    before = gp.stats()["kernel_launches"]
    joined = gp.concat(parts, 1)
    assert gp.stats()["kernel_launches"] - before <= 3
    assert_same_bits(joined, np.concatenate(np.split(whole, cuts, 1)[::-1], 1))


@pytest.mark.simulated
def test_parts_wider_than_a_band():
    parts = [gp.to_device(sample((2, width), "f4", width)) for width in (1500, 1, 1100)]
    wanted = np.concatenate([part.to_numpy() for part in parts], 1)
    gp.configure(chunk_bytes=4096)
    assert_same_bits(gp.concat(parts, 1), wanted)


@pytest.mark.simulated
def test_parts_of_every_kind_together():
    hosts = [sample((4, 3), dtype, k) for k, dtype in enumerate(["f4", "i2", "f4", "f4", "f4"])]
    parts = [
        *map(gp.to_device, hosts[:3]),
        LAYOUTS["swapped"](hosts[3]),
        gp.to_device(hosts[4].T).T,
    ]
    for axis in (0, 1):
        assert_same_bits(gp.concat(parts + parts, axis), np.concatenate(hosts + hosts, axis))


@pytest.mark.simulated
@pytest.mark.parametrize("layout", ["backward_stepped", "rolled", "padded"])
def test_views_that_are_alike_share_a_copy(layout):
    hosts = [LAYOUTS[layout](sample((3, 4, 5), "i2", seed)) for seed in range(3)]
    first, second, third = map(device_view, hosts)
    for join, axis in itertools.product(["concatenate", "stack"], range(3)):
        ours, theirs = getattr(gp, join), getattr(np, join)
        before = gp.stats()["kernel_launches"]
        pair = ours([second, first], axis)
        assert gp.stats()["kernel_launches"] - before <= 1
        assert_same_bits(pair, theirs(hosts[1::-1], axis))
        mixed = ours([first, first, first, third, second.copy(), second], axis)
        assert_same_bits(mixed, theirs([hosts[k] for k in (0, 0, 0, 2, 1, 1)], axis))
    assert_same_bits(gp.stack(list(first), 1), np.stack(list(hosts[0]), 1))


def test_long_rows():
    check_on_device([sample((2, width), "f4", width) for width in (70001, 33, 40000)], 1)


def test_host_arrays_stay_on_the_host():
    before = gp.stats()["bytes_to_device"]
    joined = gp.concat([np.ones((2, 3), order="F"), np.zeros((4, 3), order="F")])
    assert (joined.flags.f_contiguous, joined.sum()) == (True, 6)
    assert gp.stats()["bytes_to_device"] == before


def test_scalars_are_stacked_on_the_device(engine):
    values = gp.arange(5)
    for joined in (np.stack([values.min(), values.max()]), gp.asarray([values.min(), 4])):
        assert (joined.device, joined.tolist()) == (engine, [0, 4])


def test_dtypes_and_out():
    values = gp.arange(4)
    assert gp.concat([values.astype(BFLOAT16), np.int8([1])]).dtype == BFLOAT16
    assert_same_bits(
        gp.concat([values, [2.5]], dtype="i1", casting="unsafe"), np.int8([0, 1, 2, 3, 2])
    )
    assert gp.concat([values[2:], values[:2]], out=values) is values
    assert values.tolist() == [2, 3, 0, 1]


@pytest.mark.parametrize(
    ("error", "call"),
    [
        (ValueError, lambda xp, a, out: xp.concatenate([], out=out)),
        (ValueError, lambda xp, a, out: xp.concatenate([a, a[None]], out=out)),
        (ValueError, lambda xp, a, out: xp.concatenate([a, a, a], out=out)),
        (ValueError, lambda xp, a, out: xp.stack([a, a[:1]], out=out)),
        (np.exceptions.AxisError, lambda xp, a, out: xp.concatenate([a, a], 1, out)),
        (TypeError, lambda xp, a, out: xp.concatenate([a, a * 0.5], out=out)),
        (TypeError, lambda xp, a, out: xp.concatenate([a, a], out=out, dtype=int)),
        (TypeError, lambda xp, a, out: xp.concatenate(iter([a, a]), out=out)),
    ],
)
def test_errors_leave_out_as_it_was(error, call):
    for xp in (np, gp):
        out = xp.zeros(4, int)
        with pytest.raises(error):
            call(xp, xp.ones(2, int), out)
    assert not out.any()


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("join", ["concatenate", "stack"])
def test_into_a_host_array_of_any_layout(layout, join):
    parts = [LAYOUTS["fortran"](sample((3, 4), dtype)) for dtype in ("i2", "f4")]
    wanted = getattr(np, join)(parts, 1)
    out = LAYOUTS[layout](np.zeros_like(wanted))
    with pytest.raises(ValueError, match="shape"):
        getattr(gp, join)(parts[:1], 1, out)
    assert not out.any()
    assert getattr(gp, join)(parts, 1, out) is out
    assert out.tolist() == wanted.tolist()
