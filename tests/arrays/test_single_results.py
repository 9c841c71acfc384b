"""A function whose result has no dimensions gives a scalar that can be updated, as `sum` does."""

import numpy as np
import pytest

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

CALLS = {
    "median": lambda: gp.median(gp.ones((2, 3))),
    "median of axes": lambda: gp.median(gp.ones((2, 3)), (0, 1)),
    "median that keeps no dimensions": lambda: gp.median(gp.ones(()), keepdims=True),
    "nanquantile of nothing": lambda: gp.nanquantile(gp.ones(0), 0.5),
    "einsum": lambda: gp.einsum("i,i", gp.ones(3), gp.ones(3)),
    "the weight of an average": lambda: gp.average(gp.ones(3), returned=True)[1],
    "round": lambda: gp.round(gp.ones((), "c8"), 1),
    "isclose": lambda: gp.isclose(gp.ones((), "i4"), gp.ones((), "i4")),
    "nan_to_num": lambda: gp.nan_to_num(gp.ones((), "i4")),
    "unravel_index": lambda: gp.unravel_index(gp.ones((), "i8"), (2, 3))[0],
    "a sum of durations": lambda: gp.sum(gp.to_device(np.ones(3, "m8[s]"))),
    "comparing with None": lambda: gp.ones(()) == None,  # noqa: E711
}


@pytest.mark.parametrize("name", CALLS)
def test_it_is_a_scalar_that_takes_a_write(name):
    result = CALLS[name]()
    assert result._is_scalar
    result[...] = wanted = np.ones((), result.dtype)
    assert result.to_numpy() == wanted
