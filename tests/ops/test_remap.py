"""pad, roll, tile, tril, eye, arange and linspace, each in one launch, against NumPy's."""

import numpy as np
import pytest
from samples import LAYOUTS, sample
from support import assert_same_bits, device_view

import gpuprim as gp

pytestmark = [pytest.mark.usefixtures("engine"), pytest.mark.simulated]


def check_in_one_launch(call, *hosts):
    wanted, residents = call(np, *hosts), [device_view(host) for host in hosts]
    before = gp.stats()["kernel_launches"]
    got = call(gp, *residents)
    assert gp.stats()["kernel_launches"] - before <= 1
    assert_same_bits(got, wanted)
    assert_same_bits(call(gp, *hosts), wanted)


CALLS = [
    lambda xp, a: xp.pad(a, 1),
    lambda xp, a: xp.pad(a, [(0, 3)] + [(0, 0)] * (a.ndim - 1), constant_values=7),
    lambda xp, a: xp.pad(a, [(2, 1)] + [(0, 0)] * (a.ndim - 1), "edge"),
    lambda xp, a: xp.pad(a, (1, 0), "edge"),
    lambda xp, a: xp.roll(a, -2, 0),
    lambda xp, a: xp.roll(a, (1, 2**40), (0, -1)),
    lambda xp, a: xp.tril(a, -1),
    lambda xp, a: xp.triu(a, 2),
]


@pytest.mark.parametrize("dtype", ["u1", "u2", "f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(61, 71), (2, 1) * 4], ids=str)
def test_each_size_of_element(shape, dtype):
    for call in (CALLS[3], CALLS[5], CALLS[6]):
        check_in_one_launch(call, sample(shape, dtype))


@pytest.mark.parametrize("layout", ["c", "fortran", "backward_stepped"])
@pytest.mark.parametrize("shape", [(1,), (9,), (40, 1), (1, 7), (33, 3), (2, 3, 2, 5)], ids=str)
def test_views_and_short_rows(shape, layout):
    for call in [*CALLS, lambda xp, a: xp.tile(a, (2, 3))]:
        check_in_one_launch(call, LAYOUTS[layout](sample(shape, "i2")))


def test_empty_arrays_and_far_diagonals():
    check_in_one_launch(lambda xp, a: xp.pad(a, (1, 0), constant_values=2), np.ones((0, 3)))
    x = sample((3, 4), "i4")
    for k in (-(2**70), -3, 4, 2**70):
        assert_same_bits(gp.tril(x, k), x * (k > 0))
        assert_same_bits(gp.triu(x, k), x * (k < 0))
        assert_same_bits(gp.eye(3, 4, k), np.zeros((3, 4)))


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "f4", "f8"])
def test_new_arrays(dtype):
    check_in_one_launch(lambda xp: xp.arange(3, 7000, 3, dtype))
    check_in_one_launch(lambda xp: xp.eye(5, 9, 2, dtype, "F"))
    check_in_one_launch(lambda xp: xp.zeros((5, 9), dtype))
    if dtype[0] == "f":
        check_in_one_launch(lambda xp: xp.arange(-0.0, 700, 0.3, dtype))
        check_in_one_launch(lambda xp: xp.linspace(0.1, -7, 2300, dtype=dtype))
        check_in_one_launch(lambda xp: xp.linspace(1, 2, 7, endpoint=False, dtype=dtype))


def test_a_sequence_that_is_converted_in_chunks():
    gp.configure(chunk_bytes=1024)
    assert_same_bits(gp.linspace(0, 3, 1001, dtype="f2"), np.linspace(0, 3, 1001, dtype="f2"))
    assert_same_bits(gp.arange(1, 500, 0.5, "f2"), np.arange(1, 500, 0.5, "f2"))


@pytest.mark.parametrize("shape", [(3, 16, 2), (700, 3, 2), (2, 1025, 2, 1)], ids=str)
def test_many_small_planes(shape):
    x = sample(shape, "f4")
    assert_same_bits(gp.tile(x, (2, 1), device="cpu"), np.tile(x, (2, 1)))
    assert_same_bits(gp.pad(x, 1, device="cpu"), np.pad(x, 1))


def test_large_zeros_in_memory_that_was_used():
    gp.ones(2**25 + 5, "u1", device="cpu")
    assert not gp.zeros(2**25 + 5, "u1", device="cpu").any()


@pytest.mark.parametrize("dtype", ["u1", "u2", "f8"])
def test_neighbours_that_move_together(dtype):
    whole = sample((5, 50), dtype)
    for x in (whole[:, :48].copy(), whole[:, :48], whole[:, 1:49], whole[:, :2].copy()):
        check_in_one_launch(lambda xp, a: xp.roll(a, 16, 1), x)
        check_in_one_launch(lambda xp, a: xp.roll(a, 1, 0), x)
        check_in_one_launch(lambda xp, a: xp.pad(a, [(1, 0), (4, 12)], constant_values=7), x)
        check_in_one_launch(lambda xp, a: xp.pad(a, [(2, 1), (0, 0)], "edge"), x)
        check_in_one_launch(lambda xp, a: xp.pad(a, 2, "edge"), x)


def test_a_large_border_of_short_rows():
    x, widths = sample((50, 4, 3), "u1")[::-1], [(1, 700), (9, 2), (0, 200)]
    wanted = np.pad(x, widths, constant_values=7)
    assert_same_bits(gp.pad(device_view(x), widths, constant_values=7), wanted)


def test_a_large_identity_matrix():
    assert_same_bits(gp.eye(1500, 1400, -3, "u1"), np.eye(1500, 1400, -3, "u1"))


@pytest.mark.parametrize("dtype", ["u1", "f2", "i4", "f8", "c16"])
def test_triangles_with_short_and_long_rows(dtype):
    for shape, k in [
        ((41, 6, 7), 0),
        ((2, 70, 3), -9),
        ((3, 255), 100),
        ((3, 256), 100),
        ((9, 1), -2),
    ]:
        x = sample(shape, dtype)
        for view in (x, x[..., ::-1], np.asfortranarray(x)):
            check_in_one_launch(lambda xp, a, k=k: xp.tril(a, k), view)
            check_in_one_launch(lambda xp, a, k=k: xp.triu(a, k), view)
