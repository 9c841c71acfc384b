"""What the stand-in catches. An alias hides an array from the bookkeeping of gpuprim."""

import pytest
import standin
from support import run_script

import gpuprim as gp
from gpuprim import _core

pytestmark = [
    pytest.mark.gpu,
    pytest.mark.simulated,
    pytest.mark.skipif(not standin.IS_LINKED, reason="needs the stand-in: make simulate"),
]

ALIAS = """
def alias(array, extra=0):
    interface = array.__cuda_array_interface__ | {"shape": (len(array) + extra,), "stream": None}
    return gp.to_device(type("Alias", (), {"__cuda_array_interface__": interface})())
"""


def fault_of(statements):
    """A fault is sticky, so each needs a process of its own."""
    first, second = run_script(f"""{ALIAS}
for step in ({statements!r}, "gp.ones(1)"):
    try:
        exec(step + "; gp.synchronize()")
    except gp.CudaError as error:
        print(str(error).partition("failed: ")[2], flush=True)
os._exit(0)
""").splitlines()
    assert first == second
    return first


def test_the_devices_say_what_they_are():
    names = {_core.describe_device(device) for device in gp.devices()[:-1]}
    assert names == {"simulated T4 (compute_75)", "simulated T4 (compute_80)"}


def test_one_byte_past_the_end():
    fault = fault_of("x = gp.ones(101, 'u1'); alias(x, 1)[::-1].max()")
    assert fault.startswith("out_of_bounds at kernels/")
    assert "reads index 101 of a block of device memory, which has 101 elements, in " in fault
    assert "gp::" in fault


def test_use_after_free():
    fault = fault_of("y = alias(gp.ones(9, 'u1')); gp.release_memory(); y.max()")
    assert "a block that is not allocated now" in fault


def test_memory_of_the_other_device():
    fault = fault_of(
        "k = gp.Kernel('__global__ void poke(long long p) { *(int *)p = 1; }', 'poke'); "
        "x = gp.zeros(1, 'i4', device='cuda:1'); gp.synchronize(); "
        "k[1, 1](x.__cuda_array_interface__['data'][0])"
    )
    assert "a block of the other device" in fault


def test_a_missing_wait_shows_at_once():
    exec(ALIAS, names := {"gp": gp})
    values = gp.zeros(100, "i4")
    hidden = names["alias"](values)
    gp.synchronize()
    with gp.Stream():
        values[...] = 1
    with gp.Stream():
        total = hidden.sum()
    assert (int(total), int(values.sum())) == (0, 100)


def test_recycled_memory_is_garbage():
    for _ in range(2):
        assert gp.empty(3, "u1").to_numpy().tolist() == [0x7B] * 3
        gp.zeros(3, "u1")


def test_the_limit_on_shared_memory():
    kernel = gp.Kernel("__global__ void k(int *y) { *y = 1; }", "k")
    most = 1024 * (99 if gp.get_device() == standin.ampere() else 64)
    kernel[1, 1, most](result := gp.zeros(1, "i4"))
    assert int(result[0]) == 1
    with pytest.raises(ValueError, match=f"{most:,}".replace(",", ",?")):
        kernel[1, 1, most + 1](result)
