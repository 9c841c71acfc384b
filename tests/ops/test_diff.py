import numpy as np
import pytest
from samples import BFLOAT16, LAYOUTS, NUMBERS, sample
from support import assert_same_bits, check, run_everywhere

import gpuprim as gp
from gpuprim._ops import _diff

pytestmark = pytest.mark.usefixtures("engine")


@pytest.mark.simulated
@pytest.mark.parametrize("dtype", [dtype for dtype in NUMBERS if dtype != BFLOAT16], ids=str)
def test_every_dtype(dtype):
    check("diff", sample((5, 70), dtype))
    check("diff", sample((5, 70), dtype), n=2, axis=0)


@pytest.mark.parametrize("piece", [5, 2**21])
def test_random_orders_and_ends(piece, monkeypatch):
    monkeypatch.setattr(_diff, "_HOST_PIECE", piece)
    rng = np.random.default_rng(0)
    for seed, layout in enumerate([*LAYOUTS.values()] * 6):
        shape = tuple(rng.integers(0, 9, rng.integers(1, 4)))
        axis, n = int(rng.integers(-len(shape), len(shape))), int(rng.integers(1, 5))
        options = {"n": n, "axis": axis}
        for name in ("prepend", "append"):
            sides = list(shape)
            sides[axis] = rng.integers(0, 4)
            options |= [{}, {name: 3}, {name: sample(sides, "f4", seed)}][rng.integers(3)]
        values = sample(shape, ["i2", "f4"][seed % 2], seed)
        values = layout(values) if values.size else values
        assert_same_bits(run_everywhere(gp.diff, values, **options), np.diff(values, **options))


def test_an_order_beyond_the_length_leaves_nothing():
    assert gp.diff([1, 2, 3], 10**9).shape == (0,)
    assert_same_bits(gp.diff([1, 2], 0), np.array([1, 2]))


def test_bad_arguments():
    for values, options in [(3, {}), ([1, 2], {"n": -1}), ([[1, 2]], {"prepend": [1]})]:
        with pytest.raises(ValueError, match=r"dimension|negative|extend"):
            gp.diff(values, **options)
    with pytest.raises(np.exceptions.AxisError):
        gp.diff([1, 2], axis=1)


@pytest.mark.simulated
@pytest.mark.parametrize("end", ["prepend", "append"])
def test_a_scalar_on_another_device_is_moved(end, engine):
    values, scalar = gp.asarray([1, 4]), gp.asarray(9, device="cpu")
    result = gp.diff(values, **{end: scalar})
    assert (result.device, result.tolist()) == (engine, np.diff([1, 4], **{end: 9}).tolist())
