"""Reductions of views whose axes are several dimensions each, which a GPU reads in place."""

import numpy as np
import pytest
from samples import sample
from support import assert_same_bits, check, device_view, simulated

import gpuprim as gp

pytestmark = pytest.mark.usefixtures("engine")

# Rows of 16 can be loaded as vectors, unless they are cut.
VIEWS = {
    "axes apart": (lambda x: x, [(0, 2), (1, 3), (0, 2, 3)]),
    "cropped": (lambda x: x[:, 1:-1, 1:-1, 1:-1], [0, 1, 3, (1, 2, 3), (0, 3)]),
    "cropped by vectors": (lambda x: x[:, 1:, :, :8], [None, 0, 3]),
    "reversed and stepped": (lambda x: x[::-1, :, ::2, ::-1], [0, (0, 1), (2, 3)]),
    "broadcast": (lambda x: np.broadcast_to(x[:, :1, :, :], x.shape), [None, 0, 1, 2]),
}


def launches(function, *arrays, **options):
    before = gp.stats()["kernel_launches"]
    result = function(*arrays, **options)
    return result, gp.stats()["kernel_launches"] - before


@pytest.mark.parametrize("view", VIEWS)
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        simulated("sum", "f4"),
        simulated("max", "i1"),
        ("sum", "f2"),
        ("var", "f8"),
        ("sum", "c16"),
        ("nanmean", "f4"),
    ],
)
def test_the_bits_of_the_cpu_with_no_copy(name, dtype, view):
    cut, all_axes = VIEWS[view]
    host = cut(sample((3, 5, 7, 16), dtype))
    for axes in all_axes:
        got, count = launches(getattr(gp, name), device_view(host), axis=axes)
        assert_same_bits(got, check(name, host, axis=axes))
        assert count <= 1


@pytest.mark.simulated
@pytest.mark.parametrize("axis", [None, 0, 2])
def test_positions_count_in_the_views_own_order(axis):
    host = sample((9, 11, 13), "f4").transpose(1, 0, 2)[1:, :, 2:]
    assert_same_bits(gp.argmin(device_view(host), axis), np.argmin(host, axis))


@pytest.mark.simulated
def test_each_operand_has_its_own_view():
    x, y = sample((6, 9, 35), "f4")[:, 1:, 2:], sample((6, 8, 33), "f4")
    mask = sample((6, 1, 33), "?")
    for first, second in [(x, y), (y, x)]:
        got = gp.vecdot(device_view(first), device_view(second), axis=0)
        assert_same_bits(got, gp.vecdot(first, second, axis=0, device="cpu"))
    for axes in [None, 0, (0, 2)]:
        got = gp.sum(device_view(x), axes, where=gp.to_device(mask))
        assert_same_bits(got, gp.sum(x, axes, where=mask, device="cpu"))


@pytest.mark.parametrize("axes", [simulated(0), 1, 2, None, (0, 2)], ids=str)
def test_a_large_cropped_array(axes):
    host = sample((21, 203, 261), "i4")[1:, 1:-1, 1:-1]
    assert_same_bits(gp.max(device_view(host), axes), host.max(axes))


@pytest.mark.simulated
@pytest.mark.parametrize("axes", [0, 2, (0, 2)], ids=str)
def test_chunks_that_start_inside_a_row(axes):
    host = sample((12, 21, 35), "f4")[:, 1:-1, 1:-1]
    wanted = gp.sum(host, axes, device="cpu")
    out = np.empty_like(wanted)  # which a GPU fills a chunk at a time
    previous = gp.configure(chunk_bytes=4096)
    try:
        gp.sum(device_view(host), axes, out=out)
    finally:
        gp.configure(**previous)
    assert_same_bits(out, wanted)
