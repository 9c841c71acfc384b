"""Every function that takes an operator knows it by the same names."""

import numpy as np
import pytest
from support import assert_same_bits

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

KEYS, VALUES = np.array([1, 1, 0, 0, 0]), np.array([3, 5, 2, 7, 4])


def reduced_at(op):
    gp.reduce_at(totals := np.full(2, 4), KEYS, VALUES, op)
    return totals


CALLS = {
    "reduce": lambda op: gp.reduce(VALUES, op),
    "scan": lambda op: gp.scan(VALUES, op),
    "segmented_reduce": lambda op: gp.segmented_reduce(VALUES, [0, 2, 5], op),
    "segmented_scan": lambda op: gp.segmented_scan(VALUES, [0, 2, 5], op),
    "reduce_by_key": lambda op: gp.reduce_by_key(KEYS, VALUES, op)[1],
    "group_scan": lambda op: gp.group_scan(KEYS, VALUES, op),
    "group_reduce": lambda op: gp.group_reduce(KEYS, VALUES, op)[1],
    "reduce_at": reduced_at,
}


@pytest.mark.parametrize("name", CALLS)
def test_synonyms(name):
    synonyms = [("sum", "add", np.add), ("min", np.minimum), ("max", np.maximum)]
    if name not in ("group_reduce", "reduce_at"):
        synonyms.append(("prod", "mul", np.multiply))
    for first, *others in synonyms:
        for other in others:
            assert_same_bits(CALLS[name](other), CALLS[name](first))


@pytest.mark.parametrize(
    ("op", "wanted"), [("mean", [4, 13 / 3]), ("argmin", [0, 2]), ("argmax", [1, 3])]
)
def test_reductions_that_have_no_scan(op, wanted):
    assert_same_bits(CALLS["reduce"](op), getattr(np, op)(VALUES))
    assert_same_bits(CALLS["segmented_reduce"](op), wanted)
    assert_same_bits(CALLS["group_reduce"](op), wanted[::-1])
    for keys, values in [
        (KEYS, VALUES),
        (KEYS, gp.to_device(VALUES)),
        (gp.to_device(KEYS), VALUES),
    ]:
        (firsts, _), totals = gp.reduce_by_key((keys, -keys), values, op)
        assert type(firsts) is type(totals)
        assert_same_bits(firsts, [1, 0])
        assert_same_bits(totals, wanted)
    with pytest.raises(ValueError, match="differ in length"):
        gp.reduce_by_key(KEYS[1:], VALUES, op)
    with pytest.raises(ValueError, match="op must be one of"):
        CALLS["segmented_scan"](op)
