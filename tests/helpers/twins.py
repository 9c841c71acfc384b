"""Runs one call with NumPy, with gpuprim on host arrays, and with NumPy on device arrays."""

import numpy as np
import pytest
from hypothesis import strategies as st
from samples import LAYOUTS, sample
from support import assert_same_bits, device_view

import gpuprim as gp

# DLPack carries these, so `device_view` can give them any layout.
PLAIN = ["?", "i1", "u2", "f2", "i4", "f4", "f8", "c8", "c16"]
shapes = st.lists(st.sampled_from([0, 1, 1, 2, 2, 3, 3, 5]), max_size=4).map(tuple)
axis = st.integers(-4, 4)
axes = axis | st.lists(axis, max_size=3).map(tuple)


@st.composite
def arrays(draw, shapes=shapes, dtypes=PLAIN):
    values = sample(draw(shapes), draw(st.sampled_from(dtypes)), draw(st.integers(0, 99)))
    layouts = [name for name in LAYOUTS if not name.startswith(("swapped", "misaligned"))]
    return LAYOUTS[draw(st.sampled_from(layouts))](np.asarray(values))


def listed(result):
    return list(result) if isinstance(result, list | tuple) else [result]


def check_twin(call, *hosts, makes_device_arrays=False):
    """`call(xp, *arrays)` must give NumPy's bits or raise its error. Gives, for each result,
    NumPy's and ours on the device, and then the device's inputs."""
    residents = [device_view(host) for host in hosts]
    try:
        wanted = listed(call(np, *hosts))
    except (ValueError, TypeError, IndexError) as error:
        kind = next(base for base in (ValueError, TypeError, IndexError) if isinstance(error, base))
        for given in (hosts, residents):
            with pytest.raises(kind):
                call(gp, *given)
        return [], residents
    downloaded = gp.stats()["bytes_to_host"]
    on_device = listed(call(np if hosts else gp, *residents))
    assert gp.stats()["bytes_to_host"] - downloaded < 32
    for theirs, on_host, ours in zip(wanted, listed(call(gp, *hosts)), on_device, strict=True):
        assert isinstance(on_host, gp.DeviceArray) == makes_device_arrays
        assert ours.device == gp.get_device()
        assert_same_bits(on_host, theirs)
        assert_same_bits(ours, theirs)
    return list(zip(wanted, on_device, strict=True)), residents
