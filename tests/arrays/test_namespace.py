"""The module as a namespace of the array API standard."""

import numpy as np
import pytest
from samples import BFLOAT16
from support import assert_same_bits, run_script

import gpuprim as gp


def test_an_array_names_its_namespace():
    resident = gp.arange(2)
    assert (
        resident.__array_namespace__() is resident.__array_namespace__(api_version="2023.12") is gp
    )
    assert (gp.__array_api_version__, gp.float32, gp.bool) == ("2025.12", np.float32, np.bool)
    with pytest.raises(ValueError, match="api_version"):
        resident.__array_namespace__(api_version="2020.10")


def test_inspection(engine):
    info = gp.__array_namespace_info__()
    assert (info.default_device(), info.devices()) == (engine, tuple(gp.devices()))
    with gp.use_device("auto"):
        assert info.default_device() == gp.empty(0).device
    assert list(info.dtypes(kind=("bool", "complex floating"))) == [
        "bool",
        "complex64",
        "complex128",
    ]
    assert info.default_dtypes()["integral"] == gp.asarray(1).dtype
    assert gp.empty((1,) * info.capabilities()["max dimensions"]).size == 1
    with pytest.raises(ValueError, match="device"):
        info.dtypes(device="tpu")


def test_questions_about_dtypes():
    resident = gp.ones(2, gp.complex64)
    assert (gp.finfo(resident).dtype, gp.finfo(BFLOAT16).eps) == (np.float32, 2**-7)
    assert gp.iinfo(gp.ones(1, gp.uint8)).max == 255
    assert (np.can_cast(resident, "c16"), np.can_cast(resident, "f8")) == (True, False)
    assert np.result_type(resident, 1.0, "i2") == gp.complex64
    assert gp.result_type(BFLOAT16, gp.int8, 1.5) == BFLOAT16
    assert gp.isdtype(BFLOAT16, "real floating")
    assert not gp.isdtype(BFLOAT16, ("integral", gp.float16))
    for error, call in [
        (ValueError, lambda: gp.finfo(gp.int8)),
        (ValueError, lambda: gp.isdtype(gp.int8, "whole")),
        (TypeError, lambda: gp.isdtype("i1", "integral")),
    ]:
        with pytest.raises(error):
            call()


def test_rarely_used_parts_load_when_asked_for():
    code = """
        import sys
        late = ("gpuprim._jit", "gpuprim.codec", "gpuprim.testing", "gpuprim.random", "gpuprim.lib")
        gp.reduce([1, 2], "add")
        assert not set(late) & set(sys.modules)
        assert set(gp.__all__) <= set(dir(gp)) and not hasattr(gp, "linalg")
        assert all(hasattr(gp, name) for name in gp.__all__)
    """
    run_script(code)


@pytest.mark.gpu
@pytest.mark.simulated
@pytest.mark.parametrize(("here", "there"), [("cpu", "cuda:0"), ("cuda:0", "cpu")])
class TestTwoDevices:
    def test_device_moves_the_data(self, here, there):
        values = gp.ones(3, device=here)
        for moved in (
            gp.asarray(values, device=there),
            gp.astype(values, float, copy=False, device=there),
            gp.from_dlpack(values, device=there),
            gp.ones_like(values, device=there),
            values.to_device(there),
            values.to_device(there, stream=gp.Stream(device="cuda:0")),
        ):
            assert (moved.device, moved.tolist()) == (there, [1, 1, 1])
        for function in (gp.asarray, gp.from_dlpack):
            with pytest.raises(ValueError, match="copy=False"):
                function(values, device=there, copy=False)

    def test_a_0d_operand_is_moved(self, here, there):
        values, two = gp.arange(4, device=here), gp.asarray(2, device=there)
        for result, wanted in [
            (values * two, [0, 2, 4, 6]),
            (gp.where(two > 0, two, values), [2] * 4),
            (gp.searchsorted(values, two), 2),
            (gp.stack([two, values[1]]).to_device(here), [2, 1]),
        ]:
            assert result.device == here
            assert_same_bits(result, wanted)
        assert (two + values[1]).device == "cuda:0"
        values[0] = two
        assert values.tolist() == [2, 1, 2, 3]

    def test_whole_arrays_are_compared_across_devices(self, here, there):
        values, others = gp.arange(4, device=here), gp.arange(4.0, device=there)
        for same in (np.array_equal, np.allclose):
            assert (same(values, others), same(values, others[::-1])) == (True, False)

    def test_nothing_else_is_moved(self, here, there):
        values, two = gp.arange(4, device=here), gp.asarray(2, device=there)
        with pytest.raises(ValueError, match="both"):
            values + two[None]
        with pytest.raises(ValueError, match="both"):
            gp.sum(values, out=two)
