"""The shape functions are views exactly where NumPy's are, and the rest copy as NumPy does."""

import itertools
import math

import numpy as np
import pytest
import twins
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from samples import BFLOAT16, FLOAT8, TIMES, sample
from support import assert_same_bits
from twins import arrays, axes, axis, check_twin

import gpuprim as gp
from gpuprim import _core

pytestmark = pytest.mark.usefixtures("engine")
fewer = settings(max_examples=settings().max_examples * 2 // 5)

sizes = st.lists(st.sampled_from([-1, 1, 1, 2, 3, 6]), max_size=4).map(tuple)
cuts = st.integers(1, 3) | st.lists(st.integers(-3, 6), max_size=3)
VIEWS = {
    "reshape": (sizes | st.just(-1), st.sampled_from("CFA")),
    "ravel": (st.sampled_from("CFAK"),),
    "transpose": (st.none() | st.permutations(range(3)),),
    "matrix_transpose": (),
    "swapaxes": (axis, axis),
    "moveaxis": (axes, axes),
    "expand_dims": (axes,),
    "squeeze": (st.none() | axes,),
    "atleast_1d": (),
    "atleast_2d": (),
    "flip": (st.none() | axes,),
    "diagonal": (axis, st.integers(0, 2), st.integers(-2, 1)),
    "broadcast_to": (twins.shapes,),
    "real": (),
    "imag": (),
    "split": (cuts, axis),
    "array_split": (cuts, axis),
    "copy": (st.sampled_from("CFAK"),),
}


def check_view(call, host):
    pairs, (resident,) = check_twin(call, host)
    for theirs, ours in pairs:
        if theirs.size == 0 or isinstance(theirs, np.generic):
            continue
        is_view = np.shares_memory(theirs, host)
        assert bool(_core.aliasing(ours, resident)) == is_view
        if is_view or theirs.flags.writeable:
            matters = np.greater(ours.shape, 1)
            assert (np.equal(ours.strides, theirs.strides) | ~matters).all()
        if theirs.flags.writeable:
            ours[...] = 1
        else:
            with pytest.raises(ValueError, match="read-only"):
                ours[...] = 1


@pytest.mark.parametrize("name", VIEWS)
@fewer
@given(host=arrays(), data=st.data())
def test_views(name, host, data):
    arguments = [data.draw(strategy) for strategy in VIEWS[name]]
    check_view(lambda xp, a: getattr(xp, name)(a, *arguments), host)


@pytest.mark.parametrize("order", "CFAK")
def test_flattening_a_broadcast(order):
    for shape, turn in itertools.product(
        itertools.product([1, 2], [1, 3], [1, 2], [1, 2]),
        [(0, 1, 2, 3), (3, 2, 1, 0), (2, 0, 3, 1)],
    ):
        host = np.arange(math.prod(shape)).reshape(shape)
        theirs, ours = (
            np.broadcast_to(a, (2, 3, 2, 2)).transpose(turn) for a in (host, gp.to_device(host))
        )
        for flat in gp.ravel(theirs, order), ours.ravel(order), ours.flatten(order):
            assert_same_bits(flat, theirs.ravel(order))


def test_padding_with_a_time_as_text():
    days = np.array(["2020-01-01"], "M8[D]")
    check_twin(lambda xp, a: xp.pad(a.view("M8[D]"), 1, constant_values="NaT"), days.view("i8"))


@fewer
@given(arrays(), st.integers(0, 3), axis)
def test_sliding_windows(host, window, axis):
    check_view(lambda xp, a: xp.lib.stride_tricks.sliding_window_view(a, window, axis), host)


@fewer
@given(arrays(), arrays())
def test_broadcast_arrays(a, b):
    check_twin(lambda xp, a, b: xp.broadcast_arrays(a, b), a, b)


counts = st.integers(-1, 3)
widths = (
    counts | st.tuples(counts, counts) | st.lists(st.tuples(counts, counts), min_size=1, max_size=3)
)
COPIES = {
    "roll": (st.integers(-7, 7) | st.tuples(axis, axis), st.none() | axes),
    "tile": (counts | st.lists(st.integers(0, 3), max_size=4).map(tuple),),
    "pad": (widths, st.sampled_from(["constant", "edge"])),
    "diag": (axis,),
}


@pytest.mark.parametrize("name", COPIES)
@given(host=arrays(), data=st.data())
def test_copies(name, host, data):
    arguments = [data.draw(strategy) for strategy in COPIES[name]]
    # NumPy takes that count as a size to work out, and trips over no axes of a 0-d array.
    assume((name, host.size, arguments) != ("tile", 0, [-1]))
    assume((name, host.ndim, arguments[-1]) != ("roll", 0, ()))
    pairs, (resident,) = check_twin(lambda xp, a: getattr(xp, name)(a, *arguments), host)
    assert name == "diag" or not any(_core.aliasing(ours, resident) for _, ours in pairs)


@pytest.mark.simulated
def test_borders_of_given_values():
    values = sample((2, 3, 2), "i2")
    for constants in (7, (1, 2), [(1, 2), (3, 4), (5, 6)]):
        check_twin(lambda xp, a, c=constants: xp.pad(a, (1, 2), constant_values=c), values)
    resident = gp.to_device(values)
    padded = gp.pad(resident, {-1: (0, 1)}, constant_values=resident.max())
    assert_same_bits(padded, np.pad(values, [(0, 0), (0, 0), (0, 1)], constant_values=values.max()))
    with pytest.raises(ValueError, match="'constant' or 'edge'"):
        np.pad(resident, 1, "median")


@pytest.mark.parametrize("dtype", [BFLOAT16, *FLOAT8, *TIMES], ids=str)
def test_other_dtypes(dtype):
    values = sample((3, 4), dtype)
    for call in (
        lambda a: np.flip(a, 1),
        lambda a: np.roll(a, (1, 2), (0, 1)),
        lambda a: np.tile(a, 2),
        lambda a: np.pad(a, 1, "edge"),
        lambda a: np.stack([a, a], -1),
        lambda a: np.tril(a),
    ):
        assert_same_bits(call(gp.to_device(values)), call(values))


def test_reshape_copies_only_as_asked():
    resident = gp.arange(6).reshape(2, 3)
    assert _core.aliasing(resident.reshape(6, copy=False), resident)
    assert not _core.aliasing(gp.reshape(resident, 6, copy=True), resident)
    assert resident.reshape(3, 2, order="F").tolist() == [[0, 4], [3, 2], [1, 5]]
    for array in (resident, resident.to_numpy()):
        with pytest.raises(ValueError, match="only a copy"):
            gp.reshape(array.T, 6, copy=False)


def test_unstack():
    resident = gp.arange(6).reshape(2, 3)
    columns = gp.unstack(resident, axis=-1)
    columns[1][...] = -1
    assert [column.tolist() for column in columns] == [[0, 3], [-1, -1], [2, 5]]
    assert resident.tolist() == [[0, -1, 2], [3, -1, 5]]
    with pytest.raises(ValueError, match="0-d"):
        gp.unstack(resident.sum())


def test_nothing_is_a_view_of_a_scalar():
    total = gp.arange(4).sum()
    for view in (gp.expand_dims(total, 0), gp.atleast_2d(total), gp.asarray(total)):
        view[...] = 0
    assert total == 6


def test_a_view_keeps_its_memory_alive():
    view = gp.flip(gp.arange(1000))
    gp.zeros(1000, int)
    assert view.tolist() == list(range(999, -1, -1))


def test_an_outline_cannot_lead_out_of_its_array():
    whole = gp.arange(10)
    with pytest.raises(ValueError, match="beyond"):
        _core.view_in_outline(whole[:5], _core.outline(whole))


def test_attributes_and_methods():
    host = sample((2, 1, 3), "c8")
    resident = gp.to_device(host)
    for array in (host, resident):
        array.real = 2
        array.imag[0] = 3
        array[1, :, :1].fill(1j)
    for call in (
        lambda a: a.mT,
        lambda a: a.squeeze(),
        lambda a: a.swapaxes(0, 2),
        lambda a: a.flatten("F"),
        lambda a: a.T.ravel("K"),
        lambda a: a.diagonal(0, 0, 2),
        lambda a: a.real.trace(0, 0, 2),
        lambda a: a[0, 0, 0].imag,
    ):
        assert_same_bits(call(resident).to_numpy(), call(host))
    assert resident.tolist() == host.tolist()
    assert not _core.aliasing(resident.flatten(), resident)
    with pytest.raises(TypeError, match="no imaginary"):
        resident.real.imag = 1
    with pytest.raises(ValueError, match="single value"):
        resident.fill([1, 2, 3])
