"""DLPack and __cuda_array_interface__, with NumPy and with ourselves."""

import gc
import sys
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from samples import BFLOAT16, FLOAT8, NUMBERS, sample
from support import NUMPY_HAS_DLPACK_1, assert_same_bits

import gpuprim as gp

needs_dlpack_1 = pytest.mark.skipif(not NUMPY_HAS_DLPACK_1, reason="needs NumPy 2.1")


class Foreign:
    """Hides a DeviceArray behind DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


class Legacy(Foreign):
    def __init__(self, array):
        super().__init__(array)
        self.__dlpack__ = lambda stream=None: array.__dlpack__(stream=stream)


def with_interface(array, **changes):
    return SimpleNamespace(
        owner=array, __cuda_array_interface__=array.__cuda_array_interface__ | changes
    )


@pytest.mark.parametrize("dtype", [dtype for dtype in NUMBERS if dtype != BFLOAT16], ids=str)
def test_with_numpy(dtype):
    host = sample((6, 8), dtype)[:: -2 if NUMPY_HAS_DLPACK_1 else 2, 1:].T
    resident = gp.from_dlpack(host)
    back = np.from_dlpack(resident)
    assert (resident.device, back.strides, back.ctypes.data) == (
        "cpu",
        host.strides,
        host.ctypes.data,
    )
    assert_same_bits(back, host)


@pytest.mark.parametrize("dtype", NUMBERS + FLOAT8, ids=str)
@pytest.mark.parametrize("wrap", [Foreign, Legacy, lambda array: array.__dlpack__()])
def test_round_trip_shares_memory(engine, dtype, wrap):
    for shape in [(), (0, 3), (4, 5)]:
        values, resident = np.asarray(sample(shape, dtype)), gp.zeros(shape, dtype).T
        shared = gp.from_dlpack(wrap(resident))
        resident[...] = values.T
        assert shared.device == engine
        assert_same_bits(shared, values.T)


def test_read_only_stays_so(engine):
    frozen = gp.from_dlpack(Legacy(gp.arange(3)))
    for array in (frozen, frozen[1:], gp.from_dlpack(Foreign(frozen))):
        with pytest.raises(ValueError, match="read-only"):
            array += 1
    with pytest.raises(BufferError, match="read-only"):
        frozen.__dlpack__()


@needs_dlpack_1
def test_read_only_stays_so_with_numpy():
    assert not np.from_dlpack(gp.from_dlpack(np.broadcast_to(1, 3))).flags.writeable


def test_the_lender_lives_as_long_as_it_is_needed():
    host = np.arange(5)
    alive = weakref.ref(host)
    view = np.from_dlpack(gp.from_dlpack(host)[1:])
    unused = gp.from_dlpack(host).__dlpack__(max_version=(1, 0))
    del host
    assert view.tolist() == [1, 2, 3, 4]
    del view
    assert alive() is not None
    del unused
    assert alive() is None


def test_copies_on_request(engine):
    resident = gp.arange(3)
    copied = gp.from_dlpack(resident.__dlpack__(max_version=(1, 0), copy=True))
    resident += 1
    assert copied.to_numpy().tolist() == [0, 1, 2]


@needs_dlpack_1
def test_copies_to_numpy_on_request(engine):
    resident = gp.arange(3)
    on_host = np.from_dlpack(resident, device="cpu", copy=True)
    resident += 1
    assert on_host.tolist() == [0, 1, 2]


def test_what_dlpack_cannot_do(engine):
    resident = gp.arange(8)
    for array, options, message in [
        (resident.view("M8[s]"), {}, "datetime64"),
        (resident.view("u1")[:63].reshape(7, 9)[:, :8].view("i8"), {}, "strides"),
        (resident, {"dl_device": (10, 0)}, "device"),
    ]:
        with pytest.raises(BufferError, match=message):
            array.__dlpack__(**options)
    with pytest.raises(ValueError, match="stream"):
        resident.__dlpack__(stream=0)
    capsule = resident.__dlpack__()
    gp.from_dlpack(capsule)
    for unusable in (capsule, [1, 2]):
        with pytest.raises(TypeError, match="unused DLPack capsule"):
            gp.from_dlpack(unusable)


def test_a_host_array_with_dlpack_gives_a_host_result(engine):
    class Column(Foreign):
        def __array__(self, dtype=None, copy=None):
            return np.arange(3)

    assert type(gp.cumsum(Column(np.arange(3)))) is np.ndarray
    assert not hasattr(gp.arange(3, device="cpu"), "__cuda_array_interface__")


@pytest.mark.gpu
@pytest.mark.parametrize("wrap", [Foreign, with_interface])
def test_gpu_arrays_are_operands(wrap, monkeypatch):
    monkeypatch.delitem(sys.modules, "torch", raising=False)  # or reversed views are not exported
    values = sample((30, 40), "f4")
    view = gp.to_device(values, "cuda")[::-1, ::2]
    out = wrap(result := gp.empty((30, 20), "f4", device="cuda"))
    before = gp.stats()["bytes_to_device"]
    assert gp.cumsum(wrap(view), 0, out=out) is out
    assert_same_bits(result, gp.cumsum(values[::-1, ::2], 0, device="cpu"))
    assert_same_bits(view + wrap(view), 2 * values[::-1, ::2])
    assert_same_bits(gp.sum(wrap(view[:0])), np.float32(0))
    gp.to_device(wrap(view), "cuda")[...] = 0
    assert (gp.stats()["bytes_to_device"], bool(view.any())) == (before, False)


@pytest.mark.gpu
def test_the_interface():
    with gp.Stream(device="cuda") as stream:
        resident = gp.zeros((2, 3), "i2", device="cuda")
    interface = resident.T.__cuda_array_interface__
    assert interface == {
        "version": 3,
        "shape": (3, 2),
        "strides": (2, 6),
        "typestr": "<i2",
        "data": (interface["data"][0], False),
        "stream": stream.handle,
    }
    assert gp.zeros(1, device="cuda").__cuda_array_interface__["stream"] == 1
    assert not hasattr(resident.view(BFLOAT16), "__cuda_array_interface__")


@pytest.mark.gpu
def test_a_bad_interface():
    resident, host = gp.arange(4, device="cuda"), np.arange(4)
    address = resident.__cuda_array_interface__["data"][0]
    for changes, error, message in [
        ({"data": (host.ctypes.data, False)}, ValueError, "not GPU memory"),
        ({"data": (address, True)}, ValueError, "read-only"),
        ({"stream": 0}, ValueError, "stream 0"),
        ({"strides": (8, 8)}, ValueError, "strides"),
        ({"mask": resident}, TypeError, "mask"),
        ({"typestr": ">i8"}, TypeError, "byte order"),
        ({"typestr": "|V8"}, TypeError, "V8"),
    ]:
        with pytest.raises(error, match=message):
            gp.cumsum(host, out=with_interface(resident, **changes))
    assert int(resident.sum()) == 6


@pytest.mark.gpu
def test_borrowed_and_lent_memory_comes_back():
    gc.collect()
    gp.release_memory()
    before = gp.stats()["device_bytes"]
    for wrap in (Foreign, with_interface):
        with gp.Stream(device="cuda"):
            gp.sum(wrap(gp.ones(2**20, device="cuda")))
    gp.release_memory()
    assert gp.stats()["device_bytes"] == before
    for _ in range(200):
        with_interface(gp.ones(2**20, device="cuda"))
    assert gp.stats()["device_bytes"] - before < 300 * 2**20
    gp.release_memory()


@pytest.mark.simulated
@pytest.mark.gpu
def test_every_operand_of_a_call_is_kept_until_its_work_is_done():
    lenders = [with_interface(gp.full(1000, value, device="cuda")) for value in (1, 0, 5)]
    for lender in lenders:
        lender.witness = np.empty(0)
    witnesses = [weakref.ref(lender.witness) for lender in lenders]
    result = gp.clip(*lenders)
    del lenders, lender
    assert [witness() is None for witness in witnesses] == [False] * 3
    assert (result.to_numpy() == 1).all()
    assert [witness() is None for witness in witnesses] == [True] * 3


@pytest.mark.simulated
@pytest.mark.gpu
def test_a_published_stream_lives_as_long_as_its_array():
    with gp.Stream(device="cuda"):
        resident = gp.ones(3, device="cuda")
    published = with_interface(resident)
    resident += 1
    assert float(gp.sum(published)) == 6


@pytest.mark.gpu
def test_a_misaligned_view_is_not_exported():
    view = gp.zeros(32, "u1", device="cuda")[1:17].view("f8")
    with pytest.raises(BufferError, match="misaligned"):
        view.__dlpack__()
    assert not hasattr(view, "__cuda_array_interface__")
